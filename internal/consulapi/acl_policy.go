package consulapi

import (
	"errors"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) policyRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/acl/policies", Allow: readACLs, Do: route.Read(listPolicies)},
		{Get: "/v1/acl/policy/{id}", Allow: readACLs, Do: route.Read(readPolicy)},
		{Get: "/v1/acl/policy/name/{name...}", Allow: readACLs, Do: route.Read(readPolicy)},
		{Put: "/v1/acl/policy", At: route.AuthoritativeRegion, Allow: writeACLs, Do: strictly(putPolicy)},
		{Put: "/v1/acl/policy/{id}", At: route.AuthoritativeRegion, Allow: writeACLs, Do: strictly(putPolicy)},
		{Delete: "/v1/acl/policy/{id}", At: route.AuthoritativeRegion, Allow: writeACLs, Do: route.Do(deletePolicy)},
		{Get: "/v1/acl/templated-policies", Allow: readACLs, Do: route.Do(listTemplates)},
		{Get: "/v1/acl/templated-policy/name/{name...}", Allow: readACLs, Do: route.Do(readTemplate)},
		{Put: "/v1/acl/templated-policy/preview/{name...}", Allow: readACLs, Do: route.With(previewTemplate)},
	}
}

func viewPolicy(p *model.ConsulPolicy) *api.ACLPolicy {
	return &api.ACLPolicy{
		ID: p.ID, Name: p.Name, Description: p.Description, Rules: p.Rules, Datacenters: p.Datacenters,
		Hash: contentHash(p.Name, p.Description, p.Rules, p.Datacenters), CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex,
	}
}

func listPolicies(_ *route.Request, s *store.Snapshot) ([]api.ACLPolicyListEntry, error) {
	entries := []api.ACLPolicyListEntry{}
	for p := range store.ConsulPolicies.All(s) {
		entries = append(entries, api.ACLPolicyListEntry{
			ID: p.ID, Name: p.Name, Description: p.Description, Datacenters: p.Datacenters,
			Hash: viewPolicy(p).Hash, CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex,
		})
	}
	return entries, nil
}

func findPolicy(s *store.Snapshot, link api.ACLLink) *model.ConsulPolicy {
	if link.ID != "" {
		return store.ConsulPolicies.Get(s, strings.ToLower(link.ID))
	}
	return store.ConsulPoliciesByName.First(s, link.Name)
}

func readPolicy(r *route.Request, s *store.Snapshot) (*api.ACLPolicy, error) {
	if policy := findPolicy(s, pathLink(r)); policy != nil {
		return viewPolicy(policy), nil
	}
	return nil, model.NotFoundf("Requested policy does not exist: ACL not found")
}

func putPolicy(r *route.Request, body *api.ACLPolicy) (*api.ACLPolicy, error) {
	id, update, errID := idToPut(r, "Policy", body.ID)
	_, errRules := consulacl.Parse(body.Rules)
	if err := errors.Join(errID, errRules, checkCommon(body.Description, body.Namespace, body.Partition), checkDatacenters(body.Datacenters)); err != nil {
		return nil, err
	}
	command := &store.PutConsulPolicy{Update: update, Policy: model.ConsulPolicy{
		ID: id, Name: body.Name, Description: body.Description, Rules: body.Rules, Datacenters: body.Datacenters,
	}}
	if _, err := r.Write(command); err != nil {
		return nil, err
	}
	return viewPolicy(command.Stored), nil
}

func deletePolicy(r *route.Request) (bool, error) {
	_, err := r.Write(&store.DeleteConsulACLs{Policies: []string{pathLink(r).ID}})
	return true, err
}
