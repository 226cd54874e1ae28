package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/muster/muster/internal/node/runner"
)

// secretsInMemory is the hook that keeps a task's secrets off the disk, where the agent may mount.
func (n *Node) secretsInMemory() runner.Hook {
	warn := sync.OnceFunc(func() {
		n.logger.Warn("tasks' secrets folders are on disk, because the agent is not permitted to mount a tmpfs")
	})
	return func(ctx context.Context, s *runner.Scope) error {
		// A running task has its folder, and a mount would hide one that is on disk.
		if s.Resumed() || os.Geteuid() != 0 || runtime.GOOS != "linux" {
			return nil
		}
		if n.config.Ephemeral {
			if err := n.supervisor.UnmountAfterUs(ctx, n.host.AllocDir); err != nil {
				return err
			}
		}
		if err := s.Dir.KeepInMemory(s.Task().Name, s.Task().Resources.SecretsMB); errors.Is(err, os.ErrPermission) {
			warn()
		} else if err != nil {
			return fmt.Errorf("cannot put the secrets folder in memory: %w", err)
		}
		return nil
	}
}
