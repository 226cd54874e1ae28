package dns

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// maxListings bounds what a Directory remembers of services that have since gone.
const maxListings = 16 << 10

// A Directory finds hosts in a server's state. It joins a service with its nodes and checks
// once for each change, however many ask. The zero Directory is ready for use.
type Directory struct {
	mu       sync.RWMutex
	listings map[Lookup]listing
}

type listing struct {
	marks [2]*model.CatalogMark // of both providers
	hosts []Host
}

// Hosts returns what a grant may see of a lookup in this datacenter. A blocking query comes to depend on it.
func (d *Directory) Hosts(s *store.Snapshot, grant *consulacl.Grant, lookup Lookup) []Host {
	var hosts []Host
	switch lookup.Kind {
	case Service, Connect:
		hosts = d.service(s, lookup)
	case Node:
		if node, _ := catalog.Node(s, lookup.Name); node != nil {
			hosts = []Host{nodeHost(node)}
		}
	case Address:
		hosts = atAddress(s, lookup.Name)
	}
	hidden := func(h Host) bool {
		return !grant.May(consulacl.Read, consulacl.Node, h.Node) || h.Service != "" && !grant.May(consulacl.Read, consulacl.Service, h.Service)
	}
	if !grant.Unlimited && slices.ContainsFunc(hosts, hidden) {
		return slices.DeleteFunc(slices.Clone(hosts), hidden)
	}
	return hosts
}

func (d *Directory) service(s *store.Snapshot, lookup Lookup) []Host {
	scope := model.ByService
	if lookup.Kind == Connect {
		scope = model.ByConnect
	}
	marks := [...]*model.CatalogMark{catalog.Watch(s, scope, lookup.Name, true), catalog.Watch(s, model.ByNomadService, lookup.Name, true)}
	d.mu.RLock()
	known := d.listings[lookup]
	d.mu.RUnlock()
	if known.marks == marks {
		return known.hosts
	}
	instances := meant(s.Unwatched(), scope, lookup)
	var hosts []Host
	for _, instance := range instances {
		if status := instance.Status(); status != model.Critical {
			host := ServiceHost(instance.Node, instance.Service)
			host.Weight, host.Warning = uint16(instance.Weight()), status == model.Warning
			hosts = append(hosts, host)
		}
	}
	if len(instances) > 0 {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.listings == nil || len(d.listings) == maxListings {
			d.listings = map[Lookup]listing{}
		}
		d.listings[lookup] = listing{marks, hosts}
	}
	return hosts
}

// meant returns the instances that a name stands for, healthy or not.
//
// Any job may give a service of the nomad provider any name, so those never join or replace
// the catalog's: a name without a namespace reaches them only while the catalog has no such
// service, and then only in the default namespace.
func meant(s *store.Snapshot, scope model.CatalogScope, lookup Lookup) []catalog.Instance {
	instances, namespace := catalog.Health(s, scope, lookup.Name), lookup.Namespace
	if namespace == "" {
		if len(instances) > 0 {
			return instances
		}
		namespace = model.DefaultNamespace
	}
	in := func(instances []catalog.Instance) []catalog.Instance {
		return slices.DeleteFunc(instances, func(i catalog.Instance) bool {
			if i.Service.Job == nil {
				return namespace != model.DefaultNamespace
			}
			return model.Fold(i.Service.Job.Namespace) != namespace
		})
	}
	if instances = in(instances); len(instances) > 0 || scope == model.ByConnect {
		return instances
	}
	return in(catalog.Health(s, model.ByNomadService, lookup.Name))
}

func atAddress(s *store.Snapshot, address string) (hosts []Host) {
	ip, _ := netip.ParseAddr(address) // nothing has the zero address
	for node := range store.CatalogNodesByIP.Of(s, ip) {
		hosts = append(hosts, nodeHost(node))
	}
	for service := range store.CatalogServicesByIP.Of(s, ip) {
		if !service.Job.Hidden() {
			hosts = append(hosts, Host{Node: service.Node, Service: service.Name})
		}
	}
	return hosts
}

func nodeHost(node *model.CatalogNode) Host {
	host := Host{Node: node.Name, NodeAddress: parseTarget(node.Address), NodeMeta: node.Meta}
	host.OtherIP = parseTarget(node.TaggedAddresses.Get(otherFamily(host.NodeAddress))).IP
	return host
}

// ServiceHost is an instance without its health.
func ServiceHost(node *model.CatalogNode, service *model.CatalogService) Host {
	host := nodeHost(node)
	host.Service, host.Port, host.Tags = service.Name, uint16(service.Port), service.Tags
	if service.Address != "" && service.Address != node.Address {
		host.Address = parseTarget(service.Address)
		host.OtherIP = parseTarget(service.TaggedAddresses[otherFamily(host.Address)].Address).IP
	}
	return host
}

// otherFamily is the tag of the address that a host with both families has besides this one.
func otherFamily(t Target) string {
	if t.IP.Is6() {
		return "lan_ipv4"
	}
	return "lan_ipv6"
}

func parseTarget(address string) Target {
	if ip, err := netip.ParseAddr(address); err == nil {
		return Target{IP: ip.Unmap().WithZone("")}
	}
	return Target{Name: address}
}
