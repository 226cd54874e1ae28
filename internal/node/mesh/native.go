package mesh

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/taskapi"
)

// Native returns the task hook that gives the task of a native service a socket to the Consul face.
func Native(serve func(net.Conn)) runner.Hook {
	return func(ctx context.Context, s *runner.Scope) error {
		task := s.Task()
		if !slices.ContainsFunc(connect.ServicesOf(s.Alloc().TaskGroup(), task.Name), func(block *api.Service) bool { return block.Connect.Native }) {
			return nil
		}
		if err := taskapi.Offer(ctx, s, allocdir.ConsulSocket, serve); err != nil {
			return fmt.Errorf("cannot give the task a socket to Consul's API: %w", err)
		}
		path := s.Dir.Socket(task.Name, allocdir.ConsulSocket)
		if s.Isolated() {
			path = "/" + allocdir.ConsulSocket
		}
		if task.Env["CONSUL_HTTP_ADDR"] == "" {
			s.SetEnv(allocdir.ConsulSocket, map[string]string{"CONSUL_HTTP_ADDR": "unix://" + path})
		}
		return nil
	}
}
