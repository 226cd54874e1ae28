package nomadapi

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) quotaRoutes() []route.Route {
	read, write := scope(acl.QuotaScope, acl.Read), scope(acl.QuotaScope, acl.Write)
	return slices.Concat(sharingRoutes(replicate.Quotas, write), []route.Route{
		{Get: "/v1/quotas", Allow: filtered, Do: quotaList(newQuotaView).Serve},
		{Get: "/v1/quota-usages", Allow: filtered, Do: quotaList(newUsageView).Serve},
		{Get: "/v1/quota/{name}", Allow: read, Do: readQuota(newQuotaView)},
		{Get: "/v1/quota/usage/{name}", Allow: read, Do: readQuota(newUsageView)},
		{Put: "/v1/quota", At: route.AuthoritativeRegion, Allow: write, Do: route.With(putQuota)},
		{Put: "/v1/quota/{name}", At: route.AuthoritativeRegion, Allow: write, Do: route.With(putQuota)},
		{Delete: "/v1/quota/{name}", At: route.AuthoritativeRegion, Allow: write, Do: route.Do(a.deleteQuota)},
	})
}

// quotaList shows a caller without the quota rule those of the namespaces that it sees.
func quotaList[V any](view func(*store.Snapshot, *model.Quota) V) route.List[*model.Quota, V] {
	byName := route.ByName(store.Quotas, func(quota *model.Quota) string { return quota.Name })
	return route.List[*model.Quota, V]{
		From: func(r *route.Request, s *store.Snapshot) (route.Rows[*model.Quota], error) {
			store.QuotaUsages.Watch(s, nil)
			return byName(r, s)
		},
		Keep: func(r *route.Request) func(*model.Quota) bool {
			return func(quota *model.Quota) bool {
				return grant(r).Has(acl.QuotaScope, acl.Read) ||
					slices.ContainsFunc(store.NamespacesUnder(r.State(), quota.Name), func(n *model.Namespace) bool { return grant(r).Sees(n.Name) })
			}
		},
		View: inState(view),
	}
}

func readQuota[V any](view func(*store.Snapshot, *model.Quota) V) route.Handler {
	return route.Read(func(r *route.Request, s *store.Snapshot) (none V, _ error) {
		quota, err := named(r, s, &store.Quotas.Index, "Quota")
		if err != nil {
			return none, err
		}
		return view(s, quota), nil
	})
}

func putQuota(r *route.Request, in *api.QuotaSpec) (route.Empty, error) {
	if err := agreeOnName(r.PathValue("name"), &in.Name, "Quota"); err != nil {
		return route.Empty{}, err
	}
	quota, err := model.QuotaOf(in)
	if err != nil {
		return route.Empty{}, err
	}
	_, err = r.Write(&store.PutQuotas{Quotas: []model.Quota{quota}})
	return route.Empty{}, err
}

func (a *API) deleteQuota(r *route.Request) (route.Empty, error) {
	names := []string{r.PathValue("name")}
	return route.Empty{}, a.deleteShared(r, replicate.Quotas, names, &store.DeleteQuotas{Names: names})
}
