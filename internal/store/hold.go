package store

import (
	"fmt"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// keepers holds the blocked evaluations of the gangs for which room is kept, at most one for each node pool.
var keepers = table.Where(Evals, func(e *model.Eval) (model.JobKey, bool) {
	return e.JobKey, e.Hold != nil && e.Hold.Keeps && e.Status == model.EvalBlocked
}, model.JobKey.Compare)

// Holds returns what a job waits for, other than a node with room.
func Holds(r table.Reader, job *model.Job) []model.Hold { return NewStandings(r).Holds(job) }

// Holds is the function of that name, for one of many jobs.
func (s *Standings) Holds(job *model.Job) (holds []model.Hold) {
	switch gate := Gates.Get(s.state, job.Key()); {
	case !gate.Shut():
	case gate.Stage == model.InLine:
		holds = append(holds, placeInLine(s.state, gate))
	default:
		holds = s.Unmet(&job.JobSpec)
	}
	for eval := range OpenEvals.Of(s.state, job.Key()) {
		switch {
		case eval.Status != model.EvalBlocked || eval.JobModifyIndex != job.JobModifyIndex:
		case eval.Hold != nil:
			return append(holds, *eval.Hold)
		case lacksRoom(eval) && job.Type != model.System:
			return append(holds, gangAhead(s.state, job, eval)...)
		}
	}
	return holds
}

func lacksRoom(blocked *model.Eval) bool {
	for _, why := range blocked.FailedTGAllocs {
		if why.NodesExhausted > 0 {
			return true
		}
	}
	return false
}

// gangAhead returns a hold if a job that waits for room has to leave some of what comes free to a gang.
func gangAhead(r table.Reader, job *model.Job, blocked *model.Eval) []model.Hold {
	for eval := range keepers.All(r) {
		gang := Jobs.Get(r, eval.JobKey)
		if gang == nil || gang.NodePool != job.NodePool && gang.NodePool != model.AllPool && job.NodePool != model.AllPool ||
			eval.Priority < blocked.Priority || eval.Priority == blocked.Priority && gang.JobModifyIndex >= blocked.CreateIndex {
			continue
		}
		hold := model.Hold{Kind: model.HeldForGang, Reason: "is behind a gang of another namespace, for which room is kept"}
		if gang.Namespace == job.Namespace {
			hold.Job, hold.Reason = gang.ID, fmt.Sprintf("is behind the gang %q, for which room is kept", gang.ID)
		}
		return []model.Hold{hold}
	}
	return nil
}
