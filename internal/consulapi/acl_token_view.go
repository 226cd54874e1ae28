package consulapi

import (
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// hiddenSecret stands for a secret that the caller may not see.
const hiddenSecret = "<hidden>"

type tokenView struct {
	ID          string `json:",omitempty"` // the secret again, for a bootstrap
	AccessorID  string
	SecretID    string
	Name        string `json:",omitempty"`
	Description string
	privileges
	Roles          []api.ACLLink `json:",omitempty"`
	Local          bool
	ExpirationTime model.Instant `json:",omitzero"`
	CreateTime     model.Instant
	Hash           []byte
	model.Stamp

	// These are for a read that asks for them.
	ExpandedPolicies      []*api.ACLPolicy `json:",omitempty"`
	ExpandedRoles         []*roleView      `json:",omitempty"`
	AgentACLDefaultPolicy string           `json:",omitempty"`
	AgentACLDownPolicy    string           `json:",omitempty"`
	ResolvedByAgent       string           `json:",omitempty"`
}

func viewToken(s *store.Snapshot, t *model.ConsulToken, withSecret bool) *tokenView {
	view := &tokenView{
		AccessorID: t.AccessorID, SecretID: hiddenSecret, Name: t.Name, Description: t.Description, privileges: viewPrivileges(s, t.Privileges),
		Local: t.Local, ExpirationTime: t.ExpirationTime, CreateTime: t.CreateTime, Stamp: t.Stamp,
		Hash: contentHash(t.Name, t.Description, t.Local, t.Privileges, t.RoleIDs),
	}
	if withSecret {
		view.SecretID = string(t.SecretID)
	}
	for _, id := range t.RoleIDs {
		if role := store.ConsulRoles.Get(s, id); role != nil {
			view.Roles = append(view.Roles, api.ACLLink{ID: id, Name: role.Name})
		}
	}
	return view
}

// expand adds all that a token's links lead to.
func (a *API) expand(s *store.Snapshot, view *tokenView) {
	links := slices.Clone(view.Policies)
	for _, link := range view.Roles {
		role := viewRole(s, findRole(s, link))
		view.ExpandedRoles, links = append(view.ExpandedRoles, role), append(links, role.Policies...)
	}
	for _, link := range once(links) {
		view.ExpandedPolicies = append(view.ExpandedPolicies, viewPolicy(findPolicy(s, link)))
	}
	view.AgentACLDefaultPolicy, view.AgentACLDownPolicy, view.ResolvedByAgent = a.Config.Discovery.ACL.DefaultPolicy, "extend-cache", a.Config.Name
}

// seesSecrets reports whether the caller could as well make itself any token.
func seesSecrets(r *route.Request) bool { return grant(r).May(consulacl.Write, consulacl.ACL, "") }

func listTokens(r *route.Request, s *store.Snapshot) ([]*tokenView, error) {
	views, now, withSecrets := []*tokenView{}, model.Now(), seesSecrets(r)
	policy, role, service := r.Query.Get("policy"), r.Query.Get("role"), r.Query.Get("servicename")
	switch method := r.Query.Get("authmethod"); {
	case method != "" && policy+role+service != "":
		return nil, model.Invalidf("can only filter by one of policy, role, servicename and authmethod")
	case method != "": // no token comes from one
		return views, nil
	}
	for t := range store.ConsulTokens.All(s) {
		if !t.Expired(now) && (policy == "" || slices.Contains(t.Privileges.PolicyIDs, policy)) && (role == "" || slices.Contains(t.RoleIDs, role)) &&
			(service == "" || slices.ContainsFunc(t.Privileges.ServiceIdentities, func(i model.ServiceIdentity) bool { return i.ServiceName == service })) {
			views = append(views, viewToken(s, t, withSecrets))
		}
	}
	return views, nil
}

var errNoSuchToken = model.Forbiddenf("Requested token does not exist: ACL not found")

func findToken(s *store.Snapshot, accessor string) (*model.ConsulToken, error) {
	if token := store.ConsulTokens.Get(s, accessor); token != nil && !token.Expired(model.Now()) {
		return token, nil
	}
	return nil, errNoSuchToken
}

func (a *API) readToken(r *route.Request, s *store.Snapshot) (*tokenView, error) {
	token, err := findToken(s, pathLink(r).ID)
	if err != nil {
		return nil, err
	}
	view := viewToken(s, token, seesSecrets(r))
	if r.Flag("expanded") {
		a.expand(s, view)
	}
	return view, nil
}

func readOwnToken(r *route.Request, s *store.Snapshot) (*tokenView, error) {
	if r.Token() == "" { // scripts ask this to learn whether they have a good token
		return nil, errNoSuchToken
	}
	token, err := findToken(s, grant(r).Accessor)
	if err != nil {
		return nil, err
	}
	return viewToken(s, token, true), nil
}
