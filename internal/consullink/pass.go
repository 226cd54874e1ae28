package consullink

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	consul "github.com/hashicorp/consul/api"
)

// A pass compares what Consul has with what is offered, and mends the difference.
type pass struct {
	*Registrar
	News
	ctx   context.Context
	fresh map[string]time.Time // the next pass's beats
}

func (p *pass) run(listings []listing) {
	agent := p.link.api.Agent()
	var held map[string]*consul.AgentService
	p.Outage = p.link.call(p.ctx, func(options *consul.QueryOptions) (err error) {
		if held, err = agent.ServicesWithFilterOpts("", options); err == nil {
			p.Checks, err = agent.ChecksWithFilterOpts("", options)
		}
		return err
	})
	stale := maps.Clone(held)
	for _, l := range listings {
		for _, service := range l.Services {
			delete(stale, service.ID)
		}
	}
	for id, service := range stale { // first, since its task is about to stop
		if service.Meta[ownerKey] == p.owner {
			p.change(id, func(options *consul.QueryOptions) error { return agent.ServiceDeregisterOpts(id, options) })
		}
	}
	checksOf := map[string][]string{}
	for id, check := range p.Checks {
		checksOf[check.ServiceID] = append(checksOf[check.ServiceID], id)
	}
	for _, l := range listings {
		for _, service := range l.Services {
			service.Meta = with(service.Meta, ownerKey, p.owner)
			p.register(&service, held[service.ID], checksOf[service.ID])
			for _, check := range service.Checks {
				if check.TTL != "" {
					p.beat(service.ID, check, l.Outputs[check.CheckID])
				}
			}
		}
	}
}

// change makes one request about a service, unless there is no point in it any more.
func (p *pass) change(id string, request func(*consul.QueryOptions) error) {
	if p.Outage != nil || p.Refusals[id] != nil {
		return
	}
	err := p.link.call(p.ctx, request)
	if refusal, ok := errors.AsType[consul.StatusError](err); ok {
		p.Refusals[id] = errors.New(refusal.Body)
	} else {
		p.Outage = err
	}
}

// register leaves alone the checks that others have added, such as that of maintenance mode.
func (p *pass) register(want *consul.AgentServiceRegistration, held *consul.AgentService, heldChecks []string) {
	agent := p.link.api.Agent()
	lacking := func(check *consul.AgentServiceCheck) bool { return p.Checks[check.CheckID] == nil }
	if held == nil || !same(want, held) || slices.ContainsFunc(want.Checks, lacking) {
		p.change(want.ID, func(options *consul.QueryOptions) error {
			return agent.ServiceRegisterOpts(want, consul.ServiceRegisterOpts{}.WithContext(options.Context()))
		})
	}
	for _, id := range heldChecks {
		wanted := func(check *consul.AgentServiceCheck) bool { return check.CheckID == id }
		if strings.HasPrefix(id, IDPrefix) && !slices.ContainsFunc(want.Checks, wanted) {
			p.change(want.ID, func(options *consul.QueryOptions) error { return agent.CheckDeregisterOpts(id, options) })
		}
	}
}

// same allows for the tagged addresses that Consul adds. A check's ID stands for its definition.
func same(want *consul.AgentServiceRegistration, held *consul.AgentService) bool {
	for tag, address := range want.TaggedAddresses {
		if held.TaggedAddresses[tag] != address {
			return false
		}
	}
	for tag := range held.TaggedAddresses {
		if _, ok := want.TaggedAddresses[tag]; !ok && !slices.Contains([]string{"lan_ipv4", "wan_ipv4", "lan_ipv6", "wan_ipv6"}, tag) {
			return false
		}
	}
	return want.Name == held.Service && want.Kind == held.Kind && want.Address == held.Address && want.Port == held.Port &&
		want.EnableTagOverride == held.EnableTagOverride && (want.EnableTagOverride || slices.Equal(want.Tags, held.Tags)) &&
		maps.Equal(want.Meta, held.Meta) && (want.Weights == nil || *want.Weights == held.Weights)
}

// beat tells Consul a check's result if that is news, or before it lapses.
func (p *pass) beat(service string, check *consul.AgentServiceCheck, output string) {
	id := check.CheckID
	held := p.Checks[id]
	if p.fresh[id] = p.beats[id]; held != nil && held.Status == check.Status && held.Output == output && time.Since(p.beats[id]) < heartbeat {
		return
	}
	p.change(service, func(options *consul.QueryOptions) error {
		err := p.link.api.Agent().UpdateTTLOpts(id, output, check.Status, options)
		if err == nil {
			p.fresh[id] = time.Now()
		}
		return err
	})
}

func with(meta map[string]string, key, value string) map[string]string {
	all := make(map[string]string, len(meta)+1)
	maps.Copy(all, meta)
	all[key] = value
	return all
}
