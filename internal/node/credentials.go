package node

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/vaulttoken"
)

// openCredentials prepares what gets identities and Vault tokens for tasks. It asks nothing of anybody.
func (n *Node) openCredentials(config Config) (err error) {
	n.servers, err = api.NewClient(&api.Config{Address: "http://agent", HttpClient: config.API, SecretID: string(n.Token())})
	if err == nil && config.Vault != nil {
		n.vault, err = vaulttoken.Open(config.Vault, n.servers, filepath.Join(config.StateDir, "vault"), config.Ephemeral, n.logger)
	}
	return err
}

// withVault adds what is known of Vault to a fingerprint.
func (n *Node) withVault(f model.Fingerprint) model.Fingerprint {
	if n.vault != nil {
		attributes := maps.Collect(f.Attributes.All())
		maps.Copy(attributes, n.vault.Attributes())
		f.Attributes = model.NewLabels(attributes)
	}
	return f
}

// resumeVault revokes the tokens of allocations that the node no longer has, and asks Vault to describe itself.
func (n *Node) resumeVault() {
	if n.vault.Sweep(n.Holds); !n.vault.Probe(n.ctx) {
		return
	}
	n.metaMu.Lock() // as does every change of the fingerprint
	defer n.metaMu.Unlock()
	old := n.Fingerprint()
	if fresh := n.withVault(old); !slices.Equal(fresh.Attributes, old.Attributes) {
		n.fingerprint.Store(&fresh)
		n.link.Refresh()
	}
}
