package reconcile

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/model"
)

// absent judges a live allocation that the servers have lost sight of.
func (g *group) absent(alloc *model.Alloc) standing {
	if !alloc.Outlasts() || g.Fleet.Node(alloc.NodeID) == nil {
		g.lose(alloc)
		return left
	}
	policy, since := alloc.TaskGroup().Disconnect, g.Now
	if alloc.Status == model.AllocUnknown {
		since = alloc.UnknownSince
	} else {
		g.Disconnect = append(g.Disconnect, alloc)
	}
	if policy.LostAfter > 0 && g.due(since.Add(policy.LostAfter), alloc) {
		g.lose(alloc)
		return left
	}
	// A node that is back has yet to report it, and may say that it never stopped or has finished.
	if alloc.Next.IsZero() && (!policy.Replace || !g.unreachable(alloc)) {
		return holding
	}
	return left
}

// returned reports whether an allocation was out of reach and its node has since reported it.
func returned(alloc *model.Alloc) bool {
	return alloc.UnknownSince != 0 && alloc.Status != model.AllocUnknown
}

// keepsOriginal chooses between an allocation that has returned and its replacement.
func keepsOriginal(original, replacement *model.Alloc) bool {
	var strategy string
	if policy := original.TaskGroup().Disconnect; policy != nil {
		strategy = policy.Reconcile
	}
	switch {
	case strategy == "keep_replacement":
		return false
	case strategy == "keep_original", replacement.Status != model.AllocRunning:
		return true
	case strategy == "longest_running":
		return lastStart(original) <= lastStart(replacement)
	}
	return original.Score.Total >= replacement.Score.Total
}

func lastStart(alloc *model.Alloc) (last model.Instant) {
	for _, task := range alloc.Tasks {
		last = max(last, task.StartedAt, task.LastRestart)
	}
	return last
}

// vacated reports whether an allocation that left its seat is sure to have stopped,
// for a group that must never run twice at once.
func (g *group) vacated(last *model.Alloc) bool {
	spec := last.TaskGroup()
	if spec.Disconnect == nil || spec.Disconnect.StopOnClientAfter == nil || last.Status != model.AllocLost && !g.unreachable(last) {
		return true
	}
	var killing time.Duration
	for _, task := range spec.Tasks {
		killing = max(killing, task.KillTimeout)
	}
	return g.due(cmp.Or(last.EndTime, g.Now).Add(*spec.Disconnect.StopOnClientAfter+killing), last)
}
