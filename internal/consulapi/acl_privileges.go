package consulapi

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// maxPrivileges bounds the links and identities of a token or role, and each list of datacenters.
const maxPrivileges = 1024

// privileges is the part that tokens and roles share, in requests and replies.
type privileges struct {
	Policies          []api.ACLLink           `json:",omitempty"`
	ServiceIdentities []model.ServiceIdentity `json:",omitempty"`
	NodeIdentities    []model.AgentIdentity   `json:",omitempty"`
	TemplatedPolicies []model.TemplatedPolicy `json:",omitempty"`
}

// viewPrivileges gives policies the names that they have now, and leaves out those that are gone.
func viewPrivileges(s *store.Snapshot, p model.ConsulPrivileges) privileges {
	view := privileges{ServiceIdentities: p.ServiceIdentities, NodeIdentities: p.NodeIdentities, TemplatedPolicies: p.TemplatedPolicies}
	for _, id := range p.PolicyIDs {
		if policy := store.ConsulPolicies.Get(s, id); policy != nil {
			view.Policies = append(view.Policies, api.ACLLink{ID: id, Name: policy.Name})
		}
	}
	return view
}

// resolve checks what a request asks for, and turns names into IDs.
func (p privileges) resolve(s *store.Snapshot, local bool) (model.ConsulPrivileges, error) {
	if len(p.Policies)+len(p.ServiceIdentities)+len(p.NodeIdentities)+len(p.TemplatedPolicies) > maxPrivileges {
		return model.ConsulPrivileges{}, model.Invalidf("a token or role may have at most %d policies and identities", maxPrivileges)
	}
	ids, err := linkIDs("policy", p.Policies, func(link api.ACLLink) string {
		if policy := findPolicy(s, link); policy != nil {
			return policy.ID
		}
		return ""
	})
	problems := []error{err}
	for _, service := range p.ServiceIdentities {
		problems = append(problems, checkIdentityName("Service", service.ServiceName), checkDatacenters(service.Datacenters))
		if local && len(service.Datacenters) > 0 {
			problems = append(problems, model.Invalidf("Service identity %q cannot specify a list of datacenters on a local token", service.ServiceName))
		}
	}
	for _, node := range p.NodeIdentities {
		problems = append(problems, checkIdentityName("Node", node.NodeName), checkDatacenters([]string{node.Datacenter}))
	}
	for _, templated := range p.TemplatedPolicies {
		problems = append(problems, checkTemplated(templated))
	}
	return model.ConsulPrivileges{
		PolicyIDs: ids, ServiceIdentities: once(p.ServiceIdentities), NodeIdentities: once(p.NodeIdentities), TemplatedPolicies: once(p.TemplatedPolicies),
	}, errors.Join(problems...)
}

// linkIDs returns the ID of each thing that is linked to. Find returns "" for one that does not exist.
func linkIDs(noun string, links []api.ACLLink, find func(api.ACLLink) string) (ids []string, _ error) {
	for _, link := range links {
		switch id := find(link); {
		case id == "" && link.ID != "":
			return nil, model.Invalidf("No such ACL %s with ID %q", noun, link.ID)
		case id == "":
			return nil, model.Invalidf("No such ACL %s with name %q", noun, link.Name)
		case !slices.Contains(ids, id):
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// once leaves out repetitions.
func once[T any](list []T) (distinct []T) {
	for _, element := range list {
		if !slices.ContainsFunc(distinct, func(other T) bool { return reflect.DeepEqual(element, other) }) {
			distinct = append(distinct, element)
		}
	}
	return distinct
}

func checkIdentityName(kind, name string) error {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
	}
	if name == "" || len(name) > 256 || strings.ContainsFunc(name, odd) {
		return model.Invalidf("%s identity %q has an invalid name: use 1 to 256 letters, digits, -, _ and .", kind, name)
	}
	return nil
}

func checkDatacenters(names []string) error {
	if len(names) > maxPrivileges || slices.ContainsFunc(names, func(name string) bool { return name == "" || len(name) > 256 }) {
		return model.Invalidf("a datacenter needs a name of 1 to 256 bytes, and a list may have %d", maxPrivileges)
	}
	return nil
}
