package node

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
)

// Identify returns the ID and secret that a node started on the folder will have.
func Identify(stateDir string) (model.ID, model.Secret, error) {
	db, _, err := state.Open(stateDir, false)
	if err != nil {
		return model.ID{}, "", err
	}
	db.Start(func([]*state.Record, error) {})
	return db.ID, db.Secret, db.Close()
}
