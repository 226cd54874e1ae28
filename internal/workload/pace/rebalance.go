package pace

import (
	"fmt"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A line is the moves of one rebalance, as far as a step has gone through them.
type line struct {
	rebalance model.ID
	vacating  map[model.ID]bool   // nodes that an earlier move has yet to leave
	unsettled map[model.Seat]bool // seats that an earlier move has yet to fill
	waiting   map[model.Seat]bool // groups, as their first seat, in which an earlier move waits
}

// moves returns the command that is due for the rebalances, or nil.
func (p *pacer) moves() *store.AdvanceMoves {
	var steps []store.MoveStep
	var l line
	for move := range store.OpenMoves.All(p.state) {
		if move.Rebalance != l.rebalance {
			l = line{move.Rebalance, map[model.ID]bool{}, map[model.Seat]bool{}, map[model.Seat]bool{}}
		}
		var step store.MoveStep
		if move.Status == model.MoveBegun {
			step = p.follow(move)
		} else {
			step = p.begin(&l, move)
		}
		if step.Move = move.MoveKey; step.Status != "" {
			steps = append(steps, step)
		}
		if len(steps) == maxSteps {
			break
		}
		l.vacating[move.FromNodeID], l.unsettled[move.Seat()] = true, true
	}
	if steps == nil {
		return nil
	}
	return &store.AdvanceMoves{Steps: steps}
}

const gone = "the allocation has left its node meanwhile"

func drop(why string) store.MoveStep { return store.MoveStep{Status: model.MoveDropped, Why: why} }

// begin returns the step for a move that waits, which is empty while it has to.
func (p *pacer) begin(l *line, move *model.Move) store.MoveStep {
	group := model.Seat{JobKey: move.JobKey, Group: move.Group}
	if !l.waiting[group] && !l.vacating[move.ToNodeID] && !l.unsettled[move.Seat()] {
		switch alloc := p.group(move.JobKey, move.Group).staying[move.Index]; {
		case alloc == nil || alloc.NodeID != move.FromNodeID || alloc.Status == model.AllocUnknown:
			return drop(gone)
		case settled(alloc) && p.spares(alloc):
			return store.MoveStep{Status: model.MoveBegun, Alloc: alloc.ID}
		}
	}
	l.waiting[group] = true
	return store.MoveStep{}
}

// follow returns the step for a move that has begun, which is empty until it ends.
func (p *pacer) follow(move *model.Move) store.MoveStep {
	old := store.Allocs.Get(p.state, move.AllocID)
	switch {
	case old == nil || old.Next.IsZero() && !old.Leaving():
		return drop(gone)
	case old.Next.IsZero():
		return store.MoveStep{}
	}
	switch next := store.Allocs.Get(p.state, old.Next); {
	case next == nil || next.NodeID != move.ToNodeID:
		return drop(gone)
	case next.Health == model.Healthy && !old.Live():
		return store.MoveStep{Status: model.MoveDone}
	case next.Health == model.Unhealthy || !next.Live() || next.Status == model.AllocUnknown:
		step := drop(fmt.Sprintf("its replacement %s did not become healthy", next.ID.Short()))
		step.Halts = true
		return step
	}
	return store.MoveStep{}
}
