package nomadapi

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var roleRoutes = []route.Route{
	{Get: "/v1/acl/roles", Allow: filtered, Do: roleList.Serve},
	{Get: "/v1/acl/role/{id}", Allow: filtered, Do: viewed(newRoleView, route.Read(readRole))},
	{Get: "/v1/acl/role/name/{name}", Allow: filtered, Do: viewed(newRoleView, route.Read(readRole))},
	{Put: "/v1/acl/role", At: route.AuthoritativeRegion, Allow: management, Do: viewed(newRoleView, route.With(putRole))},
	{Put: "/v1/acl/role/{id}", At: route.AuthoritativeRegion, Allow: management, Do: viewed(newRoleView, route.With(putRole))},
	{Delete: "/v1/acl/role/{id}", At: route.AuthoritativeRegion, Allow: management, Do: route.Do(deleteRole)},
}

// seesRole shows others than management only their own. They cannot tell a role that is missing from one that is not theirs.
func seesRole(r *route.Request) func(*model.ACLRole) bool {
	own := cmp.Or(ownToken(r, r.State()), new(model.ACLToken)).Roles
	return func(role *model.ACLRole) bool {
		return grant(r).IsManagement() || role != nil && slices.ContainsFunc(own, func(link model.ACLRoleLink) bool { return link.ID == role.ID })
	}
}

var roleList = route.List[*model.ACLRole, roleView]{
	From: route.ByID(store.ACLRoles, func(role *model.ACLRole) model.ID { return role.ID }),
	Keep: seesRole, View: always(newRoleView),
}

func readRole(r *route.Request, s *store.Snapshot) (role *model.ACLRole, err error) {
	if r.PathValue("name") != "" {
		role, err = named(r, s, store.ACLRolesByName, "ACL role")
	} else {
		role, err = identified(r, s, store.ACLRoles, "ACL role")
	}
	return role, cmp.Or(require(seesRole(r)(role)), err)
}

func putRole(r *route.Request, role *model.ACLRole) (*model.ACLRole, error) {
	if err := cmp.Or(agree(r, &role.ID, "ACL role ID"), role.Validate()); err != nil {
		return nil, err
	}
	existing, links := !role.ID.IsZero() && !r.Imports(), role.Policies
	role.ID, role.Policies = cmp.Or(role.ID, model.NewID()), nil
	role.Stamp = cmp.Or(store.ACLRoles.Get(r.State(), role.ID), new(model.ACLRole)).Stamp
	for _, link := range links {
		if !slices.Contains(role.Policies, link) {
			role.Policies = append(role.Policies, link)
		}
	}
	return role, writeRow(r, &store.PutACLRoles{Roles: []model.ACLRole{*role}, Existing: existing}, &role.Stamp)
}

func deleteRole(r *route.Request) (route.Empty, error) {
	role, err := identified(r, r.State(), store.ACLRoles, "ACL role")
	if err == nil {
		_, err = r.Write(&store.DeleteACLRoles{IDs: []model.ID{role.ID}})
	}
	return route.Empty{}, err
}
