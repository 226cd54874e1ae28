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

// A wait is an allocation that has to be looked at again later.
type wait struct {
	until model.Instant
	alloc model.ID
}

// due reports whether a time has come, and otherwise sees to it that an evaluation follows then.
func (r *reconciler) due(at model.Instant, alloc *model.Alloc) bool {
	if at > r.Now && !r.Pending[alloc.FollowupEval] {
		r.waiting = append(r.waiting, wait{at, alloc.ID})
	}
	return at <= r.Now
}

// reschedule returns the history of a failed allocation's replacement, or nil if its policy allows none by now.
func (r *reconciler) reschedule(policy *model.ReschedulePolicy, alloc *model.Alloc) []model.Reschedule {
	if policy == nil {
		policy = new(model.ReschedulePolicy)
	}
	history, failedAt := slices.Clone(alloc.Reschedules), cmp.Or(alloc.EndTime, alloc.HealthTime)
	if policy.Unlimited {
		history = history[max(0, len(history)-keptReschedules):]
	} else {
		history = slices.DeleteFunc(history, func(past model.Reschedule) bool {
			return failedAt.Sub(model.Instant(past.RescheduleTime)) >= policy.Interval
		})
	}
	delay := nextDelay(policy, history, failedAt)
	allowed := policy.Unlimited || len(history) < policy.Attempts
	if !alloc.Transition.Has(model.ForceReschedule) && (!allowed || !r.due(failedAt.Add(delay), alloc)) {
		return nil
	}
	return append(history, model.Reschedule{RescheduleTime: int64(r.Now), PrevAllocID: alloc.ID, PrevNodeID: alloc.NodeID, Delay: delay})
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
