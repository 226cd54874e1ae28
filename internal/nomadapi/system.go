package nomadapi

import (
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/workload/gc"
)

func (a *API) systemRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/system/gc", Allow: management, Do: route.Do(a.collectGarbage)},
		{Put: "/v1/system/reconcile/summaries", Allow: management, Do: route.Do(recountJobs)},
	}
}

// collectGarbage answers once all that nothing needs is gone, whatever its age.
func (a *API) collectGarbage(r *route.Request) (route.Empty, error) {
	err := gc.Sweep(r.Context(), a.Cluster.Store, a.Cluster, gc.Thresholds{Authoritative: a.Replicator.IsAuthority()})
	r.SetIndex(r.State().Index)
	return route.Empty{}, err
}

func recountJobs(r *route.Request) (route.Empty, error) {
	const batch = 128
	var keys []model.JobKey
	for job := range store.Jobs.All(r.State()) {
		keys = append(keys, job.Key())
	}
	for some := range slices.Chunk(keys, batch) {
		if _, err := r.Write(&store.Recount{Jobs: some}); err != nil {
			return route.Empty{}, err
		}
	}
	return route.Empty{}, nil
}
