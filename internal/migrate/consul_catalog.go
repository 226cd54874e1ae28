package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	consul "github.com/hashicorp/consul/api"
)

// listNodes gives each external node, with its services and checks, as one object.
// A node that has an agent is that agent's to register.
func listNodes(ctx context.Context, from *reader) ([]*object, error) {
	nodes, err := listAll[*consul.Node](ctx, from, "/v1/catalog/nodes")
	if err != nil {
		return nil, err
	}
	all, err := listAll[*consul.HealthCheck](ctx, from, "/v1/health/state/any")
	if err != nil {
		return nil, err
	}
	checks := map[string]consul.HealthChecks{}
	for _, check := range all {
		checks[strings.ToLower(check.Node)] = append(checks[strings.ToLower(check.Node)], check)
	}
	id := func(node *consul.Node) string { return strings.ToLower(node.Node) }
	return inFull(ctx, nodes, id, func(ctx context.Context, node *consul.Node, o *object) error {
		o.name = node.Node
		n, err := readNode(ctx, from, node.Node, checks[o.id])
		if err != nil {
			return err
		}
		if slices.ContainsFunc(n.Checks, func(check *consul.HealthCheck) bool { return check.CheckID == "serfHealth" }) {
			o.inUse, o.skip, o.notes = "an agent at the destination has that name", n.whyLeftToAgent(), n.envoys()
			return nil
		}
		o.digest, o.notes, o.write = digestOf(n), n.envoys(), n.write
		return nil
	})
}

// A catalogNode is without what each catalog fills in.
type catalogNode struct {
	consul.CatalogNode
	Checks consul.HealthChecks
}

func readNode(ctx context.Context, from *reader, name string, checks consul.HealthChecks) (*catalogNode, error) {
	node, err := get[consul.CatalogNode](ctx, from, "/v1/catalog/node/"+escapePath(name))
	if err != nil {
		return nil, err
	}
	if node.Node == nil {
		return nil, errLapsed
	}
	node.Node.Datacenter, node.Node.CreateIndex, node.Node.ModifyIndex = "", 0, 0
	for _, service := range node.Services {
		service.Datacenter, service.CreateIndex, service.ModifyIndex = "", 0, 0
		if service.Proxy != nil && service.Kind == consul.ServiceKindTypical {
			service.Proxy = nil
		}
		if service.Connect != nil && !service.Connect.Native {
			service.Connect = nil
		}
	}
	for _, check := range checks {
		check.Node, check.ServiceName, check.ServiceTags, check.CreateIndex, check.ModifyIndex = "", "", nil, 0, 0
		if d := check.Definition; d.HTTP+d.TCP+d.UDP+d.GRPC != "" { // the type follows from those
			check.Type = ""
		}
	}
	slices.SortFunc(checks, func(a, b *consul.HealthCheck) int { return strings.Compare(a.CheckID, b.CheckID) })
	return &catalogNode{node, checks}, nil
}

// own returns the names of those of the node's services that pass a test, apart from Consul's own and those of Nomad's jobs.
func (n *catalogNode) own(test func(*consul.AgentService) bool) (names []string) {
	for id, service := range n.Services {
		if id != "consul" && !strings.HasPrefix(id, "_nomad-") && test(service) {
			names = append(names, service.Service)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (n *catalogNode) whyLeftToAgent() string {
	names := n.own(func(*consul.AgentService) bool { return true })
	if names == nil {
		return "it has an agent, and joins the catalog when that runs muster"
	}
	return fmt.Sprintf("it has an agent, and its services (%s) come back from that agent's files, or when their programs register again", strings.Join(names, ", "))
}

func (n *catalogNode) envoys() []string {
	names := n.own(func(service *consul.AgentService) bool { return service.Kind != consul.ServiceKindTypical })
	if names == nil {
		return nil
	}
	return []string{fmt.Sprintf("muster cannot drive Envoy, so the proxies and gateways (%s) would get no configuration: "+
		"run their services as jobs, whose proxy is built in, or keep Consul", strings.Join(names, ", "))}
}

func (n *catalogNode) write(ctx context.Context, to *destination, old *object) error {
	if old != nil {
		if err := n.dropExtras(ctx, to); err != nil {
			return err
		}
	}
	register := func(service *consul.AgentService, serviceID string) error {
		return to.put(ctx, "/v1/catalog/register", consul.CatalogRegistration{
			ID: n.Node.ID, Node: n.Node.Node, Address: n.Node.Address, TaggedAddresses: n.Node.TaggedAddresses, NodeMeta: n.Node.Meta, Locality: n.Node.Locality,
			Service: service, Checks: slices.DeleteFunc(slices.Clone(n.Checks), func(check *consul.HealthCheck) bool { return check.ServiceID != serviceID }),
		}, nil)
	}
	err := register(nil, "")
	for _, id := range slices.Sorted(maps.Keys(n.Services)) { // each with its checks, so that none seems healthy for a moment
		if err == nil {
			err = register(n.Services[id], id)
		}
	}
	return err
}

// dropExtras deregisters the services and checks that the node has at the destination alone.
func (n *catalogNode) dropExtras(ctx context.Context, to *destination) error {
	checks, err := listAll[*consul.HealthCheck](ctx, to.reader, "/v1/health/node/"+escapePath(n.Node.Node))
	if err != nil {
		return err
	}
	held, err := readNode(ctx, to.reader, n.Node.Node, checks)
	if err != nil {
		return err
	}
	var extras []consul.CatalogDeregistration
	for _, check := range held.Checks {
		if !slices.ContainsFunc(n.Checks, func(ours *consul.HealthCheck) bool { return ours.CheckID == check.CheckID }) {
			extras = append(extras, consul.CatalogDeregistration{Node: n.Node.Node, CheckID: check.CheckID})
		}
	}
	for id := range held.Services {
		if n.Services[id] == nil {
			extras = append(extras, consul.CatalogDeregistration{Node: n.Node.Node, ServiceID: id})
		}
	}
	for _, extra := range slices.Backward(extras) { // a service goes before its checks
		if err := to.put(ctx, "/v1/catalog/deregister", extra, nil); err != nil {
			return err
		}
	}
	return nil
}
