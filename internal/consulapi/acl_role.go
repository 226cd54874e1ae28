package consulapi

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) roleRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/acl/roles", Allow: readACLs, Do: route.Read(listRoles)},
		{Get: "/v1/acl/role/{id}", Allow: readACLs, Do: route.Read(readRole)},
		{Get: "/v1/acl/role/name/{name}", Allow: readACLs, Do: route.Read(readRole)},
		{Put: "/v1/acl/role", At: route.AuthoritativeRegion, Allow: writeACLs, Do: strictly(putRole)},
		{Put: "/v1/acl/role/{id}", At: route.AuthoritativeRegion, Allow: writeACLs, Do: strictly(putRole)},
		{Delete: "/v1/acl/role/{id}", At: route.AuthoritativeRegion, Allow: writeACLs, Do: route.Do(deleteRole)},
	}
}

type roleView struct {
	ID, Name, Description string
	privileges
	Hash []byte
	model.Stamp
	Namespace, Partition string `json:",omitempty"`
}

func viewRole(s *store.Snapshot, role *model.ConsulRole) *roleView {
	return &roleView{
		ID: role.ID, Name: role.Name, Description: role.Description, privileges: viewPrivileges(s, role.Privileges),
		Hash: contentHash(role.Name, role.Description, role.Privileges), Stamp: role.Stamp,
	}
}

func listRoles(r *route.Request, s *store.Snapshot) ([]*roleView, error) {
	views, policy := []*roleView{}, r.Query.Get("policy")
	for role := range store.ConsulRoles.All(s) {
		if policy == "" || slices.Contains(role.Privileges.PolicyIDs, policy) {
			views = append(views, viewRole(s, role))
		}
	}
	return views, nil
}

func findRole(s *store.Snapshot, link api.ACLLink) *model.ConsulRole {
	if link.ID != "" {
		return store.ConsulRoles.Get(s, strings.ToLower(link.ID))
	}
	return store.ConsulRolesByName.First(s, link.Name)
}

func readRole(r *route.Request, s *store.Snapshot) (*roleView, error) {
	if role := findRole(s, pathLink(r)); role != nil {
		return viewRole(s, role), nil
	}
	return nil, model.NotFoundf("Requested role does not exist: ACL not found")
}

func putRole(r *route.Request, body *roleView) (*roleView, error) {
	id, update, errID := idToPut(r, "Role", body.ID)
	conferred, errPrivileges := body.resolve(r.State(), false)
	if err := errors.Join(errID, errPrivileges, checkCommon(body.Description, body.Namespace, body.Partition)); err != nil {
		return nil, err
	}
	command := &store.PutConsulRole{Update: update, Role: model.ConsulRole{ID: id, Name: body.Name, Description: body.Description, Privileges: conferred}}
	if _, err := r.Write(command); err != nil {
		return nil, err
	}
	return viewRole(r.State(), command.Stored), nil
}

func deleteRole(r *route.Request) (bool, error) {
	_, err := r.Write(&store.DeleteConsulACLs{Roles: []string{pathLink(r).ID}})
	return true, err
}
