package nomadapi

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) poolRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/node/pools", Allow: filtered, Do: poolList.Serve},
		{Put: "/v1/node/pools", At: route.AuthoritativeRegion, Allow: onPools(acl.PoolWrite), Do: route.With(putPools)},
		{Delete: "/v1/node/pools", At: route.AuthoritativeRegion, Allow: onPools(acl.PoolDelete), Do: route.Do(a.deletePools)},
		{Get: "/v1/node/pool/{pool}", Allow: onPools(acl.PoolRead), Do: viewed(newPoolView, route.Read(readPool))},
		{Put: "/v1/node/pool/{pool}", At: route.AuthoritativeRegion, Allow: onPools(acl.PoolWrite), Do: route.With(putPools)},
		{Delete: "/v1/node/pool/{pool}", At: route.AuthoritativeRegion, Allow: onPools(acl.PoolDelete), Do: route.Do(a.deletePools)},
		{Get: "/v1/node/pool/{pool}/jobs", Allow: both(onPools(acl.PoolRead), listing(acl.ListJobs)), Do: poolJobs},
		{Get: "/v1/node/pool/{pool}/nodes", Allow: both(onPools(acl.PoolRead), scope(acl.NodeScope, acl.Read)), Do: poolNodes},
	}
}

// onPools asks for a capability for each pool in the path or the query. The handler checks those in a body.
func onPools(capability acl.Capability) route.Gate {
	return when(func(r *route.Request, g *acl.Grant) bool {
		return g.AnyPool(capability) && !slices.ContainsFunc(namedPools(r), func(name string) bool { return !g.Pool(name, capability) })
	})
}

func namedPools(r *route.Request) []string {
	if named := r.PathValue("pool"); named != "" {
		return []string{named}
	}
	return r.Query["name"]
}

// maxPools is how many one request may write or delete.
const maxPools = 1000

type poolView struct {
	*model.NodePool
	Hash []byte
}

func newPoolView(pool *model.NodePool) poolView { return poolView{pool, hashOf(*pool)} }

var poolList = route.List[*model.NodePool, poolView]{
	From: route.ByName(store.Pools, func(pool *model.NodePool) string { return pool.Name }),
	Keep: func(r *route.Request) func(*model.NodePool) bool {
		names := r.Query["name"]
		return func(pool *model.NodePool) bool {
			return (names == nil || slices.Contains(names, pool.Name)) && grant(r).Pool(pool.Name, acl.PoolRead)
		}
	},
	View: always(newPoolView),
}

func readPool(r *route.Request, s *store.Snapshot) (*model.NodePool, error) {
	pool := store.Pools.Get(s, r.PathValue("pool"))
	if pool == nil {
		return nil, model.NotFoundf("node pool not found")
	}
	return pool, nil
}

// poolJobs is the list of jobs, narrowed to a pool in what it shows and in what wakes it.
func poolJobs(r *route.Request) (any, error) {
	list, pool, inNamespace, keep := jobList, r.PathValue("pool"), r.InNamespace(), jobList.Keep(r)
	list.From = func(r *route.Request, s *store.Snapshot) (route.Rows[*model.Job], error) {
		for job := range store.JobsByPool.Of(s, pool) {
			if inNamespace(job.Namespace) {
				store.Summaries.Get(s, job.Key())
			}
		}
		return jobList.From(r, s.Unwatched())
	}
	list.Keep = func(*route.Request) func(*model.Job) bool {
		return func(job *model.Job) bool { return job.NodePool == pool && keep(job) }
	}
	return list.Serve(r)
}

// poolNodes does the same for the list of nodes.
func poolNodes(r *route.Request) (any, error) {
	list, pool := nodeList, r.PathValue("pool")
	if pool != model.AllPool {
		list.From = func(r *route.Request, s *store.Snapshot) (route.Rows[*model.Node], error) {
			store.NodesByPool.Of(s, pool)
			return nodeList.From(r, s.Unwatched())
		}
		list.Keep = func(*route.Request) func(*model.Node) bool {
			return func(node *model.Node) bool { return node.NodePool == pool }
		}
	}
	return list.Serve(r)
}

// poolsBody is one pool, or an array of them.
type poolsBody []api.NodePool

func (b *poolsBody) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '[' {
		return json.UnmarshalDecode(in, (*[]api.NodePool)(b))
	}
	*b = make(poolsBody, 1)
	return json.UnmarshalDecode(in, &(*b)[0])
}

func putPools(r *route.Request, body *poolsBody) (route.Empty, error) {
	if err := checkPoolCount(len(*body)); err != nil {
		return route.Empty{}, err
	}
	var put store.PutPools
	for _, in := range *body {
		pool := model.NodePool{Name: in.Name, Description: in.Description, Meta: in.Meta, NodeIdentityTTL: in.NodeIdentityTTL}
		if c := in.SchedulerConfiguration; c != nil {
			pool.SchedulerConfiguration = &model.PoolSchedulerConfig{
				SchedulerAlgorithm: model.Algorithm(c.SchedulerAlgorithm), MemoryOversubscriptionEnabled: c.MemoryOversubscriptionEnabled,
			}
		}
		if err := agreeOnName(r.PathValue("pool"), &pool.Name, "Node pool"); err != nil {
			return route.Empty{}, err
		}
		if !grant(r).Pool(pool.Name, acl.PoolWrite) {
			return route.Empty{}, errDenied
		}
		if err := pool.Validate(); err != nil { // so that the log takes nothing oversized
			return route.Empty{}, err
		}
		put.Pools = append(put.Pools, pool)
	}
	_, err := r.Write(&put)
	return route.Empty{}, err
}

func (a *API) deletePools(r *route.Request) (route.Empty, error) {
	names := namedPools(r)
	if err := checkPoolCount(len(names)); err != nil {
		return route.Empty{}, err
	}
	return route.Empty{}, a.deleteShared(r, replicate.Pools, names, &store.DeletePools{Names: names})
}

func checkPoolCount(count int) error {
	if count == 0 || count > maxPools {
		return model.Invalidf("must specify 1 to %d node pools, not %d", maxPools, count)
	}
	return nil
}
