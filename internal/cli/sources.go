package cli

import (
	"context"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/watch"
)

// sources says what the slots of a command line complete to. The first that fits is taken.
func (c *remoteCall) sources() []command.Source {
	var err error
	if c.api, err = api.NewClient(c.config); err != nil {
		return nil
	}
	jobs := named(c.api.Jobs().List, func(j *api.JobListStub) (string, string) { return j.ID, j.Type + ", " + j.Status })
	allocs := identified(c.api.Allocations().List, func(a *api.AllocationListStub) (string, string) { return a.ID, a.Name + ", " + a.ClientStatus })
	if byJob := c.Flags.Lookup("job"); byJob != nil && byJob.Value.String() == "true" {
		allocs = jobs
	}
	variables := named(c.api.Variables().List, func(v *api.VariableMetadata) (string, string) { return v.Path, "" })
	policies := named(c.api.ACLPolicies().List, func(p *api.ACLPolicyListStub) (string, string) { return p.Name, p.Description })
	methods := named(c.api.ACLAuthMethods().List, func(m *api.ACLAuthMethodListStub) (string, string) { return m.Name, m.Type })
	roles := identified(c.api.ACLRoles().List, func(r *api.ACLRoleListStub) (string, string) { return r.ID, r.Name })
	return []command.Source{
		{Command: "acl auth-method", Slots: "NAME", List: methods},
		{Command: "acl binding-rule", Slots: "ID", List: identified(c.api.ACLBindingRules().List, func(r *api.ACLBindingRuleListStub) (string, string) { return r.ID, r.Description })},
		{Command: "acl policy", Slots: "NAME", List: policies},
		{Command: "acl role", Slots: "ID", List: roles},
		{Command: "alloc fs", Slots: "PATH", List: c.allocFiles},
		{Command: "job", Slots: "GROUP", List: c.groups},
		{Command: "join-token", Slots: "ID", List: identified(c.joinTokens, func(t joinToken) (string, string) { return t.ID, string(t.Role) })},
		{Command: "server force-leave", Slots: "NAME", List: named(c.members, func(m *api.AgentMember) (string, string) { return m.Name, m.Status })},
		{Command: "var", Slots: "PATH PREFIX", List: variables},
		{Command: "volume", Slots: "VOLUME", List: identified(c.hostVolumes, func(v *api.HostVolumeStub) (string, string) { return v.ID, v.Name })},
		{Slots: "JOB -job", List: jobs},
		{Slots: "ALLOC -alloc", List: allocs},
		{Slots: "TASK", List: c.tasks},
		{Slots: "NODE -node -node-id", List: identified(c.api.Nodes().List, func(n *api.NodeListStub) (string, string) { return n.ID, n.Name + ", " + n.Status })},
		{Slots: "EVAL", List: identified(c.api.Evaluations().List, func(e *api.Evaluation) (string, string) { return e.ID, e.JobID + ", " + e.Status })},
		{Slots: "DEPLOYMENT", List: identified(c.api.Deployments().List, func(d *api.Deployment) (string, string) { return d.ID, d.JobID + ", " + d.Status })},
		{Slots: "NAMESPACE -namespace", List: named(c.api.Namespaces().List, func(n *api.Namespace) (string, string) { return n.Name, n.Description })},
		{Slots: "POOL -node-pool", List: named(c.api.NodePools().List, func(p *api.NodePool) (string, string) { return p.Name, p.Description })},
		{Slots: "QUOTA -quota", List: named(c.listQuotas, func(q *api.QuotaSpec) (string, string) { return q.Name, q.Description })},
		{Slots: "SERVICE", List: named(c.services, func(s namedService) (string, string) { return s.ServiceName, "" })},
		{Slots: "ACCESSOR", List: identified(c.api.ACLTokens().List, func(t *api.ACLTokenListStub) (string, string) { return t.AccessorID, t.Name })},
		{Slots: "-policy", List: policies},
		{Slots: "-role-id", List: roles},
		{Slots: "-method -auth-method", List: methods},
		{Command: "status", Slots: "ID", List: jobs},
	}
}

// named lists things that go by a name.
func named[T any](list watch.Query[[]T], describe func(T) (name, about string)) command.Lister {
	return func(ctx context.Context, prefix string) (choices []command.Choice) {
		items, _, _ := list((&api.QueryOptions{Prefix: prefix, PerPage: maxNames, AllowStale: true}).WithContext(ctx))
		for _, item := range items {
			name, about := describe(item)
			choices = append(choices, command.Choice{Word: name, About: about})
		}
		return choices
	}
}

// identified lists things that go by a UUID, for which the API takes a prefix only in whole bytes.
func identified[T any](list watch.Query[[]T], describe func(T) (id, about string)) command.Lister {
	return func(ctx context.Context, prefix string) []command.Choice {
		return named(list, describe)(ctx, prefix[:min(len(prefix), 8)&^1])
	}
}

func (c *remoteCall) members(q *api.QueryOptions) ([]*api.AgentMember, *api.QueryMeta, error) {
	reply, err := c.api.Agent().MembersOpts(q)
	return orZero(reply).Members, nil, err
}

// groups lists those of the job in the first argument.
func (c *remoteCall) groups(ctx context.Context, _ string) (choices []command.Choice) {
	if len(c.Args) > 0 {
		summary, _, _ := c.api.Jobs().Summary(c.Args[0], new(api.QueryOptions).WithContext(ctx))
		for name := range orZero(summary).Summary {
			choices = append(choices, command.Choice{Word: name})
		}
	}
	return choices
}

// typedAlloc returns the allocation in the first argument, or an empty one.
func (c *remoteCall) typedAlloc(ctx context.Context) *api.AllocationListStub {
	prefix := c.Args[0]
	allocs, _, _ := c.api.Allocations().List((&api.QueryOptions{Prefix: prefix[:min(len(prefix), 8)&^1], PerPage: maxNames}).WithContext(ctx))
	for _, alloc := range allocs {
		if strings.HasPrefix(alloc.ID, prefix) {
			return alloc
		}
	}
	return new(api.AllocationListStub)
}

func (c *remoteCall) tasks(ctx context.Context, _ string) (choices []command.Choice) {
	for name, task := range c.typedAlloc(ctx).TaskStates {
		choices = append(choices, command.Choice{Word: name, About: task.State})
	}
	return choices
}

func (c *remoteCall) allocFiles(ctx context.Context, prefix string) (choices []command.Choice) {
	alloc, folder := c.typedAlloc(ctx), prefix[:strings.LastIndex(prefix, "/")+1]
	if alloc.ID == "" {
		return nil
	}
	var files []api.AllocFileInfo
	query := api.QueryOptions{Namespace: alloc.Namespace, Params: map[string]string{"path": "/" + folder}}
	_, _ = c.api.Raw().Query("/v1/client/fs/ls/"+alloc.ID, &files, query.WithContext(ctx))
	for _, file := range files {
		if file.IsDir {
			file.Name += "/"
		}
		choices = append(choices, command.Choice{Word: folder + file.Name})
	}
	return choices
}
