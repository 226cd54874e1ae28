package fleet

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/store"
)

// A message holds at most this many allocations, of this many job versions, which may be large.
const maxAllocs, maxVersions = 512, 4

// writeSize is how many bytes of messages end a link's turn.
const writeSize = 64 << 10

// A link sends to one node. It has a goroutine only while it
// sends, and what waits behind a slow node coalesces.
type link struct {
	node    model.ID
	conn    nodelink.Conn
	state   *store.Store
	turns   *turns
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
		l.queue(nil)
	}
}

// queue has messages sent, or if there are none, what is waiting by the link's turn.
func (l *link) queue(messages []*nodelink.Down) {
	l.running.Add(1)
	l.turns.ask(func() { go l.flush(messages) })
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// flush makes one write. It begins in a turn, and ends that before it may have to wait.
func (l *link) flush(messages []*nodelink.Down) {
	defer l.running.Done()
	runtime.Gosched() // a new goroutine runs next, so turn after turn would go ahead of all else
	if len(messages) == 0 {
		messages = l.compose(l.take())
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var err error
	for *buffer = (*buffer)[:0]; len(messages) > 0 && len(*buffer) < writeSize && err == nil; messages = messages[1:] {
		*buffer, err = nodelink.AppendFrame(*buffer, messages[0])
	}
	l.turns.end()
	if err != nil || l.conn.WriteFrames(*buffer) != nil {
		l.hangUp()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sending = len(messages) > 0 || !l.waiting.empty(); l.sending {
		l.queue(messages)
	}
}

func (l *link) take() (next outgoing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next, l.waiting = l.waiting, outgoing{}
	return next
}

func (l *link) ineligible() bool {
	node := store.Nodes.Get(l.state.Snapshot(), l.node)
	return node != nil && node.SchedulingEligibility != model.Eligible
}

func (l *link) compose(o outgoing) (messages []*nodelink.Down) {
	for _, call := range o.calls {
		messages = append(messages, &nodelink.Down{Call: call})
	}
	state, message := l.state.Snapshot(), &nodelink.Down{Stored: o.stored, Servers: o.servers, Ineligible: l.ineligible()}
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
			messages = append(messages, message)
			message, versions = &nodelink.Down{Ineligible: message.Ineligible}, 1
		}
		message.Allocs = append(message.Allocs, alloc)
	}
	return append(messages, message)
}
