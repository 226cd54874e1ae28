package ui

import (
	"iter"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func schedulerACLs() []aclKind {
	return []aclKind{
		{Face: nomadFace, Noun: "token", Plural: "tokens", all: schedulerTokens, save: amending(fillSchedulerToken)},
		{Face: nomadFace, Noun: "policy", Plural: "policies", named: true, all: schedulerPolicies, save: amending(fillSchedulerPolicy)},
		{Face: nomadFace, Noun: "role", Plural: "roles", all: schedulerRoles, save: amending(fillSchedulerRole)},
	}
}

func schedulerTokens(s *store.Snapshot) iter.Seq[aclObject] {
	return objectsOf(store.ACLTokens.All(s), func(t *model.ACLToken) aclObject {
		o := aclObject{
			ID: t.AccessorID.String(), Name: t.Name, Policies: t.Policies, Management: t.Type == model.ManagementToken, Global: t.Global,
			Created: t.CreateTime, Expires: t.ExpirationTime, Index: t.ModifyIndex,
		}
		for _, role := range t.Roles {
			o.Roles = append(o.Roles, role.ID.String())
		}
		return o
	})
}

// An aclLink names a role or a policy in either API.
type aclLink struct{ ID string }

func (s *submission) links(field string) (links []aclLink) {
	for _, id := range s.Values[field] {
		links = append(links, aclLink{id})
	}
	return links
}

type schedulerTokenBody struct {
	Name          string
	Type          model.ACLTokenType
	Policies      []string
	Roles         []aclLink
	Global        bool
	ExpirationTTL string `json:",omitzero"`
}

func fillSchedulerToken(s *submission, t *schedulerTokenBody) {
	*t = schedulerTokenBody{Name: s.Get("name"), Type: model.ManagementToken, Global: t.Global || s.Has("global"), ExpirationTTL: strings.TrimSpace(s.Get("ttl"))}
	if !s.Has("management") {
		t.Type, t.Policies, t.Roles = model.ClientToken, s.Values["policy"], s.links("role")
	}
}

func schedulerPolicies(s *store.Snapshot) iter.Seq[aclObject] {
	return objectsOf(store.ACLPolicies.All(s), func(p *model.ACLPolicy) aclObject {
		o := aclObject{ID: p.Name, Name: p.Name, Description: p.Description, Rules: p.Rules, Index: p.ModifyIndex}
		if job := p.JobACL; job != nil && job.Namespace != "" {
			o.Notes = []string{"for the tasks of " + strings.TrimRight(strings.Join([]string{job.Namespace, job.JobID, job.Group, job.Task}, "/"), "/")}
		}
		return o
	})
}

func fillSchedulerPolicy(s *submission, p *model.ACLPolicy) {
	p.Description, p.Rules = s.Get("description"), s.Get("rules")
}

func schedulerRoles(s *store.Snapshot) iter.Seq[aclObject] {
	return objectsOf(store.ACLRoles.All(s), func(r *model.ACLRole) aclObject {
		o := aclObject{ID: r.ID.String(), Name: r.Name, Description: r.Description, Index: r.ModifyIndex}
		for _, policy := range r.Policies {
			o.Policies = append(o.Policies, policy.Name)
		}
		return o
	})
}

func fillSchedulerRole(s *submission, r *model.ACLRole) {
	r.Name, r.Description, r.Policies = s.Get("name"), s.Get("description"), nil
	for _, name := range s.Values["policy"] {
		r.Policies = append(r.Policies, model.ACLPolicyLink{Name: name})
	}
}
