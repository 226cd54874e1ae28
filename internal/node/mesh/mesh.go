// Package mesh is the sidecar of every Connect service on a node: a TCP proxy in the agent, which listens
// inside the allocation's network and speaks mutual TLS to other proxies and to native services.
package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/network"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/sitoken"
)

// A Mesh is what the sidecars of one node share.
type Mesh struct {
	Datacenter string
	Servers    *api.Client  // the scheduler's API, as the node
	Consul     *http.Client // the agent's own Consul face
}

// Hook is the group hook that starts the sidecars. It comes after the network's.
func (m Mesh) Hook(ctx context.Context, s *runner.Scope) error {
	alloc := s.Alloc()
	group := alloc.TaskGroup()
	blocks := slices.DeleteFunc(connect.ServicesOf(group, ""), func(block *api.Service) bool {
		return slices.ContainsFunc(group.Tasks, func(task *model.Task) bool { return task.Kind == "connect-proxy:"+block.Name })
	})
	if len(blocks) == 0 {
		return nil
	}
	env, err := s.Env()
	if err != nil {
		return err
	}
	namespace, addresses := runner.Shared[network.Namespace](s), runner.Shared[services.Addresses](s)
	var told sync.Once
	news := &follower{ctx: ctx, scope: s, client: m.Consul, dir: namespace.Dir, troubled: func(err error) {
		told.Do(func() { s.Note("Connect", fmt.Sprintf("The sidecar is waiting for the servers: %v", err)) })
	}}
	news.token = sync.OnceValues(func() (model.Secret, error) {
		return sitoken.Await(ctx, m.Servers, connect.TokenRequest{AllocID: alloc.ID}, news.troubled)
	})
	proxy, listening := newProxy(ctx, s, namespace)
	defer listening()
	roots := followRoots(news)
	var inbounds []inbound
	for _, block := range blocks {
		plan, err := services.Owner{Alloc: alloc, Env: env, Addresses: addresses}.Sidecar(block)
		if err != nil {
			return fmt.Errorf("service %q can have no sidecar: %w", block.Name, err)
		}
		self := credentials{roots: roots, leaf: followLeaf(news, plan.Service)}
		in := inbound{
			credentials: self, service: plan.Service, rules: followRules(news, plan.Service),
			namespace: namespace.Path, local: plan.Local,
		}
		inbounds = append(inbounds, in)
		err = proxy.listen(netip.AddrPortFrom(netip.IPv4Unspecified(), plan.Port), in.connect)
		if err == nil && addresses.AllocIPv6 != "" {
			err = proxy.listen(netip.AddrPortFrom(netip.IPv6Unspecified(), plan.Port), in.connect)
		}
		for _, wanted := range plan.Upstreams {
			up := &upstream{
				credentials: self, service: wanted.Service, datacenter: cmp.Or(wanted.Datacenter, m.Datacenter),
				instances: followInstances(news, wanted.Service, wanted.Datacenter),
			}
			err = errors.Join(err, proxy.listen(wanted.Listen, up.connect))
		}
		if err != nil {
			return fmt.Errorf("the sidecar of service %q cannot listen: %w", plan.Service, err)
		}
	}
	if s.Resumed() {
		return nil
	}
	// A task's first connection must work, so it starts only once its sidecar can.
	if _, err := news.token(); err != nil {
		return fmt.Errorf("the sidecar cannot have its service's identity: %w", err)
	}
	for _, in := range inbounds {
		if _, err := in.config(ctx); err != nil {
			return err
		}
	}
	return nil
}
