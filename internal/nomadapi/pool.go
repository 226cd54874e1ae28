package nomadapi

import (
	"cmp"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var poolRoutes = []route.Route{
	{Get: "/v1/node/pools", Do: poolList.Serve},
	{Put: "/v1/node/pools", Do: route.With(putPool)},
	{Get: "/v1/node/pool/{pool}", Do: route.Read(readPool)},
	{Put: "/v1/node/pool/{pool}", Do: route.With(putPool)},
}

var poolList = route.List[*model.NodePool, *model.NodePool]{
	From: route.ByName(store.Pools, func(pool *model.NodePool) string { return pool.Name }),
	View: route.AsIs[*model.NodePool],
}

func readPool(r *route.Request, s *store.Snapshot) (*model.NodePool, error) {
	pool := store.Pools.Get(s, r.PathValue("pool"))
	if pool == nil {
		return nil, model.NotFoundf("node pool not found")
	}
	return pool, nil
}

func putPool(r *route.Request, in *api.NodePool) (route.Empty, error) {
	pool := &model.NodePool{Name: in.Name, Description: in.Description, Meta: in.Meta, NodeIdentityTTL: in.NodeIdentityTTL}
	if c := in.SchedulerConfiguration; c != nil {
		pool.SchedulerConfiguration = &model.PoolSchedulerConfig{SchedulerAlgorithm: model.Algorithm(c.SchedulerAlgorithm), MemoryOversubscriptionEnabled: c.MemoryOversubscriptionEnabled}
	}
	named := r.PathValue("pool")
	if pool.Name = cmp.Or(pool.Name, named); named != "" && named != pool.Name {
		return route.Empty{}, model.Invalidf("Node pool name does not match request path")
	}
	_, err := r.Write(&store.PutPool{Pool: *pool})
	return route.Empty{}, err
}
