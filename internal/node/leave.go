package node

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Drain has the servers move the node's allocations elsewhere, and waits until they have ended here.
// A negative deadline stops them at once.
func (n *Node) Drain(ctx context.Context, deadline time.Duration, ignoreSystemJobs bool) error {
	// Past the deadline tasks still have their time to stop. Servers that are lost meanwhile must not hold the agent for ever.
	ctx, cancel := context.WithTimeout(ctx, max(deadline, 0)+n.host.MaxKillTimeout+time.Minute)
	defer cancel()
	spec := api.DrainSpec{Deadline: deadline, IgnoreSystemJobs: ignoreSystemJobs}
	if _, err := n.servers.Raw().Write("/v1/internal/node/drain", spec, nil, new(api.WriteOptions).WithContext(ctx)); err != nil {
		return err
	}
	for ticks := time.Tick(50 * time.Millisecond); !n.drained(ignoreSystemJobs); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return errors.New("allocations still run after the drain's deadline")
		}
	}
	return nil
}

func (n *Node) drained(ignoreSystemJobs bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, a := range n.allocs {
		stays := ignoreSystemJobs && a.Alloc().Job.Type.PerNode()
		if !stays && !a.removed && (a.EndedAt() == 0 || n.link.Pending(id)) {
			return false
		}
	}
	return true
}
