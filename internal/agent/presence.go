package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// limitJoining ends the agent if its node reaches no server within client.server_join's retries.
func (a *Agent) limitJoining() {
	client := &a.config.Client
	if client.JoinRetryMax == 0 {
		return
	}
	patience := time.Duration(min(float64(client.JoinRetryMax)*float64(client.JoinRetryInterval), 1<<62))
	ctx, stop := context.WithTimeout(context.Background(), patience)
	var waiting sync.WaitGroup
	a.undo = append(a.undo, func() error { stop(); waiting.Wait(); return nil })
	waiting.Go(func() {
		if a.node.Link().Await(ctx) != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			a.fail(fmt.Errorf("no server has answered in %v, which is client.server_join's retry_max times its retry_interval", patience))
		}
	})
}

// drain carries out client.drain_on_shutdown.
func (a *Agent) drain() {
	settings := a.config.Client.DrainOnShutdown
	if a.node == nil || !settings.Enabled {
		return
	}
	a.logger.Info("draining the node before it stops", "deadline", settings.Deadline, "force", settings.Force)
	if settings.Force {
		settings.Deadline = -1
	}
	if err := a.node.Drain(context.Background(), settings.Deadline, settings.IgnoreSystemJobs); err != nil {
		a.logger.Warn("cannot drain the node", "error", err)
	}
}
