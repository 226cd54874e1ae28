package consulcli

import (
	"context"
	"maps"
	"slices"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
)

// sources says what the slots of a command line complete to. The first that fits is taken.
func (c *remoteCall) sources() []command.Source {
	client, err := consul.NewClient(c.config)
	if err != nil {
		return nil
	}
	keys := func(ctx context.Context, prefix string) []command.Choice {
		return listed(func(q *consul.QueryOptions) ([]string, *consul.QueryMeta, error) {
			return client.KV().Keys(prefix, "/", q)
		}, plain)(ctx, prefix)
	}
	services := listed(func(q *consul.QueryOptions) ([]string, *consul.QueryMeta, error) {
		tags, meta, err := client.Catalog().Services(q)
		return slices.Collect(maps.Keys(tags)), meta, err
	}, plain)
	nodes := listed(client.Catalog().Nodes, func(n *consul.Node) (string, string) { return n.Node, n.Address })
	policies := listed(client.ACL().PolicyList, func(p *consul.ACLPolicyListEntry) (string, string) { return p.Name, p.Description })
	roles := listed(client.ACL().RoleList, func(r *consul.ACLRole) (string, string) { return r.Name, r.Description })
	return []command.Source{
		{Command: "acl policy", Slots: "-name", List: policies},
		{Command: "acl role", Slots: "-name", List: roles},
		{Command: "force-leave", Slots: "NAME", List: nodes},
		{Slots: "KEY PREFIX -key -prefix", List: keys},
		{Slots: "SERVICE SOURCE DESTINATION -service", List: services},
		{Slots: "-node -near", List: nodes},
		{Slots: "-policy-name -append-policy-name", List: policies},
		{Slots: "-role-name -append-role-name", List: roles},
		{Slots: "-accessor-id", List: listed(client.ACL().TokenList, func(t *consul.ACLTokenListEntry) (string, string) { return t.AccessorID, t.Description })},
	}
}

func plain(name string) (string, string) { return name, "" }

func listed[T any](list func(*consul.QueryOptions) ([]T, *consul.QueryMeta, error), describe func(T) (name, about string)) command.Lister {
	return func(ctx context.Context, _ string) (choices []command.Choice) {
		items, _, _ := list((&consul.QueryOptions{AllowStale: true}).WithContext(ctx))
		for _, item := range items {
			name, about := describe(item)
			choices = append(choices, command.Choice{Word: name, About: about})
		}
		return choices
	}
}
