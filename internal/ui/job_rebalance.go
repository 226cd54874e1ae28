package ui

import (
	"fmt"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func rebalanceForms() []form { return []form{{"rebalance", rebalanceJob}} }

// moving is the progress of a rebalance.
type moving struct {
	Bar    bar
	Cancel *button
}

// moving is nil unless one is under way.
func (v *visit) moving(key model.JobKey) *moving {
	counts := map[model.MoveStatus]int64{}
	var total int64
	for move := range store.MovesByJob.Of(v.State, key) {
		counts[move.Status]++
		total++
	}
	if counts[model.MoveWaiting]+counts[model.MoveBegun] == 0 {
		return nil
	}
	return &moving{
		newBar(fmt.Sprintf("%d of %d moved", counts[model.MoveDone], total), total,
			share{good, counts[model.MoveDone]}, share{idle, counts[model.MoveDropped]}, share{busy.faint(), counts[model.MoveBegun]}),
		v.allowed(button{Label: "Cancel the rest", Call: onJob("DELETE", key, "/rebalance"), Done: "No more will be moved"}),
	}
}

type movePlan struct {
	Moves     []plannedMove
	LeftAlone []struct{ Group, Reason string }
	More      int `json:"-"`
}

type plannedMove struct{ Name, FromNodeName, ToNodeName string }

// rebalanceJob only shows the moves, unless the button that it then offers was pressed.
func rebalanceJob(s *submission) (outcome, error) {
	var plan movePlan
	if err := s.Ask(onJob("PUT", s.jobKey(), "/rebalance"), struct{ DryRun bool }{!s.Has("move")}, &plan); err != nil {
		return outcome{}, err
	}
	if s.Has("move") {
		return outcome{Toast: "Moving " + count(len(plan.Moves), "allocation")}, nil
	}
	plan.Moves, plan.More = firstOf(plan.Moves, allocsOnOverview)
	return outcome{Show: view{"moves", plan}}, nil
}
