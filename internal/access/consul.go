package access

import (
	"cmp"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// errNoConsulToken is Consul's refusal of a token that is unknown or has expired.
var errNoConsulToken = model.Forbiddenf("ACL not found")

// Consul works out what a token stands for on the Consul face. The scheduler's principals are known
// here too, but never the other way round: nothing of Consul's is read by Resolve.
type Consul struct {
	Datacenter   string
	Primary      bool // it is where the first management token is made
	DefaultAllow bool
	// Scheduling admits tasks and nodes, and SchedulerACLs the scheduler's management tokens.
	Scheduling, SchedulerACLs bool
}

// Resolve returns the grant of a token. A blocking query that calls it wakes when that may have changed.
func (c Consul) Resolve(s *store.Snapshot, secret model.Secret) (*consulacl.Grant, error) {
	g := &consulacl.Grant{DefaultAllow: c.DefaultAllow}
	token := store.ConsulTokensBySecret.First(s, cmp.Or(secret, model.AnonymousSecret).Hash())
	switch {
	case token == nil && secret == "": // no leader has made the anonymous token yet
		return g, nil
	case token == nil && c.Scheduling:
		return c.ofScheduler(s, g, secret)
	case token == nil && c.Primary && store.ConsulBootstrapped.Get(s) == nil:
		return nil, model.Forbiddenf("ACL system must be bootstrapped before making any requests that require authorization: %w", errNoConsulToken)
	case token == nil, token.Expired(model.Now()), token.Task != nil && store.TaskEnded(s, token.Task): // a restore may bring one back
		return nil, errNoConsulToken
	}
	g.Accessor, g.Global, g.Expires = token.AccessorID, !token.Local, token.ExpirationTime
	g.Name = token.Description
	c.confer(s, g, token.Privileges)
	for _, id := range token.RoleIDs {
		if role := store.ConsulRoles.Get(s, id); role != nil {
			c.confer(s, g, role.Privileges)
		}
	}
	return g, nil
}

func (c Consul) ofScheduler(s *store.Snapshot, g *consulacl.Grant, secret model.Secret) (*consulacl.Grant, error) {
	switch known, err := Resolve(s, secret); {
	case err != nil:
		return nil, errNoConsulToken
	case known.Kind == acl.Management && c.SchedulerACLs:
		g.Policies, g.Global, g.Expires = []consulacl.Policy{consulacl.Everything(consulacl.Write)}, known.Global, known.Expiry()
		g.Borrowed, g.Name = known.Accessor.String(), known.Name
	case known.Kind == acl.Node:
		g.Borrowed = known.Node.String()
		g.Policies = []consulacl.Policy{consulacl.Discover(), consulacl.ForNode(store.Nodes.Get(s, known.Node).Name)}
	case known.Kind == acl.Workload:
		g.Job = &model.JobKey{Namespace: known.Workload.Namespace, JobID: known.Workload.JobID}
		g.Policies, g.Expires = []consulacl.Policy{consulacl.Discover()}, known.Expiry()
		for _, name := range model.WorkloadPolicies(*g.Job) {
			c.add(g, store.ConsulPoliciesByName.First(s, name))
		}
	default:
		return nil, errNoConsulToken
	}
	return g, nil
}

func (c Consul) confer(s *store.Snapshot, g *consulacl.Grant, p model.ConsulPrivileges) {
	for _, id := range p.PolicyIDs {
		c.add(g, store.ConsulPolicies.Get(s, id))
	}
	for _, service := range p.ServiceIdentities {
		if model.CountsIn(service.Datacenters, c.Datacenter) {
			g.Policies = append(g.Policies, consulacl.ForService(service.ServiceName))
		}
	}
	for _, node := range p.NodeIdentities {
		if node.Datacenter == c.Datacenter {
			g.Policies = append(g.Policies, consulacl.ForNode(node.NodeName))
		}
	}
	for _, templated := range p.TemplatedPolicies {
		if template, ok := consulacl.Templates[templated.TemplateName]; ok && model.CountsIn(templated.Datacenters, c.Datacenter) {
			g.Policies = append(g.Policies, template.For(templated.TemplateVariables.Name))
		}
	}
}

func (c Consul) add(g *consulacl.Grant, policy *model.ConsulPolicy) {
	if policy != nil && model.CountsIn(policy.Datacenters, c.Datacenter) {
		g.Policies = append(g.Policies, remembered(policy, parseConsulPolicy))
	}
}

func parseConsulPolicy(row *model.ConsulPolicy) consulacl.Policy {
	policy, err := consulacl.Parse(row.Rules)
	if err != nil { // written by a newer muster; what it denies is unknown
		return consulacl.Everything(consulacl.Deny)
	}
	return policy
}
