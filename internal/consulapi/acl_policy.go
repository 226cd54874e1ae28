package consulapi

import (
	"cmp"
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

// pathLink is the ID or the name in a request's path.
func pathLink(r *route.Request) api.ACLLink {
	return api.ACLLink{ID: strings.ToLower(r.PathValue("id")), Name: r.PathValue("name")}
}

func readPolicy(r *route.Request, s *store.Snapshot) (*api.ACLPolicy, error) {
	if policy := findPolicy(s, pathLink(r)); policy != nil {
		return viewPolicy(policy), nil
	}
	return nil, model.NotFoundf("Requested policy does not exist: ACL not found")
}

// imports reports whether a write brings an object from another cluster, with the ID and the times that it had there.
func imports(r *route.Request) bool { return r.Flag("import") }

// idToPut returns the ID in the path, which the body may repeat, or if the path has none an imported or a new one.
func idToPut(r *route.Request, noun, inBody string) (id string, update bool, _ error) {
	switch id = pathLink(r).ID; {
	case id == "" && imports(r) && isOwnID(inBody):
		return strings.ToLower(inBody), false, nil
	case id == "" && inBody != "":
		return "", false, model.Invalidf("Cannot specify the ID when creating a new %s", strings.ToLower(noun))
	case id == "":
		return model.NewID().String(), false, nil
	case inBody != "" && !strings.EqualFold(id, inBody):
		return "", false, model.Invalidf("%s ID in URL and payload do not match", noun)
	}
	return id, true, nil
}

// maxDescription bounds the free text of a policy, role or token.
const maxDescription = 4 << 10

// checkCommon refuses what no policy, role or token may have.
func checkCommon(description, namespace, partition string) error {
	if len(description) > maxDescription {
		return model.Invalidf("a Description may have at most %d bytes", maxDescription)
	}
	if cmp.Or(namespace, "default") != "default" || cmp.Or(partition, "default") != "default" {
		return model.Invalidf("namespaces and partitions belong to Consul Enterprise, and are not supported")
	}
	return nil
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

func viewTemplate(name string, template consulacl.Template) api.ACLTemplatedPolicyResponse {
	view := api.ACLTemplatedPolicyResponse{TemplateName: name, Description: template.Description, Template: template.For("{{.Name}}").HCL()}
	if template.Named {
		view.Schema = `{"type": "object", "properties": {"name": {"type": "string", "minLength": 1}}, "required": ["name"]}`
	}
	return view
}

func listTemplates(*route.Request) (map[string]api.ACLTemplatedPolicyResponse, error) {
	views := map[string]api.ACLTemplatedPolicyResponse{}
	for name, template := range consulacl.Templates {
		views[name] = viewTemplate(name, template)
	}
	return views, nil
}

func readTemplate(r *route.Request) (view api.ACLTemplatedPolicyResponse, _ error) {
	template, ok := consulacl.Templates[r.PathValue("name")]
	if !ok {
		return view, model.NotFoundf("there is no templated policy %q", r.PathValue("name"))
	}
	return viewTemplate(r.PathValue("name"), template), nil
}

func previewTemplate(r *route.Request, variables *model.TemplateVariables) (*api.ACLPolicy, error) {
	name := r.PathValue("name")
	if err := checkTemplated(model.TemplatedPolicy{TemplateName: name, TemplateVariables: *variables}); err != nil {
		return nil, err
	}
	template := consulacl.Templates[name]
	return viewPolicy(&model.ConsulPolicy{Name: name, Description: template.Description, Rules: template.For(variables.Name).HCL()}), nil
}
