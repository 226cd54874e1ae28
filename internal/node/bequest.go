package node

import (
	"io"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/migrate"
)

// Bequest returns what writes out the data that an ended allocation leaves to its successor.
func (n *Node) Bequest(id model.ID) (func(io.Writer) error, error) {
	a, err := n.find(id)
	if err != nil {
		return nil, model.NotFoundf("its node has deleted it")
	}
	if a.EndedAt() == 0 {
		return nil, model.Unavailablef("it has not stopped")
	}
	return func(w io.Writer) error {
		if err := migrate.Pack(w, a.Dir, a.Alloc().TaskGroup()); err != nil || n.keeps(a) {
			return err
		}
		return model.NotFoundf("its node has deleted it") // under the archive's feet
	}, nil
}

func (n *Node) keeps(a *allocation) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return !a.removed
}

// bequeathed reports whether an allocation on any node may yet want this one's data. So it may, if the servers cannot say.
func (n *Node) bequeathed(a *allocation) bool {
	if !a.Alloc().TaskGroup().EphemeralDisk.Migrate {
		return false
	}
	var wanted bool
	_, err := n.servers.Raw().Query("/v1/internal/alloc/"+a.ID.String()+"/bequeathed", &wanted, new(api.QueryOptions).WithContext(n.ctx))
	return wanted || err != nil
}
