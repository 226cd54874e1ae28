package node

import (
	"path/filepath"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/vaulttoken"
)

// openCredentials prepares what gets identities and Vault tokens for tasks. It asks nothing of anybody.
func (n *Node) openCredentials() (err error) {
	n.servers, err = api.NewClient(&api.Config{Address: "http://agent", HttpClient: n.config.API, SecretID: string(n.Token())})
	if err == nil && n.config.Vault != nil {
		n.vault, err = vaulttoken.Open(n.config.Vault, n.servers, filepath.Join(n.config.StateDir, "vault"), n.config.Ephemeral, n.logger)
	}
	return err
}

// withVault adds what is known of Vault to a fingerprint.
func (n *Node) withVault(f model.Fingerprint) model.Fingerprint {
	if n.vault == nil {
		return f
	}
	return withAttributes(f, n.vault.Attributes())
}

// resumeVault revokes the tokens of allocations that the node no longer has, and asks Vault to describe itself.
func (n *Node) resumeVault() {
	if n.vault.Sweep(n.Holds); !n.vault.Probe(n.ctx) {
		return
	}
	if old := n.Fingerprint(); !slices.Equal(n.withVault(old).Attributes, old.Attributes) {
		n.amend(n.withVault)
	}
}
