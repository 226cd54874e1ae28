package consulapi

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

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

func checkTemplated(p model.TemplatedPolicy) error {
	switch template, ok := consulacl.Templates[p.TemplateName]; {
	case !ok:
		return model.Invalidf("there is no templated policy %q; there are %s", p.TemplateName, strings.Join(slices.Sorted(maps.Keys(consulacl.Templates)), ", "))
	case template.Named:
		return errors.Join(checkIdentityName(p.TemplateName, p.TemplateVariables.Name), checkDatacenters(p.Datacenters))
	case p.TemplateVariables.Name != "":
		return model.Invalidf("the templated policy %s takes no variables", p.TemplateName)
	}
	return checkDatacenters(p.Datacenters)
}
