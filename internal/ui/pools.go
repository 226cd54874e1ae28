package ui

import (
	"iter"
	"net/url"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func poolPages() []page {
	return []page{
		{Path: "/ui/pools", Allow: onlyIf(func(v *visit) bool { return v.Grant.AnyPool(acl.PoolRead) }), Show: show("pools", listPools)},
		{Path: "/ui/pools/{pool}", Allow: mayReadPool, Show: show("pool", readPool)},
	}
}

func poolForms() []form {
	return []form{{"plan-rebalance", planRebalance}, {"rebalance-pool", beginRebalance}}
}

func mayReadPool(v *visit) error { return v.Check(nomad("GET /v1/node/pool/%s", v.PathValue("pool"))) }

func poolURL(name string) string { return "/ui/pools/" + url.PathEscape(name) }

// A poolState sums up what the user may see of a pool. Only nodes that are ready have capacity.
type poolState struct {
	*model.NodePool
	SeesNodes    bool
	Nodes, Jobs  int
	Taken, Whole model.Capacity
	byTone       map[tone]int64
}

func (p poolState) URL() string { return poolURL(p.Name) }
func (p poolState) CPU() bar    { return usage(p.Taken.CPU, p.Whole.CPU) }
func (p poolState) Memory() bar { return usage(p.Taken.MemoryMB, p.Whole.MemoryMB) }

func (v *visit) poolState(pool *model.NodePool) poolState {
	p := poolState{NodePool: pool, SeesNodes: v.May(nodesCall()), byTone: map[tone]int64{}}
	listed := v.Grant.Permitted(acl.ListJobs)
	for job := range store.JobsByPool.Of(v.State, pool.Name) {
		if listed(job.Namespace) && job.ParentID == "" {
			p.Jobs++
		}
	}
	if !p.SeesNodes {
		return p
	}
	store.Allocs.Watch(v.State, nil)
	nodes, fill := store.NodesByPool.Of(v.State, pool.Name), v.withAllocs(v.State.Unwatched())
	if pool.Name == model.AllPool {
		nodes = store.Nodes.All(v.State)
	}
	for node := range nodes {
		n := fill(node)
		p.Nodes++
		if p.byTone[n.Mark.Tone]++; node.Status == model.NodeReady {
			p.Taken, p.Whole = p.Taken.Plus(n.Taken), p.Whole.Plus(node.Capacity())
		}
	}
	return p
}

func listPools(v *visit) (listing[poolState], error) {
	v.Head.Title = "Pools"
	f := v.filters("Filter pools")
	pools := slices.DeleteFunc(slices.Collect(store.Pools.All(v.State)), func(pool *model.NodePool) bool {
		return !v.Grant.Pool(pool.Name, acl.PoolRead) || !f.match(pool.Name, pool.Description)
	})
	return list(v, f, pools, v.poolState, empty{Icon: "layers", Title: "No pools", Text: "A pool is a set of nodes that jobs can ask for."}), nil
}

type poolOverview struct {
	poolState
	Tiles     []tile
	Rebalance *rebalancing // nil unless the user may know of it
}

func readPool(v *visit) (o poolOverview, _ error) {
	pool := store.Pools.Get(v.State, v.PathValue("pool"))
	if pool == nil {
		return o, model.NotFoundf("There is no pool %s.", v.PathValue("pool"))
	}
	v.Head = head{Crumbs: []link{{Label: "Pools", URL: "/ui/pools"}}, Title: pool.Name}
	o.poolState, o.Rebalance = v.poolState(pool), v.rebalancing(pool.Name)
	nodes := "/ui/clients?pool=" + escape(pool.Name)
	if pool.Name == model.AllPool {
		nodes = "/ui/clients"
	}
	if o.SeesNodes {
		o.Tiles = append([]tile{tileOf("Nodes", nodes, "ready", o.byTone)}, capacityTiles(o.Taken, o.Whole, nodes)...)
	}
	return o, nil
}

func findPools(v *visit, f *filters) iter.Seq[hit] {
	return hitsAmong(true, slices.Values(v.pools()), func(name string) (hit, bool) { return hit{"layers", name, "pool", poolURL(name)}, f.match(name) })
}
