package ui

import (
	"fmt"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const movesShown = 20

func rebalanceCall(method, pool string) call {
	return nomad(method+" /v1/node/pool/%s/rebalance?namespace=*", pool)
}

// A rebalancing is how the latest moves in a pool stand, and what the user can do about them.
type rebalancing struct {
	Pool    string
	MayPlan bool
	Cancel  *button
	Bar     bar
	Moves   []moveRow
	More    int
}

// A moveRow has the shape of a move in the API.
type moveRow struct {
	model.Move
	Name, FromNodeName, ToNodeName string
}

func (m moveRow) Mark() mark {
	return mark{map[model.MoveStatus]tone{model.MoveWaiting: idle, model.MoveBegun: busy, model.MoveDone: good, model.MoveDropped: warn}[m.Status], string(m.Status)}
}

func (v *visit) rebalancing(pool string) *rebalancing {
	if !v.May(rebalanceCall("GET", pool)) {
		return nil
	}
	var moves []moveRow
	readable, s, counts := v.Grant.Permitted(acl.ReadJob), v.State.Unwatched(), map[model.MoveStatus]int64{}
	for move := range store.Moves.All(v.State) {
		if job := store.Jobs.Get(s, move.JobKey); job != nil && job.NodePool == pool && readable(job.Namespace) {
			moves = append(moves, moveRow{Move: *move})
			counts[move.Status]++
		}
	}
	sortByUrgency(moves, moveRow.Mark)
	r := &rebalancing{Pool: pool, Bar: newBar(fmt.Sprintf("%d of %s done", counts[model.MoveDone], count(len(moves), "move")), int64(len(moves)),
		share{good, counts[model.MoveDone]}, share{busy, counts[model.MoveBegun]}, share{warn, counts[model.MoveDropped]})}
	r.Moves, r.More = firstOf(moves, movesShown)
	for i := range r.Moves {
		m := &r.Moves[i]
		m.Name, m.FromNodeName, m.ToNodeName = fmt.Sprintf("%s.%s[%d]", m.JobID, m.Group, m.Index), nodeName(s, m.FromNodeID), nodeName(s, m.ToNodeID)
	}
	if counts[model.MoveWaiting]+counts[model.MoveBegun] == 0 {
		r.MayPlan = v.May(rebalanceCall("PUT", pool))
		return r
	}
	r.Cancel = v.allowed(button{
		Label: "Cancel the rebalance", Icon: "x", Call: rebalanceCall("DELETE", pool), Done: "Canceled the rebalance",
		Confirm: "This drops the moves that have yet to end. What has moved stays moved.",
	})
	return r
}

type rebalancePlan struct {
	Moves     []moveRow
	Measures  []model.Measure
	LeftAlone []struct {
		JobID, Group, Reason string
		Allocs               int
	}
	Denied              bool
	More, MoreLeftAlone int `json:"-"`
}

func (s *submission) rebalance(dryRun bool) (plan rebalancePlan, err error) {
	err = s.Ask(rebalanceCall("PUT", s.Get("pool")), struct{ DryRun bool }{dryRun}, &plan)
	return plan, err
}

func planRebalance(s *submission) (outcome, error) {
	plan, err := s.rebalance(true)
	plan.Moves, plan.More = firstOf(plan.Moves, movesShown)
	plan.LeftAlone, plan.MoreLeftAlone = firstOf(plan.LeftAlone, movesShown)
	return outcome{Show: view{"rebalance-plan", plan}}, err
}

func beginRebalance(s *submission) (outcome, error) {
	plan, err := s.rebalance(false)
	return outcome{Toast: "Began " + count(len(plan.Moves), "move")}, err
}
