package ui

import (
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func discoveryACLs() []aclKind {
	return []aclKind{
		{Face: consulFace, Noun: "token", Plural: "tokens", all: discoveryTokens, save: amending(fillDiscoveryToken)},
		{Face: consulFace, Noun: "policy", Plural: "policies", all: discoveryPolicies, save: amending(fillDiscoveryPolicy)},
		{Face: consulFace, Noun: "role", Plural: "roles", all: discoveryRoles, save: amending(fillDiscoveryRole)},
	}
}

// conferring adds what a token or a role confers.
func (o aclObject) conferring(p model.ConsulPrivileges) aclObject {
	o.Policies = p.PolicyIDs
	for _, service := range p.ServiceIdentities {
		o.Services = append(o.Services, service.ServiceName)
	}
	for _, node := range p.NodeIdentities {
		o.Nodes = append(o.Nodes, node.NodeName+":"+node.Datacenter)
	}
	for _, templated := range p.TemplatedPolicies {
		o.Notes = append(o.Notes, strings.TrimSpace(templated.TemplateName+" "+templated.TemplateVariables.Name))
	}
	return o
}

// A discoveryRoleBody is also the part of a token's that the two share.
type discoveryRoleBody struct {
	Name, Description string
	Policies          []aclLink
	ServiceIdentities []model.ServiceIdentity
	NodeIdentities    []model.AgentIdentity
	TemplatedPolicies []model.TemplatedPolicy
}

// fillDiscoveryRole leaves a service identity that stays with the datacenters that it had.
func fillDiscoveryRole(s *submission, r *discoveryRoleBody) {
	if s.Has("name") {
		r.Name = s.Get("name")
	}
	r.Description, r.Policies, r.NodeIdentities = s.Get("description"), s.links("policy"), nil
	services := wordsIn(s.Get("services"))
	r.ServiceIdentities = slices.DeleteFunc(r.ServiceIdentities, func(had model.ServiceIdentity) bool { return !slices.Contains(services, had.ServiceName) })
	for _, name := range services {
		if !slices.ContainsFunc(r.ServiceIdentities, func(had model.ServiceIdentity) bool { return had.ServiceName == name }) {
			r.ServiceIdentities = append(r.ServiceIdentities, model.ServiceIdentity{ServiceName: name})
		}
	}
	for _, node := range wordsIn(s.Get("nodes")) {
		name, datacenter, _ := strings.Cut(node, ":")
		r.NodeIdentities = append(r.NodeIdentities, model.AgentIdentity{NodeName: name, Datacenter: datacenter})
	}
}

func wordsIn(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func discoveryRoles(s *store.Snapshot) iter.Seq[aclObject] {
	return objectsOf(store.ConsulRoles.All(s), func(r *model.ConsulRole) aclObject {
		return aclObject{ID: r.ID, Name: r.Name, Description: r.Description, Index: r.ModifyIndex}.conferring(r.Privileges)
	})
}

func discoveryTokens(s *store.Snapshot) iter.Seq[aclObject] {
	return objectsOf(store.ConsulTokens.All(s), func(t *model.ConsulToken) aclObject {
		return aclObject{
			ID: t.AccessorID, Name: t.Name, Description: t.Description, Roles: t.RoleIDs, Global: !t.Local, Permanent: t.AccessorID == model.AnonymousAccessor,
			Created: t.CreateTime, Expires: t.ExpirationTime, Index: t.ModifyIndex,
		}.conferring(t.Privileges)
	})
}

type discoveryTokenBody struct {
	discoveryRoleBody
	Roles         []aclLink
	Local         bool
	ExpirationTTL string `json:",omitzero"`
}

func fillDiscoveryToken(s *submission, t *discoveryTokenBody) {
	fillDiscoveryRole(s, &t.discoveryRoleBody)
	if t.Roles = s.links("role"); s.Get("id") == "" {
		t.Local, t.ExpirationTTL = !s.Has("global"), strings.TrimSpace(s.Get("ttl"))
	}
}

func discoveryPolicies(s *store.Snapshot) iter.Seq[aclObject] {
	return objectsOf(store.ConsulPolicies.All(s), func(p *model.ConsulPolicy) aclObject {
		builtin := model.IsBuiltinConsulPolicy(p.ID)
		o := aclObject{ID: p.ID, Name: p.Name, Description: p.Description, Rules: p.Rules, Fixed: builtin, Permanent: builtin, Index: p.ModifyIndex}
		if len(p.Datacenters) > 0 {
			o.Notes = []string{"only in " + strings.Join(p.Datacenters, ", ")}
		}
		return o
	})
}

type discoveryPolicyBody struct {
	Name, Description, Rules string
	Datacenters              []string
}

func fillDiscoveryPolicy(s *submission, p *discoveryPolicyBody) {
	p.Name, p.Description, p.Rules = s.Get("name"), s.Get("description"), s.Get("rules")
}
