package scheduler

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
)

// A want is what a group waits for: room on a node, or if exhausted is set, in its quota.
type want struct {
	node    place.Want
	lacking int // of a gang: how many of its allocations found no node

	exhausted []string
	usage     model.Usage
	yields    bool
}

// gain is how many of a waiting job's allocations may have a place, now that a node has gained room.
func (s *Scheduler) gain(t *ticket, node model.ID) (n int) {
	for i := range t.wants {
		switch w := &t.wants[i]; {
		case w.exhausted == nil:
			n += s.ledger.Room(node, w.node)
		case s.budget(t.job.Namespace, t.rank()).against(w.yields).Allows(w.usage):
			n++
		}
	}
	return n
}
