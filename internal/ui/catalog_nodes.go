package ui

import (
	"iter"
	"net/url"
	"slices"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func catalogNodePages() []page {
	return []page{
		{Path: "/ui/catalog", Allow: onlyIf((*visit).seesCatalog), Show: show("catalog-nodes", listCatalogNodes)},
		{Path: "/ui/catalog/{node}", Show: show("catalog-node", readCatalogNode), Allow: onlyIf(func(v *visit) bool {
			return v.seesCatalogNode(v.PathValue("node")) && v.May(consul("GET /v1/catalog/node/%s", v.PathValue("node")))
		})},
	}
}

func catalogNodeURL(name string) string { return "/ui/catalog/" + url.PathEscape(name) }

func (v *visit) seesCatalog() bool {
	return v.Consul.MayAny(consulacl.Read, consulacl.Node) && v.May(consul("GET /v1/catalog/nodes"))
}

func (v *visit) seesCatalogNode(name string) bool {
	return v.Consul.May(consulacl.Read, consulacl.Node, name)
}

// A catalogNode has the mark of its own checks, and not of its services'.
type catalogNode struct {
	*model.CatalogNode
	Mark     mark
	Services int
}

func (n catalogNode) URL() string { return catalogNodeURL(n.Name) }

type catalogNodeList struct {
	Tally []*tallied
	Nodes listing[catalogNode]
}

func listCatalogNodes(v *visit) (catalogNodeList, error) {
	v.Head.Title = "Catalog nodes"
	var nodes []catalogNode
	f, failed := v.filters("Filter by name or address"), failuresIn(v.State)
	for node := range store.CatalogNodes.All(v.State) {
		if v.seesCatalogNode(node.Name) && f.match(node.Name, node.Address) {
			nodes = append(nodes, catalogNode{CatalogNode: node, Mark: markOf(failed.on(node.Name, ""))})
		}
	}
	tally, nodes := tallyOf(v, f, nodes, func(n catalogNode) mark { return n.Mark })
	sortByUrgency(nodes, func(n catalogNode) mark { return n.Mark })
	return catalogNodeList{tally, list(v, f, nodes, func(n catalogNode) catalogNode {
		n.Services = len(v.servicesOn(n.Name))
		return n
	}, empty{Icon: "server", Title: "No nodes", Text: "Every agent is here, and any machine that is registered by hand."})}, nil
}

func (v *visit) servicesOn(node string) []*model.CatalogService {
	_, services := catalog.Node(v.State, node)
	return slices.DeleteFunc(services, func(s *model.CatalogService) bool { return !v.seesService(serviceKeyOf(s)) })
}

type catalogNodeOverview struct {
	catalog.Instance // with the node's own checks, and no service
	Instances        listing[instanceRow]
}

func readCatalogNode(v *visit) (o catalogNodeOverview, _ error) {
	if o.Node, _ = catalog.Node(v.State, v.PathValue("node")); o.Node == nil || !v.seesCatalogNode(o.Node.Name) {
		return o, model.NotFoundf("The catalog has no node %s.", v.PathValue("node"))
	}
	checks := map[string][]*model.CatalogCheck{}
	for _, check := range catalog.NodeChecks(v.State, o.Node.Name) {
		checks[check.ServiceID] = append(checks[check.ServiceID], check)
	}
	o.Checks = checks[""]
	v.Head = head{Crumbs: []link{{Label: "Catalog nodes", URL: "/ui/catalog"}}, Title: o.Node.Name, Mark: instanceMark(o.Instance)}
	var instances []catalog.Instance
	for _, service := range v.servicesOn(o.Node.Name) {
		instances = append(instances, catalog.Instance{Node: o.Node, Service: service, Checks: slices.Concat(o.Checks, checks[service.ID])})
	}
	o.Instances = v.instanceTable(nil, instances, empty{Icon: "waypoints", Title: "No services on this node"})
	return o, nil
}

func findCatalogNodes(v *visit, f *filters) iter.Seq[hit] {
	return hitsAmong(v.seesCatalog(), store.CatalogNodes.All(v.State), func(node *model.CatalogNode) (hit, bool) {
		return hit{"globe", node.Name, "catalog node", catalogNodeURL(node.Name)}, f.match(node.Name) && v.seesCatalogNode(node.Name)
	})
}
