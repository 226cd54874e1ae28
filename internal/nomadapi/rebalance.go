package nomadapi

import (
	"fmt"
	"iter"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/store"
)

var rebalanceRoutes = []route.Route{
	{Get: "/v1/job/{job}/rebalance", Allow: inNamespace(acl.ReadJob), Do: route.Read(oneJob.read)},
	{Put: "/v1/job/{job}/rebalance", Allow: both(inNamespace(acl.ReadJob), inNamespace(acl.AllocLifecycle)), Do: route.With(oneJob.rebalance)},
	{Delete: "/v1/job/{job}/rebalance", Allow: both(inNamespace(acl.ReadJob), inNamespace(acl.AllocLifecycle)), Do: route.Do(oneJob.cancel)},
	{Get: "/v1/node/pool/{pool}/rebalance", Allow: both(onPools(acl.PoolRead), listing(acl.ReadJob)), Do: route.Read(wholePool.read)},
	{Put: "/v1/node/pool/{pool}/rebalance", Allow: both(onPools(acl.PoolRead), listing(acl.AllocLifecycle)), Do: route.With(wholePool.rebalance)},
	{Delete: "/v1/node/pool/{pool}/rebalance", Allow: both(onPools(acl.PoolRead), listing(acl.AllocLifecycle)), Do: route.Do(wholePool.cancel)},
}

// perEntry is how many moves or jobs go into one entry of the log.
const perEntry = 1000

// A jobSelector returns the jobs that a request's path and namespace name, and their pool.
type jobSelector func(*route.Request, *store.Snapshot) (pool string, jobs []*model.Job, err error)

var oneJob jobSelector = func(r *route.Request, s *store.Snapshot) (string, []*model.Job, error) {
	job := store.Jobs.Get(s, jobKey(r))
	if job == nil {
		return "", nil, errNoJob
	}
	return job.NodePool, []*model.Job{job}, nil
}

var wholePool jobSelector = func(r *route.Request, s *store.Snapshot) (string, []*model.Job, error) {
	pool, err := readPool(r, s)
	if err != nil {
		return "", nil, err
	}
	asked := r.InNamespace()
	return pool.Name, slices.DeleteFunc(store.JobsByPool.List(s, pool.Name), func(job *model.Job) bool { return !asked(job.Namespace) }), nil
}

// changeable keeps the jobs whose allocations the caller may see and replace.
func changeable(r *route.Request, jobs []*model.Job) []*model.Job {
	sees, replaces := permitted(r, acl.ReadJob), permitted(r, acl.AllocLifecycle)
	return slices.DeleteFunc(jobs, func(job *model.Job) bool { return !sees(job.Namespace) || !replaces(job.Namespace) })
}

type moveView struct {
	*model.Move
	Name, FromNodeName, ToNodeName string
}

func newMoveView(s *store.Snapshot, move *model.Move) moveView {
	name := func(id model.ID) string {
		if node := store.Nodes.Get(s.Unwatched(), id); node != nil {
			return node.Name
		}
		return id.Short()
	}
	return moveView{move, fmt.Sprintf("%s.%s[%d]", move.JobID, move.Group, move.Index), name(move.FromNodeID), name(move.ToNodeID)}
}

type rebalanceRequest struct{ DryRun bool }

type rebalanceReply struct {
	ID        model.ID // unset if nothing was begun
	Moves     []moveView
	Measures  []model.Measure
	LeftAlone []scheduler.LeftAlone
	// Denied says that the pool has jobs which the token may not change.
	Denied bool
	Index  uint64
}

func (choose jobSelector) rebalance(r *route.Request, body *rebalanceRequest) (reply rebalanceReply, err error) {
	state := r.State()
	pool, jobs, err := choose(r, state)
	if err != nil {
		return reply, err
	}
	asked := len(jobs)
	jobs = changeable(r, jobs)
	for _, job := range jobs {
		if err := store.CheckNoMoves(state, job.Key()); err != nil {
			return reply, err
		}
	}
	plan := scheduler.Rebalance(state, pool, jobs)
	reply = rebalanceReply{
		Moves: []moveView{}, Measures: plan.Measures, LeftAlone: append([]scheduler.LeftAlone{}, plan.LeftAlone...),
		Denied: len(jobs) < asked, Index: state.Index,
	}
	if !body.DryRun && len(plan.Moves) > 0 {
		reply.ID = model.NewID()
	}
	for i := range plan.Moves {
		plan.Moves[i].Rebalance = reply.ID
		reply.Moves = append(reply.Moves, newMoveView(state, &plan.Moves[i]))
	}
	if r.SetIndex(reply.Index); body.DryRun {
		return reply, nil
	}
	// No move needs a later one, so what is recorded before a failure is sound by itself.
	for moves := range slices.Chunk(plan.Moves, perEntry) {
		if reply.Index, err = r.Write(&store.AddMoves{Moves: moves}); err != nil {
			return reply, err
		}
	}
	return reply, nil
}

type rebalanceProgress struct {
	Counts map[model.MoveStatus]int
	Moves  []moveView
}

// read lists the moves of the jobs' latest rebalances, or of the one in `id`. With `since` it lists
// only those that have changed after that index, and still counts all.
func (choose jobSelector) read(r *route.Request, s *store.Snapshot) (progress rebalanceProgress, err error) {
	since, err := r.Uint("since")
	var only model.ID
	if err == nil && r.Query.Has("id") {
		only, err = model.ParseID(r.Query.Get("id"))
	}
	if err != nil {
		return progress, err
	}
	_, jobs, err := choose(r, s.Unwatched())
	chosen, sees := map[model.JobKey]bool{}, permitted(r, acl.ReadJob)
	for _, job := range jobs {
		chosen[job.Key()] = sees(job.Namespace)
	}
	progress = rebalanceProgress{map[model.MoveStatus]int{}, []moveView{}}
	var moves iter.Seq[*model.Move]
	if len(jobs) == 1 { // so that no other job's moves wake it
		moves = store.MovesByJob.Of(s, jobs[0].Key())
	} else {
		moves = store.Moves.All(s)
	}
	for move := range moves {
		if chosen[move.JobKey] && (only.IsZero() || move.Rebalance == only) {
			if progress.Counts[move.Status]++; move.ModifyIndex > since {
				progress.Moves = append(progress.Moves, newMoveView(s, move))
			}
		}
	}
	return progress, err
}

func (choose jobSelector) cancel(r *route.Request) (route.Empty, error) {
	state := r.State()
	_, jobs, err := choose(r, state)
	var keys []model.JobKey
	for _, job := range changeable(r, jobs) {
		if store.CheckNoMoves(state, job.Key()) != nil {
			keys = append(keys, job.Key())
		}
	}
	for some := range slices.Chunk(keys, perEntry) {
		if _, err := r.Write(&store.CancelMoves{Jobs: some}); err != nil {
			return route.Empty{}, err
		}
	}
	return route.Empty{}, err
}
