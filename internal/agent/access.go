package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nomadapi"
	"github.com/muster/muster/internal/route"
)

// guardFile, in a node's state folder, says that its servers have ACLs on. Without it
// a node that restarts would show its tasks to anybody until a server answers.
const guardFile = "acls-enabled"

// guarded reports whether the scheduler's API asks for tokens.
func (a *Agent) guarded() bool { return a.config.ACL.Enabled || a.serversGuarded.Load() }

func (a *Agent) guardPath() string { return filepath.Join(a.config.Client.StateDir, guardFile) }

// recallGuard takes up what the servers last said.
func (a *Agent) recallGuard() {
	_, err := os.Stat(a.guardPath())
	a.serversGuarded.Store(!errors.Is(err, fs.ErrNotExist))
}

// followGuard has the node ask for tokens exactly if its servers do.
func (a *Agent) followGuard(on bool) {
	if a.serversGuarded.Swap(on) == on {
		return
	}
	var err error
	if on {
		err = renameio.WriteFile(a.guardPath(), nil, 0o600, renameio.WithTempDir(a.config.Client.StateDir))
	} else {
		err = os.Remove(a.guardPath())
	}
	if err != nil {
		a.logger.Error("cannot record whether the servers have ACLs on; set acl.enabled on this node as on them", "error", err)
	}
}

func (a *Agent) nomadTokens() *route.Tokens[*acl.Grant] {
	tokens := &route.Tokens[*acl.Grant]{
		Enabled: func(token model.Secret) bool {
			_, _, ofNode := model.ParseNodeToken(token)
			return ofNode || a.guarded()
		},
		Open: &acl.Grant{Kind: acl.Open}, Resolve: access.Resolve,
		Path: nomadapi.GrantPath, Client: a.client(nomadapi.FaceName),
	}
	if a.server != nil {
		tokens.Server = a.server
	}
	a.undo = append(a.undo, tokens.Close)
	return tokens
}
