// Package taskapi gives each task a socket to its agent's API.
package taskapi

import (
	"context"
	"net"
	"time"

	"golang.org/x/net/netutil"

	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

// maxConns keeps one task from using up the agent's descriptors. Its further connections wait.
const maxConns = 100

// Hook hands the connections of every task to one server, so that a task costs only a listener.
func Hook(serve func(net.Conn)) runner.Hook {
	return func(ctx context.Context, s *runner.Scope) error {
		if err := Offer(ctx, s, allocdir.APISocket, serve); err != nil { // most tasks never use it
			s.Note("Task API", "The task has no API socket: "+err.Error())
		}
		return nil
	}
}

// Offer makes a socket in a task's folder, which lasts as long as its scope.
func Offer(ctx context.Context, s *runner.Scope, name string, serve func(net.Conn)) error {
	socket, err := s.Dir.Listen(s.Task().Name, name)
	if err != nil {
		return err
	}
	socket = netutil.LimitListener(socket, maxConns)
	s.Defer(func() { _ = socket.Close() })
	s.Go(func() {
		for {
			if conn, err := socket.Accept(); err == nil {
				serve(conn)
			} else if !retry.Sleep(ctx, time.Second) { // closed, or out of descriptors for now
				return
			}
		}
	})
	return nil
}
