package consulapi

import (
	"cmp"
	"slices"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/configentry"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func listGatewayServices(r *route.Request, s *store.Snapshot) (links []consul.GatewayService, _ error) {
	for _, kind := range [...]string{consul.IngressGateway, consul.TerminatingGateway} {
		if row := store.ConfigEntries.Get(s, model.ConfigKey{Kind: kind, Name: r.PathValue("gateway")}); row != nil {
			more, err := gatewayLinks(s, row)
			if err != nil {
				return nil, err
			}
			links = append(links, more...)
		}
	}
	return filter(r, readable(r, links, func(link consul.GatewayService) bool { return mayReadService(r, link.Service.Name) }))
}

// listIngresses returns the instances of the ingress gateways that lead to a service.
func listIngresses(r *route.Request, s *store.Snapshot) ([]*healthView, error) {
	passing, err := onlyPassing(r)
	if err != nil {
		return nil, err
	}
	var rows []*listedInstance
	for row := range store.ConfigEntriesOf(s, consul.IngressGateway) {
		links, err := gatewayLinks(s, row)
		if err != nil {
			return nil, err
		}
		name := model.Fold(r.PathValue("service"))
		if !slices.ContainsFunc(links, func(link consul.GatewayService) bool { return model.Fold(link.Service.Name) == name }) {
			continue
		}
		for _, instance := range catalog.Health(s, model.ByService, row.Name) {
			if instance.Service.Kind == model.IngressGateway {
				rows = append(rows, &listedInstance{Instance: instance})
			}
		}
	}
	return filter(r, viewEach(chooseInstances(r, rows, passing), func(row *listedInstance) *healthView { return viewHealth(datacenter(r), row.Instance) }))
}

// gatewayLinks returns the services that a gateway's config entry names, with those that its wildcards stand for.
func gatewayLinks(s *store.Snapshot, row *model.ConfigEntry) (links []consul.GatewayService, _ error) {
	entry, err := configentry.FromRow(row)
	if err != nil {
		return nil, err
	}
	add := func(name string, link consul.GatewayService) {
		link.Gateway.Name, link.GatewayKind, link.Service.Name = row.Name, consul.ServiceKind(row.Kind), name
		links = append(links, link)
	}
	switch entry := entry.(type) {
	case *consul.TerminatingGatewayConfigEntry:
		for _, to := range entry.Services {
			add(to.Name, consul.GatewayService{CAFile: to.CAFile, CertFile: to.CertFile, KeyFile: to.KeyFile, SNI: to.SNI})
		}
	case *consul.IngressGatewayConfigEntry:
		for _, listener := range entry.Listeners {
			for _, to := range listener.Services {
				add(to.Name, consul.GatewayService{Port: listener.Port, Protocol: cmp.Or(listener.Protocol, "tcp"), Hosts: to.Hosts})
			}
		}
	}
	for _, wildcard := range links {
		if wildcard.Service.Name != "*" {
			continue
		}
		wildcard.FromWildcard = true
		for service := range store.CatalogServicesByName.All(s) {
			// An ingress leads into the mesh, and a terminating gateway out of it.
			inMesh := store.CatalogServicesByConnect.First(s.Unwatched(), model.Fold(service.Name)) != nil
			if service.Kind == "" && service.Name != "consul" && inMesh == (row.Kind == consul.IngressGateway) {
				add(service.Name, wildcard)
			}
		}
	}
	order := func(a, b consul.GatewayService) int {
		return cmp.Or(cmp.Compare(a.Service.Name, b.Service.Name), cmp.Compare(a.Port, b.Port))
	}
	links = slices.DeleteFunc(links, func(link consul.GatewayService) bool { return link.Service.Name == "*" })
	slices.SortStableFunc(links, order) // a service that is named comes before its wildcard, and stays
	return slices.CompactFunc(links, func(a, b consul.GatewayService) bool { return order(a, b) == 0 }), nil
}
