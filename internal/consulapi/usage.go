package consulapi

import (
	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// readUsage counts what this datacenter's catalog holds.
func readUsage(r *route.Request, s *store.Snapshot) (*consul.Usage, error) {
	if r.Flag("global") && len(r.Regions()) > 1 {
		return nil, model.Invalidf(`"global" is not supported: ask each datacenter, with "dc"`)
	}
	const native = "connect-native"
	inMesh := map[string]int{native: 0}
	for _, kind := range []model.ServiceKind{model.ConnectProxy, model.MeshGateway, model.TerminatingGateway, model.IngressGateway, model.APIGateway} {
		inMesh[string(kind)] = 0
	}
	usage, names := consul.ServiceUsage{Nodes: store.CatalogNodes.Len(s), ConnectServiceInstances: inMesh}, map[string]bool{}
	for _, instance := range catalog.All(s, false) {
		service := instance.Service
		names[service.Name] = true
		usage.ServiceInstances++
		if service.Native {
			inMesh[native]++
		}
		if service.Kind != "" {
			inMesh[string(service.Kind)]++
		} else if service.Name != store.ConsulService {
			usage.BillableServiceInstances++
		}
	}
	usage.Services = len(names)
	return &consul.Usage{Usage: map[string]consul.ServiceUsage{datacenter(r): usage}}, nil
}
