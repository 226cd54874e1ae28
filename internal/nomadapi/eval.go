package nomadapi

import (
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var evalRoutes = []route.Route{
	{Get: "/v1/evaluations", Allow: listing(acl.ReadJob), Do: evalList.Serve},
	{Delete: "/v1/evaluations", Allow: management, Do: route.With(deleteEvals)},
	{Get: "/v1/evaluations/count", Allow: listing(acl.ReadJob), Do: route.Read(countEvals)},
	{Get: "/v1/evaluation/{eval}", Allow: onRow(evalNamespace, acl.ReadJob), Do: route.Read(readEval)},
	{Get: "/v1/evaluation/{eval}/allocations", Allow: onRow(evalNamespace, acl.ReadJob), Do: allocsAmong(evalAllocs).Serve},
}

var evalList = route.List[*model.Eval, *model.Eval]{
	From: route.ByAge(store.Evals, store.EvalsByAge, func(eval *model.Eval) model.ID { return eval.ID }),
	Keep: func(r *route.Request) func(*model.Eval) bool {
		job, status, inNamespace := r.Query.Get("job"), model.EvalStatus(r.Query.Get("status")), visible(r, acl.ReadJob)
		return func(eval *model.Eval) bool {
			return inNamespace(eval.Namespace) && (job == "" || eval.JobID == job) && (status == "" || eval.Status == status)
		}
	},
	View: route.AsIs[*model.Eval],
}

type countReply struct {
	Count int
	Index uint64
	queryMeta
}

func countEvals(r *route.Request, s *store.Snapshot) (countReply, error) {
	rows, err := evalList.From(r, s)
	if err != nil {
		return countReply{}, err
	}
	keep := evalList.Keep(r)
	kept := slices.DeleteFunc(slices.Collect(rows.Seq), func(eval *model.Eval) bool { return !keep(eval) })
	evals, err := route.Matching(slices.Values(kept), r.Query.Get("filter"))
	return countReply{Count: len(evals), Index: s.Index, queryMeta: queryMeta{KnownLeader: true}}, err
}

// maxEvalIDs is how many evaluations one command deletes.
const maxEvalIDs = 8192

type deleteEvalsRequest struct {
	EvalIDs []model.ID
	Filter  string
}

func deleteEvals(r *route.Request, body *deleteEvalsRequest) (reply countReply, err error) {
	ids, byID := body.EvalIDs, body.Filter == ""
	switch {
	case byID && len(ids) == 0:
		return reply, model.Invalidf("evals must be deleted by either ID or filter")
	case !byID && len(ids) > 0:
		return reply, model.Invalidf("evals cannot be deleted by both ID and filter")
	case len(ids) > maxEvalIDs:
		return reply, model.Invalidf("request includes %d evaluation IDs, must be %d or fewer", len(ids), maxEvalIDs)
	case !byID:
		evals, err := route.Matching(store.EvalsByJob.All(r.State()), body.Filter)
		if err != nil {
			return reply, err
		}
		inNamespace := r.InNamespace()
		for _, eval := range evals {
			if inNamespace(eval.Namespace) {
				ids = append(ids, eval.ID)
			}
		}
	}
	for more := true; more && err == nil; more = len(ids) > 0 { // even for none, which is refused unless paused
		n := min(len(ids), maxEvalIDs)
		command := store.DeleteEvals{IDs: ids[:n], All: byID}
		reply.Index, err = r.Write(&command)
		reply.Count, ids = reply.Count+command.Deleted, ids[n:]
	}
	return reply, err
}

type evalView struct {
	*model.Eval
	RelatedEvals []*model.Eval `json:",omitempty"`
}

func readEval(r *route.Request, s *store.Snapshot) (evalView, error) {
	eval, err := find(r, s, store.Evals, "eval")
	if err != nil || !r.Flag("related") {
		return evalView{Eval: eval}, err
	}
	chain, seen := []*model.Eval{eval}, map[model.ID]bool{eval.ID: true}
	for i := 0; i < len(chain); i++ {
		for _, id := range []model.ID{chain[i].PreviousEval, chain[i].BlockedEval} {
			if related := store.Evals.Get(s.Unwatched(), id); related != nil && !seen[id] {
				chain, seen[id] = append(chain, related), true
			}
		}
	}
	return evalView{eval, chain[1:]}, nil
}

func evalAllocs(r *route.Request, s *store.Snapshot) ([]*model.Alloc, error) {
	id, err := r.ID("eval")
	eval := store.Evals.Get(s.Unwatched(), id)
	if eval == nil {
		store.Allocs.Watch(s, nil)
		return nil, err
	}
	return slices.DeleteFunc(store.AllocsByJob.List(s, eval.JobKey), func(alloc *model.Alloc) bool { return alloc.EvalID != eval.ID }), nil
}
