package agent

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/retry"
)

// autoJoinInterval is how often an agent that is without its servers looks for them in Consul.
const autoJoinInterval = time.Second

// meetThroughConsul lists the agent in the Consul of its consul block, and finds the servers there.
func (a *Agent) meetThroughConsul() {
	if a.consul == nil {
		return
	}
	settings := &a.config.ConsulAgent
	registrar := a.consul.Registrar("agent-" + a.discovery.api.Self.ID.String())
	if settings.AutoAdvertise {
		bound := *a.config
		if a.server != nil { // gossip opens its own port
			self := a.server.Gossip.Self()
			bound.Advertise.Serf = net.JoinHostPort(self.Addr.String(), strconv.Itoa(int(self.Port)))
			bound.Ports.Serf = cmp.Or(bound.Ports.Serf, int(self.Port))
		}
		registrar.Offer("", consullink.Advertisement(&bound), nil)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	a.undo = append(a.undo, func() error { stop(); running.Wait(); registrar.Withdraw(); return nil })
	running.Go(func() { registrar.Run(ctx) })
	if a.server != nil && settings.ServerAutoJoin {
		running.Go(func() {
			a.autoJoin(ctx, consullink.GossipTag, func() bool { return a.server.Leader() != "" }, func(addresses []string) {
				_ = a.server.Gossip.KeepJoining(ctx, addresses, autoJoinInterval, 1) // it logs a failure, and there is another round
			})
		})
	}
	if a.node != nil && settings.ClientAutoJoin {
		running.Go(func() {
			link := a.node.Link()
			a.autoJoin(ctx, consullink.RPCTag, link.Linked, func(addresses []string) {
				link.SetServers(slices.Compact(slices.Sorted(slices.Values(slices.Concat(link.Servers(), addresses)))))
			})
		})
	}
}

// autoJoin offers the addresses that Consul lists whenever the agent is not in touch.
func (a *Agent) autoJoin(ctx context.Context, tag string, inTouch func() bool, join func(addresses []string)) {
	for failing := false; ctx.Err() == nil; retry.Sleep(ctx, autoJoinInterval) {
		if inTouch() {
			continue
		}
		addresses, err := a.consul.Servers(ctx, a.config.ConsulAgent.ServerServiceName, tag, a.config.Region)
		if err != nil && !failing && ctx.Err() == nil {
			a.logger.Warn("cannot look for the servers in Consul", "error", err)
		}
		if failing = err != nil; len(addresses) > 0 {
			join(addresses)
		}
	}
}
