package reconcile

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
)

const (
	// keptReschedules is the history that an unlimited policy needs for its next delay.
	keptReschedules = 5
	// followupWindow is how far apart failures may be and still share one evaluation.
	followupWindow = time.Second
)

// A wait is a failed allocation that may be replaced later.
type wait struct {
	until model.Instant
	alloc model.ID
}

// reschedule returns the replacement of a failed allocation, if its policy allows one by now.
func (r *reconciler) reschedule(group *model.TaskGroup, alloc *model.Alloc) (Place, bool) {
	policy, failedAt := group.ReschedulePolicy, alloc.EndTime
	if policy == nil {
		return Place{}, false
	}
	history := alloc.Reschedules
	if policy.Unlimited {
		history = history[max(0, len(history)-keptReschedules):]
	} else {
		history = slices.DeleteFunc(slices.Clone(history), func(past model.Reschedule) bool {
			return failedAt.Sub(model.Instant(past.RescheduleTime)) >= policy.Interval
		})
		if len(history) >= policy.Attempts {
			return Place{}, false
		}
	}
	delay := nextDelay(policy, history, failedAt)
	if due := failedAt.Add(delay); due > r.Now {
		if alloc.FollowupEval.IsZero() {
			r.waiting = append(r.waiting, wait{due, alloc.ID})
		}
		return Place{}, false
	}
	attempt := model.Reschedule{RescheduleTime: int64(r.Now), PrevAllocID: alloc.ID, PrevNodeID: alloc.NodeID, Delay: delay}
	return Place{alloc.Index, alloc, append(slices.Clip(history), attempt)}, true
}

func nextDelay(policy *model.ReschedulePolicy, history []model.Reschedule, failedAt model.Instant) time.Duration {
	if len(history) == 0 {
		return policy.Delay
	}
	last, delay := history[len(history)-1], policy.Delay
	switch policy.DelayFunction {
	case "exponential":
		delay = 2 * last.Delay
	case "fibonacci":
		if len(history) > 1 && history[len(history)-2].Delay <= last.Delay {
			delay = history[len(history)-2].Delay + last.Delay
		}
	}
	if policy.MaxDelay > 0 && delay > policy.MaxDelay {
		// One that outlived the longest delay was healthy, and starts over.
		if delay = policy.MaxDelay; failedAt.Sub(model.Instant(last.RescheduleTime)) > delay {
			delay = policy.Delay
		}
	}
	return delay
}

func followups(waiting []wait) (batches []model.Followup) {
	slices.SortStableFunc(waiting, func(a, b wait) int { return cmp.Compare(a.until, b.until) })
	var opened model.Instant
	for i, w := range waiting {
		if i == 0 || w.until.Sub(opened) > followupWindow {
			opened, batches = w.until, append(batches, model.Followup{})
		}
		batch := &batches[len(batches)-1]
		batch.At, batch.Allocs = w.until, append(batch.Allocs, w.alloc)
	}
	return batches
}
