package consulcli

import (
	"errors"
	"slices"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func catalogCommands() []command.Command {
	return []command.Command{
		{Name: "catalog", Summary: "List what the service catalog holds"},
		{Name: "catalog datacenters", Define: remote(catalogDatacenters), Summary: "List the datacenters"},
		{Name: "catalog nodes", Define: remote(catalogNodes), Summary: "List the nodes"},
		{Name: "catalog services", Define: remote(catalogServices), Summary: "List the services"},
	}
}

func catalogDatacenters(c *remoteCall) func() error {
	return func() error {
		datacenters, err := c.api.Catalog().Datacenters()
		for _, name := range datacenters {
			c.Out.Linef("%s", name)
		}
		return err
	}
}

func (c *remoteCall) nodeMetaFlag() map[string]string {
	return c.Flags.Pairs("node-meta", "Keep to the nodes with this `key=value` in their meta.")
}

func catalogNodes(c *remoteCall) func() error {
	detailed := c.Flags.Bool("detailed", false, "Show whole IDs, tagged addresses and meta.")
	service := c.Flags.String("service", "", "Keep to the nodes that have this `service`.")
	near := c.Flags.String("near", "", "List this `node` first, or the agent's own for _agent.")
	filter := c.Flags.String("filter", "", "Keep to the nodes that match this `expression`.")
	meta := c.nodeMetaFlag()
	return func() error {
		query := c.query()
		query.Near, query.Filter, query.NodeMeta = *near, *filter, meta
		nodes, err := c.catalogNodes(*service, query)
		if err != nil {
			return err
		}
		if len(nodes) == 0 {
			c.Err.Linef("No nodes match the given query - try expanding your search.")
			return nil
		}
		output.Table(c.Out, nodes, func(r *output.Record, node *consul.Node) {
			id := node.ID
			if !*detailed {
				id, _, _ = strings.Cut(id, "-")
			}
			r.Add("Node", node.Node)
			r.Add("ID", id)
			r.Add("Address", node.Address)
			if r.Add("DC", node.Datacenter); *detailed {
				r.Add("TaggedAddresses", output.Pairs(node.TaggedAddresses, "%s=%s", ", "))
				r.Add("Meta", output.Pairs(node.Meta, "%s=%s", ", "))
			}
		})
		return nil
	}
}

func (c *remoteCall) catalogNodes(service string, query *consul.QueryOptions) (nodes []*consul.Node, err error) {
	if service == "" {
		nodes, _, err = c.api.Catalog().Nodes(query)
		return nodes, err
	}
	instances, _, err := c.api.Catalog().Service(service, "", query)
	for _, i := range instances {
		nodes = append(nodes, &consul.Node{
			ID: i.ID, Node: i.Node, Address: i.Address, Datacenter: i.Datacenter, TaggedAddresses: i.TaggedAddresses, Meta: i.NodeMeta,
		})
	}
	return slices.CompactFunc(nodes, func(a, b *consul.Node) bool { return a.Node == b.Node }), err
}

func catalogServices(c *remoteCall) func() error {
	node := c.Flags.String("node", "", "Keep to the services on this `node`.")
	withTags := c.Flags.Bool("tags", false, "Show each service's tags.")
	meta := c.nodeMetaFlag()
	return func() error {
		if *node != "" && len(meta) > 0 {
			return errors.New("give -node or -node-meta, not both")
		}
		query := c.query()
		query.NodeMeta = meta
		services, err := c.catalogServices(*node, query)
		if err != nil {
			return err
		}
		if len(services) == 0 {
			c.Err.Linef("No services match the given query - try expanding your search.")
		}
		width := 0
		for name := range services {
			width = max(width, len(name))
		}
		for _, name := range output.Keys(services) {
			if tags := slices.Compact(slices.Sorted(slices.Values(services[name]))); *withTags && len(tags) > 0 {
				c.Out.Linef("%-*s      %s", width, name, strings.Join(tags, ","))
			} else {
				c.Out.Linef("%s", name)
			}
		}
		return nil
	}
}

func (c *remoteCall) catalogServices(node string, query *consul.QueryOptions) (map[string][]string, error) {
	if node == "" {
		services, _, err := c.api.Catalog().Services(query)
		return services, err
	}
	found, _, err := c.api.Catalog().NodeServiceList(node, query)
	if err != nil {
		return nil, err
	}
	services := map[string][]string{}
	for _, service := range found.Services {
		services[service.Service] = append(services[service.Service], service.Tags...)
	}
	return services, nil
}
