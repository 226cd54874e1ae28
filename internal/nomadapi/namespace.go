package nomadapi

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) namespaceRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/namespaces", Allow: filtered, Do: namespaceList.Serve},
		{Get: "/v1/namespace/{name}", Allow: when(seesNamespace), Do: viewed(newNamespaceView, route.Read(readNamespace))},
		{Put: "/v1/namespace", At: route.AuthoritativeRegion, Allow: management, Do: route.With(putNamespace)},
		{Put: "/v1/namespace/{name}", At: route.AuthoritativeRegion, Allow: management, Do: route.With(putNamespace)},
		{Delete: "/v1/namespace/{name}", At: route.AuthoritativeRegion, Allow: management, Do: route.Do(a.deleteNamespace)},
	}
}

// A namespaceView adds the settings of Nomad's that muster does not have.
type namespaceView struct {
	*model.Namespace
	VaultConfiguration                       *api.NamespaceVaultConfiguration
	ConsulConfiguration                      *api.NamespaceConsulConfiguration
	RequiredExtraClaims, OptionalExtraClaims map[string]string
	Hash                                     []byte
}

func newNamespaceView(namespace *model.Namespace) namespaceView {
	return namespaceView{Namespace: namespace, Hash: hashOf(*namespace)}
}

var namespaceList = route.List[*model.Namespace, namespaceView]{
	From: route.ByName(store.Namespaces, func(namespace *model.Namespace) string { return namespace.Name }),
	Keep: func(r *route.Request) func(*model.Namespace) bool {
		return func(namespace *model.Namespace) bool { return grant(r).Sees(namespace.Name) }
	},
	View: always(newNamespaceView),
}

func seesNamespace(r *route.Request, g *acl.Grant) bool { return g.Sees(r.PathValue("name")) }

func readNamespace(r *route.Request, s *store.Snapshot) (*model.Namespace, error) {
	return named(r, s, &store.Namespaces.Index, "Namespace")
}

func putNamespace(r *route.Request, in *namespaceView) (route.Empty, error) {
	namespace := cmp.Or(in.Namespace, new(model.Namespace))
	if err := agreeOnName(r.PathValue("name"), &namespace.Name, "Namespace"); err != nil {
		return route.Empty{}, err
	}
	if setting := in.unsupported(); setting != "" {
		return route.Empty{}, model.Invalidf("namespace %q: muster does not support %s; remove the setting", namespace.Name, setting)
	}
	if err := namespace.Validate(); err != nil { // so that the log takes nothing oversized
		return route.Empty{}, err
	}
	_, err := r.Write(&store.PutNamespaces{Namespaces: []model.Namespace{*namespace}})
	return route.Empty{}, err
}

// unsupported names a setting that asks for something. Each is a limit, so none can be passed over.
func (v *namespaceView) unsupported() string {
	// Both blocks choose among several clusters, and muster knows only "default".
	chooses := func(c *api.NamespaceVaultConfiguration) bool {
		return c != nil && (cmp.Or(c.Default, "default") != "default" || len(c.Denied) > 0 ||
			slices.ContainsFunc(c.Allowed, func(name string) bool { return name != "default" && name != "*" }))
	}
	switch {
	case chooses(v.VaultConfiguration):
		return "the vault block"
	case chooses((*api.NamespaceVaultConfiguration)(v.ConsulConfiguration)):
		return "the consul block"
	case len(v.RequiredExtraClaims) > 0:
		return "required_extra_claims"
	case len(v.OptionalExtraClaims) > 0:
		return "optional_extra_claims"
	}
	return ""
}

func (a *API) deleteNamespace(r *route.Request) (route.Empty, error) {
	names := []string{r.PathValue("name")}
	return route.Empty{}, a.deleteShared(r, replicate.Namespaces, names, &store.DeleteNamespaces{Names: names})
}
