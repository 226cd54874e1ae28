package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/nodelink"
)

// serversACLs is on which faces the servers have ACLs on. A client follows them, or what
// it answers by itself would be open to all for lack of one setting.
type serversACLs struct{ scheduler, discovery lastingFlag }

// recall takes up what the servers last said. Without that, a client
// that restarts would be open to anybody until a server answers.
func (s *serversACLs) recall(dir string) {
	s.scheduler.recall(filepath.Join(dir, "acls-enabled"))
	s.discovery.recall(filepath.Join(dir, "discovery-acls-enabled"))
}

// followACLs has the client ask for tokens exactly where its servers do.
func (a *Agent) followACLs(said *nodelink.Welcome) {
	if err := errors.Join(a.serversACLs.scheduler.set(said.Guarded), a.serversACLs.discovery.set(said.DiscoveryGuarded)); err != nil {
		a.logger.Error("cannot record whether the servers have ACLs on; set acl.enabled on this node as on them", "error", err)
	}
}

// A lastingFlag is on while its file exists.
type lastingFlag struct {
	atomic.Bool
	path string
}

func (f *lastingFlag) recall(path string) {
	_, err := os.Stat(path)
	f.path = path
	f.Store(!errors.Is(err, fs.ErrNotExist))
}

func (f *lastingFlag) set(on bool) error {
	switch {
	case f.Swap(on) == on:
		return nil
	case on:
		return renameio.WriteFile(f.path, nil, 0o600, renameio.WithTempDir(filepath.Dir(f.path)))
	}
	return os.Remove(f.path)
}
