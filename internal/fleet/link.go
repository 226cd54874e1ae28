package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/store"
)

// A message holds at most this many allocations, of this many job versions, which may be large.
const maxAllocs, maxVersions = 512, 4

// A link sends to one node. It has a goroutine only while there is something to
// send, and what waits behind a slow node coalesces.
type link struct {
	node    model.ID
	conn    nodelink.Conn
	state   *store.Store
	open    context.Context // ends with the link
	hangUp  func()
	running sync.WaitGroup

	mu      sync.Mutex
	waiting outgoing
	sending bool
}

type outgoing struct {
	allocs       map[model.ID]struct{}
	calls        []model.ID
	servers      []string
	beat, stored bool
}

func (o *outgoing) add(ids ...model.ID) {
	for _, id := range ids {
		if o.allocs == nil {
			o.allocs = map[model.ID]struct{}{}
		}
		o.allocs[id] = struct{}{}
	}
}

func (o *outgoing) empty() bool { return len(o.allocs)+len(o.calls) == 0 && !o.beat && !o.stored }

func (l *link) post(add func(*outgoing)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if add(&l.waiting); !l.sending && !l.waiting.empty() {
		l.sending = true
		l.running.Go(l.flush)
	}
}

func (l *link) flush() {
	for {
		l.mu.Lock()
		next := l.waiting
		l.waiting, l.sending = outgoing{}, !next.empty()
		l.mu.Unlock()
		if next.empty() {
			return
		}
		if l.send(next) != nil {
			l.hangUp()
			return
		}
	}
}

func (l *link) ineligible() bool {
	node := store.Nodes.Get(l.state.Snapshot(), l.node)
	return node != nil && node.SchedulingEligibility != model.Eligible
}

func (l *link) send(o outgoing) error {
	for _, call := range o.calls {
		if err := l.conn.Send(&nodelink.Down{Call: call}); err != nil {
			return err
		}
	}
	state, message := l.state.Snapshot(), nodelink.Down{Stored: o.stored, Servers: o.servers, Ineligible: l.ineligible()}
	var allocs []*model.Alloc
	for id := range o.allocs {
		if alloc := store.Allocs.Get(state, id); alloc != nil && alloc.NodeID == l.node {
			allocs = append(allocs, alloc)
		} else {
			message.Removed = append(message.Removed, id)
		}
	}
	// The node has to know what is stopping before it starts anything in its room.
	slices.SortFunc(allocs, func(a, b *model.Alloc) int {
		return cmp.Or(cmp.Compare(b.Desired, a.Desired), cmp.Compare(a.Job.JobModifyIndex, b.Job.JobModifyIndex), cmp.Compare(a.Index, b.Index))
	})
	versions := 0
	for i, alloc := range allocs {
		if i == 0 || alloc.Job != allocs[i-1].Job {
			versions++
		}
		if len(message.Allocs) == maxAllocs || versions > maxVersions {
			if err := l.conn.Send(&message); err != nil {
				return err
			}
			message, versions = nodelink.Down{Ineligible: message.Ineligible}, 1
		}
		message.Allocs = append(message.Allocs, alloc)
	}
	return l.conn.Send(&message)
}
