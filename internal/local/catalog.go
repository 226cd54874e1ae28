package local

import (
	"context"

	"github.com/muster/muster/internal/model"
)

// A Catalog is the servers' side of anti-entropy.
type Catalog interface {
	// Read returns what the catalog holds of a node once its index is past after, or after a long wait.
	Read(ctx context.Context, token model.Secret, node string, after uint64) (_ *Held, index uint64, _ error)
	// Write makes an update whole or not at all, and returns its index in the log.
	Write(ctx context.Context, token model.Secret, update *Update) (index uint64, _ error)
}

// Held is a node as the catalog has it.
type Held struct {
	Node     *model.CatalogNode // nil if there is none
	Services []*model.CatalogService
	Checks   []*model.CatalogCheck
	Whole    bool   // the token hid nothing
	Created  uint64 // the node's CreateIndex, which no token hides
	AsOf     uint64 // the index of the state that was read
}

// An Update is a change to what is on a node. It never creates the node: only the
// leader does, so that an agent which has left cannot come back without its serfHealth.
type Update struct {
	Node         string
	Description  *Description           `json:",omitempty"` // it comes alone
	Services     []model.CatalogService `json:",omitempty"`
	Checks       []model.CatalogCheck   `json:",omitempty"`
	DropServices []string               `json:",omitempty"`
	DropChecks   []string               `json:",omitempty"`
}
