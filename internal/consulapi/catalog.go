package consulapi

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) catalogRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/catalog/register", Allow: filtered, Do: strictly(register)},
		{Put: "/v1/catalog/deregister", Allow: filtered, Do: strictly(deregister)},
		{Get: "/v1/catalog/nodes", Allow: filtered, Do: route.Do(listNodes)},
		{Get: "/v1/catalog/services", Allow: filtered, Do: route.Do(listServices)},
		{Get: "/v1/catalog/service/{service...}", Allow: filtered, Do: a.listInstances(model.ByService, false)},
		{Get: "/v1/catalog/connect/{service...}", Allow: filtered, Do: a.listInstances(model.ByConnect, false)},
		{Get: "/v1/catalog/node/{node...}", Allow: filtered, Do: route.Read(readNode)},
		{Get: "/v1/catalog/node-services/{node...}", Allow: filtered, Do: route.Read(readNodeServices)},
		{Get: "/v1/catalog/gateway-services/{gateway...}", Allow: onPath(consulacl.Read, consulacl.Service, "gateway"), Do: route.Read(listGatewayServices)},

		{Get: "/v1/health/service/{service...}", Allow: filtered, Do: a.listInstances(model.ByService, true)},
		{Get: "/v1/health/connect/{service...}", Allow: filtered, Do: a.listInstances(model.ByConnect, true)},
		{Get: "/v1/health/ingress/{service...}", Allow: filtered, Do: route.Read(listIngresses)},
		{Get: "/v1/health/node/{node...}", Allow: filtered, Do: listChecks("node", "Missing node name", catalog.NodeChecks)},
		{Get: "/v1/health/checks/{service...}", Allow: filtered, Do: listChecks("service", "Missing service name", catalog.ServiceChecks)},
		{Get: "/v1/health/state/{state...}", Allow: filtered, Do: listChecks("state", "Missing check state", checksInState)},

		{Get: heldPath + "{node...}", Allow: filtered, Do: route.Read(readHeld)},
		{Put: updatePath, Allow: filtered, Do: route.With(applyUpdate)},
	}
}

func mayReadNode(r *route.Request, name string) bool {
	return grant(r).May(consulacl.Read, consulacl.Node, name)
}

func mayReadService(r *route.Request, name string) bool {
	return grant(r).May(consulacl.Read, consulacl.Service, name)
}

func mayReadCheck(r *route.Request, c *model.CatalogCheck) bool {
	return mayReadNode(r, c.Node) && (c.ServiceID == "" || mayReadService(r, c.ServiceName))
}

// hasNodeMeta reports whether a node has each of the request's node-meta pairs.
func hasNodeMeta(r *route.Request, node *model.CatalogNode) bool {
	for _, pair := range r.Query["node-meta"] {
		key, want, _ := strings.Cut(pair, ":")
		if value, ok := node.Meta.Lookup(key); !ok || value != want {
			return false
		}
	}
	return true
}

// nearFirst moves what is on a node to the front. Most nodes have no coordinates, so no other distance is known.
func nearFirst[R any](near string, rows []R, nodeOf func(R) string) {
	if near == "" {
		return
	}
	isNear := func(row R) bool { return strings.EqualFold(nodeOf(row), near) }
	far := slices.DeleteFunc(slices.Clone(rows), isNear)
	front := slices.DeleteFunc(rows, func(row R) bool { return !isNear(row) })
	copy(rows[len(front):], far)
}

func listNodes(r *route.Request) ([]*nodeView, error) {
	nodes, err := route.Block(r, func(_ *route.Request, s *store.Snapshot) ([]*model.CatalogNode, error) {
		return slices.Collect(store.CatalogNodes.All(s)), nil
	})
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(nodes, func(n *model.CatalogNode) bool { return !hasNodeMeta(r, n) })
	nodes = readable(r, nodes, func(n *model.CatalogNode) bool { return mayReadNode(r, n.Name) })
	nearFirst(r.Query.Get("near"), nodes, func(n *model.CatalogNode) string { return n.Name })
	return filter(r, viewEach(nodes, func(n *model.CatalogNode) *nodeView { return viewNode(datacenter(r), n) }))
}

// listServices returns each service with the tags of all its instances.
func listServices(r *route.Request) (map[string][]string, error) {
	expression := r.Query.Get("filter")
	byNode := expression != "" || r.Query.Has("node-meta")
	instances, err := route.Block(r, func(_ *route.Request, s *store.Snapshot) ([]catalog.Instance, error) {
		return catalog.All(s, byNode), nil
	})
	if err != nil {
		return nil, err
	}
	instances = slices.DeleteFunc(instances, func(i catalog.Instance) bool { return !hasNodeMeta(r, i.Node) })
	// A filter could spell out what the caller may not read of a node.
	instances = readable(r, instances, func(i catalog.Instance) bool {
		return mayReadService(r, i.Service.Name) && (expression == "" || mayReadNode(r, i.Node.Name))
	})
	tags := map[string][]string{}
	add := func(name string, more []string) { tags[name] = append(listed(tags[name]), more...) }
	if expression == "" {
		for _, i := range instances {
			add(i.Service.Name, i.Service.Tags)
		}
	} else {
		views, err := filter(r, viewEach(instances, func(i catalog.Instance) *instanceView { return viewInstance(datacenter(r), i) }))
		if err != nil {
			return nil, err
		}
		for _, view := range views {
			add(view.ServiceName, view.ServiceTags)
		}
	}
	for name, all := range tags {
		slices.Sort(all)
		tags[name] = slices.Compact(all)
	}
	return tags, nil
}

type nodeServices[Services any] struct {
	Node     *nodeView
	Services Services
}

func readNodeServices(r *route.Request, s *store.Snapshot) (reply nodeServices[[]*serviceView], err error) {
	if r.PathValue("node") == "" {
		return reply, model.Invalidf("Missing node name")
	}
	node, services := catalog.Node(s, r.PathValue("node"))
	if node == nil || !mayReadNode(r, node.Name) {
		return reply, nil
	}
	services = readable(r, services, func(s *model.CatalogService) bool { return mayReadService(r, s.Name) })
	reply.Node = viewNode(datacenter(r), node)
	reply.Services, err = filter(r, viewEach(services, viewService))
	return reply, err
}

func readNode(r *route.Request, s *store.Snapshot) (*nodeServices[map[string]*serviceView], error) {
	found, err := readNodeServices(r, s)
	if err != nil || found.Node == nil {
		return nil, err
	}
	return &nodeServices[map[string]*serviceView]{found.Node, servicesByID(found.Services)}, nil
}

func servicesByID(views []*serviceView) map[string]*serviceView {
	byID := make(map[string]*serviceView, len(views))
	for _, view := range views {
		byID[view.ID] = view
	}
	return byID
}

func listChecks(wildcard, missing string, find func(*store.Snapshot, string) []*model.CatalogCheck) route.Handler {
	return route.Do(func(r *route.Request) ([]*checkView, error) {
		if r.PathValue(wildcard) == "" {
			return nil, model.Invalidf("%s", missing)
		}
		checks, err := route.Block(r, func(r *route.Request, s *store.Snapshot) ([]*model.CatalogCheck, error) {
			checks := find(s, r.PathValue(wildcard))
			if !r.Query.Has("node-meta") {
				return checks, nil
			}
			store.CatalogNodes.Watch(s, nil)
			s = s.Unwatched()
			return slices.DeleteFunc(checks, func(c *model.CatalogCheck) bool {
				return !hasNodeMeta(r, store.CatalogNodes.Get(s, model.Fold(c.Node)))
			}), nil
		})
		if err != nil {
			return nil, err
		}
		checks = readable(r, checks, func(c *model.CatalogCheck) bool { return mayReadCheck(r, c) })
		nearFirst(r.Query.Get("near"), checks, func(c *model.CatalogCheck) string { return c.Node })
		return filter(r, viewEach(checks, viewCheck))
	})
}

func checksInState(s *store.Snapshot, state string) []*model.CatalogCheck {
	if state == "any" {
		return slices.DeleteFunc(slices.Collect(store.CatalogChecks.All(s)), func(c *model.CatalogCheck) bool { return c.Job.Hidden() })
	}
	return catalog.ChecksIn(s, model.CheckStatus(model.Fold(state)))
}
