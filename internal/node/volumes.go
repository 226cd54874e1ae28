package node

import (
	"path/filepath"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/volumes"
)

// Volumes are the node's host volumes.
func (n *Node) Volumes() *volumes.Set { return n.volumes }

func (n *Node) openVolumes() (err error) {
	n.volumes, err = volumes.Open(n.config.Volumes, filepath.Join(n.config.StateDir, "volumes"), n.ID(), func() { n.amend(n.withVolumes) }, n.logger)
	return err
}

// withVolumes adds the volumes and their plugins to a fingerprint.
func (n *Node) withVolumes(f model.Fingerprint) model.Fingerprint {
	f.HostVolumes = n.volumes.Report()
	return withAttributes(f, n.volumes.Attributes())
}
