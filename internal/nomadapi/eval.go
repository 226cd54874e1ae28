package nomadapi

import (
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var evalRoutes = []route.Route{
	{Get: "/v1/evaluations", Do: evalList.Serve},
	{Get: "/v1/evaluation/{eval}", Do: route.Read(readEval)},
	{Get: "/v1/evaluation/{eval}/allocations", Do: allocsAmong(evalAllocs).Serve},
}

var evalList = route.List[*model.Eval, *model.Eval]{
	From: route.ByAge(store.Evals, store.EvalsByAge, func(eval *model.Eval) model.ID { return eval.ID }),
	Keep: func(r *route.Request) func(*model.Eval) bool {
		job, status, inNamespace := r.Query.Get("job"), model.EvalStatus(r.Query.Get("status")), r.InNamespace()
		return func(eval *model.Eval) bool {
			return inNamespace(eval.Namespace) && (job == "" || eval.JobID == job) && (status == "" || eval.Status == status)
		}
	},
	View: route.AsIs[*model.Eval],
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
