package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/route"
)

// clientRoutes are answered by a node rather than from the servers' state.
func (a *API) clientRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/client/metadata", At: route.NamedNode, Allow: scope(acl.NodeScope, acl.Read), Do: route.Do(a.readMeta)},
		{Put: "/v1/client/metadata", At: route.NamedNode, Allow: scope(acl.NodeScope, acl.Write), Do: route.With(a.applyMeta)},
		{Get: "/v1/client/stats", At: route.NamedNode, Allow: scope(acl.NodeScope, acl.Read), Do: route.Do(a.hostStats)},
		{Get: "/v1/client/allocation/{alloc}/stats", At: route.AllocNode, Allow: a.onAlloc(acl.ReadJob), Do: route.Do(a.allocStats)},
		{Get: "/v1/client/gc", At: route.NamedNode, Allow: scope(acl.NodeScope, acl.Write), Do: route.Do(a.collectAllocs)},
		{Put: "/v1/client/gc", At: route.NamedNode, Allow: scope(acl.NodeScope, acl.Write), Do: route.Do(a.collectAllocs)},
		{Get: "/v1/client/allocation/{alloc}/gc", At: route.AllocNode, Allow: a.onAlloc(acl.GCAllocation), Do: route.Do(a.collectAlloc)},
		{Put: "/v1/client/allocation/{alloc}/gc", At: route.AllocNode, Allow: a.onAlloc(acl.GCAllocation), Do: route.Do(a.collectAlloc)},
		{Put: "/v1/client/allocation/{alloc}/restart", At: route.AllocNode, Allow: a.onAlloc(acl.AllocLifecycle), Do: route.With(a.restartAlloc)},
		{Put: "/v1/client/allocation/{alloc}/signal", At: route.AllocNode, Allow: a.onAlloc(acl.AllocLifecycle), Do: route.With(a.signalAlloc)},
	}
}

func (a *API) readMeta(*route.Request) (node.Meta, error) { return a.Node.Meta(), nil }

func (a *API) applyMeta(_ *route.Request, body *api.NodeMetaApplyRequest) (node.Meta, error) {
	return a.Node.ApplyMeta(body.Meta)
}

func (a *API) hostStats(r *route.Request) (hostStatsView, error) {
	stats, err := a.Node.Stats(r.Context())
	if err != nil {
		return hostStatsView{}, err
	}
	return newHostStatsView(stats, a.Node.Fingerprint().NodeResources.CPU.SharesOf(1)), nil
}

func (a *API) allocStats(r *route.Request) (*api.AllocResourceUsage, error) {
	alloc, err := r.ID("alloc")
	if err != nil {
		return nil, err
	}
	return a.Node.Usage(r.Context(), alloc, r.Query.Get("task"))
}

func (a *API) collectAllocs(r *route.Request) (route.Empty, error) {
	return route.Empty{}, a.Node.CollectAll(r.Context())
}

func (a *API) collectAlloc(r *route.Request) (route.Empty, error) {
	alloc, err := r.ID("alloc")
	if err == nil {
		err = a.Node.Collect(alloc)
	}
	return route.Empty{}, err
}

func (a *API) restartAlloc(r *route.Request, body *api.AllocationRestartRequest) (struct{}, error) {
	alloc, err := r.ID("alloc")
	if err == nil {
		err = a.Node.Restart(r.Context(), alloc, body.TaskName, body.AllTasks)
	}
	return struct{}{}, err
}

func (a *API) signalAlloc(r *route.Request, body *api.AllocSignalRequest) (struct{}, error) {
	alloc, err := r.ID("alloc")
	if err == nil {
		err = a.Node.Signal(r.Context(), alloc, body.Task, body.Signal)
	}
	return struct{}{}, err
}
