package node

import (
	"errors"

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

// Remeasure takes in processors, memory, addresses, CNI networks and volume plugins that have come or gone.
func (n *Node) Remeasure() {
	n.networks.FindPlugins()
	errPlugins := n.volumes.FindPlugins()
	n.metaMu.Lock() // as does every change of the fingerprint
	defer n.metaMu.Unlock()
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
