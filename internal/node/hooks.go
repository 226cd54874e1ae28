package node

import (
	"path/filepath"

	"github.com/muster/muster/internal/node/artifact"
	"github.com/muster/muster/internal/node/identities"
	"github.com/muster/muster/internal/node/mesh"
	"github.com/muster/muster/internal/node/migrate"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/sitoken"
	"github.com/muster/muster/internal/node/taskapi"
	"github.com/muster/muster/internal/node/vaulttoken"
)

// groupHooks are what an allocation is given before any of its tasks starts, in order.
func (n *Node) groupHooks() []runner.Hook {
	return []runner.Hook{
		n.networks.Hook,
		migrate.Hook(n.servers),
		n.catalog.mesh(),
	}
}

// taskHooks are what each task is given, in order: a later one may use what an earlier one shared.
func (n *Node) taskHooks() []runner.Hook {
	return []runner.Hook{
		n.secretsInMemory(),
		n.networks.Names,
		taskapi.Hook(n.config.ServeTask),
		identities.Hook(n.servers),
		vaulttoken.Hook(n.vault),
		sitoken.Hook(n.servers),
		mesh.Native(n.config.ServeNative),
		n.templates.SecretHook,
		n.volumes.Hook(n.host.Drivers),
		runner.WritePayload,
		artifact.New(n.config.Artifact, filepath.Join(n.config.StateDir, "artifacts")).Hook,
		n.templates.Hook,
	}
}
