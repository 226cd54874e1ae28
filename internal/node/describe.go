package node

import (
	"errors"
	"maps"

	"github.com/muster/muster/internal/model"
)

// describe measures the machine, and adds all that the node's parts say of themselves.
func (n *Node) describe() (model.Fingerprint, error) {
	f, err := n.config.fingerprint(n.ID(), n.host.Drivers)
	if err != nil {
		return f, err
	}
	n.networks.Describe(&f)
	f.Meta = model.NewLabels(n.meta.Meta)
	return n.withCatalog(n.withVault(n.withVolumes(f))), nil
}

// amend changes the fingerprint, and tells the servers.
func (n *Node) amend(change func(model.Fingerprint) model.Fingerprint) {
	n.describing.Lock()
	defer n.describing.Unlock()
	n.fingerprint.Store(new(change(n.Fingerprint())))
	n.link.Refresh()
}

// withAttributes lays attributes over those of a fingerprint.
func withAttributes(f model.Fingerprint, more map[string]string) model.Fingerprint {
	attributes := f.Attributes.Map()
	maps.Copy(attributes, more)
	f.Attributes = model.NewLabels(attributes)
	return f
}

// Remeasure takes in processors, memory, addresses, CNI networks and volume plugins that have come or gone.
func (n *Node) Remeasure() {
	n.networks.FindPlugins()
	errPlugins := n.volumes.FindPlugins()
	n.describing.Lock()
	defer n.describing.Unlock()
	f, err := n.describe()
	if err == nil {
		old := n.fingerprint.Swap(&f)
		n.host.Gate.Grow(f.Capacity().Minus(old.Capacity()))
		n.link.Refresh()
	}
	if err := errors.Join(errPlugins, err); err != nil {
		n.logger.Error("cannot measure the machine again", "error", err)
	}
}
