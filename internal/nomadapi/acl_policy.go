package nomadapi

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var aclPolicyRoutes = []route.Route{
	{Get: "/v1/acl/policies", Allow: filtered, Do: aclPolicyList.Serve},
	{Get: "/v1/acl/policy/self", Allow: when(func(_ *route.Request, g *acl.Grant) bool { return g.Kind != acl.Anonymous }), Do: aclPolicyList.Serve},
	{
		Get: "/v1/acl/policy/{name}", Do: viewed(newACLPolicyView, route.Read(readACLPolicy)),
		Allow: when(func(r *route.Request, g *acl.Grant) bool { return seesPolicy(g, r.PathValue("name")) }),
	},
	{Put: "/v1/acl/policy/{name}", At: route.AuthoritativeRegion, Allow: management, Do: route.With(putACLPolicy)},
	{Delete: "/v1/acl/policy/{name}", At: route.AuthoritativeRegion, Allow: management, Do: route.Do(deleteACLPolicy)},
}

func seesPolicy(g *acl.Grant, name string) bool {
	return g.IsManagement() || slices.Contains(g.PolicyNames, name)
}

type aclPolicyStub struct {
	Name, Description string
	JobACL            *model.JobACL
	Hash              []byte
	model.Stamp
}

var aclPolicyList = route.List[*model.ACLPolicy, aclPolicyStub]{
	From: route.ByName(store.ACLPolicies, func(p *model.ACLPolicy) string { return p.Name }),
	Keep: func(r *route.Request) func(*model.ACLPolicy) bool {
		return func(p *model.ACLPolicy) bool { return seesPolicy(grant(r), p.Name) }
	},
	View: always(func(p *model.ACLPolicy) aclPolicyStub {
		return aclPolicyStub{p.Name, p.Description, p.JobACL, hashOf(*p), p.Stamp}
	}),
}

func readACLPolicy(r *route.Request, s *store.Snapshot) (*model.ACLPolicy, error) {
	return named(r, s, &store.ACLPolicies.Index, "ACL policy")
}

func putACLPolicy(r *route.Request, policy *model.ACLPolicy) (route.Empty, error) {
	if err := cmp.Or(agreeOnName(r.PathValue("name"), &policy.Name, "ACL policy"), policy.Validate()); err != nil {
		return route.Empty{}, err
	}
	if _, err := acl.Parse(policy.Rules); err != nil {
		return route.Empty{}, model.Invalidf("failed to parse rules: %w", err)
	}
	_, err := r.Write(&store.PutACLPolicies{Policies: []model.ACLPolicy{*policy}})
	return route.Empty{}, err
}

func deleteACLPolicy(r *route.Request) (route.Empty, error) {
	_, err := r.Write(&store.DeleteACLPolicies{Names: []string{r.PathValue("name")}})
	return route.Empty{}, err
}
