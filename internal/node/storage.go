package node

import (
	"io"
	"maps"
	"path/filepath"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/migrate"
	"github.com/muster/muster/internal/node/volumes"
)

// Volumes are the node's host volumes.
func (n *Node) Volumes() *volumes.Set { return n.volumes }

func (n *Node) openVolumes(config Config) (err error) {
	n.volumes, err = volumes.Open(config.Volumes, filepath.Join(config.StateDir, "volumes"), n.ID(), n.reportVolumes, n.logger)
	return err
}

// withVolumes adds the volumes and their plugins to a fingerprint.
func (n *Node) withVolumes(f model.Fingerprint) model.Fingerprint {
	attributes := maps.Collect(f.Attributes.All())
	maps.Copy(attributes, n.volumes.Attributes())
	f.Attributes, f.HostVolumes = model.NewLabels(attributes), n.volumes.Report()
	return f
}

func (n *Node) reportVolumes() {
	n.metaMu.Lock() // as does every change of the fingerprint
	defer n.metaMu.Unlock()
	n.fingerprint.Store(new(n.withVolumes(n.Fingerprint())))
	n.link.Refresh()
}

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
