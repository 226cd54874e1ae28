package scheduler

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler/place"
)

// A queue says which job to evaluate next: by priority and then arrival, among those
// that have an evaluation due and those that wait for room where some has appeared.
// Small jobs take turns with the large ones of their priority, so that a flood of those does not hold them up.
type queue struct {
	jobs    map[model.JobKey]*ticket
	size    func(model.JobKey) int
	ready   *btree.BTreeG[*ticket]
	small   *btree.BTreeG[*ticket] // those of ready that are
	passed  bool                   // the last job went out of order
	blocked *btree.BTreeG[*ticket]
	delayed *btree.BTreeG[*model.Eval]

	// rooms lists the nodes that have gained room, and swept is the last blocked job
	// that has been compared with all of them.
	rooms []room
	swept *ticket
	clock uint64 // counts the rooms there have been
}

// The most allocations of a small job, and the fewest of a large one.
const smallJob, largeJob = 10, 100

type room struct {
	node model.ID
	at   uint64
}

// A ticket is a job's place in the queue. All its evaluations share it.
type ticket struct {
	job      model.JobKey
	priority int
	arrival  uint64
	due      bool // it is in ready, or will be once its plan has landed
	inFlight bool
	wants    []want
	lacking  int    // how many must have gained a place before it is worth a try; a gang may need several
	tried    uint64 // the clock when it last looked for room
}

func (t *ticket) rank() place.Rank { return place.Rank{Priority: t.priority, Arrival: t.arrival} }

func before(a, b *ticket) bool {
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.arrival < b.arrival || a.arrival == b.arrival && a.job.Compare(b.job) < 0
}

func newQueue(size func(model.JobKey) int) *queue {
	unlocked := btree.Options{NoLocks: true}
	return &queue{
		jobs:    map[model.JobKey]*ticket{},
		size:    size,
		ready:   btree.NewBTreeGOptions(before, unlocked),
		small:   btree.NewBTreeGOptions(before, unlocked),
		blocked: btree.NewBTreeGOptions(before, unlocked),
		delayed: btree.NewBTreeGOptions(func(a, b *model.Eval) bool {
			return cmp.Or(cmp.Compare(a.WaitUntil, b.WaitUntil), a.ID.Compare(b.ID)) < 0
		}, unlocked),
	}
}

// add queues an open evaluation.
func (q *queue) add(eval *model.Eval) {
	if eval.WaitUntil != 0 {
		q.delayed.Set(eval)
	} else {
		q.admit(eval)
	}
}

func (q *queue) admit(eval *model.Eval) {
	t := q.jobs[eval.JobKey]
	if t == nil {
		t = &ticket{job: eval.JobKey, priority: eval.Priority, arrival: eval.CreateIndex}
		q.jobs[t.job] = t
	}
	q.leave(t)
	q.blocked.Delete(t)
	if q.swept == t {
		q.swept = nil
	}
	if !t.due || eval.Priority > t.priority {
		t.priority = eval.Priority
	}
	t.wants, t.due = nil, true
	if !t.inFlight {
		q.enter(t)
	}
}

func (q *queue) enter(t *ticket) {
	if q.ready.Set(t); t.wants == nil && q.size(t.job) <= smallJob {
		q.small.Set(t)
	}
}

func (q *queue) leave(t *ticket) {
	q.ready.Delete(t)
	q.small.Delete(t)
}

// retry has a job evaluated again if it waits for room.
func (q *queue) retry(job model.JobKey) {
	if t := q.jobs[job]; t != nil && t.wants != nil {
		if t.due = true; !t.inFlight {
			q.enter(t)
		}
	}
}

func (q *queue) retryAll() {
	q.blocked.Scan(func(t *ticket) bool { q.retry(t.job); return true })
}

// roomOn notes that a node may have room that it did not have.
func (q *queue) roomOn(node model.ID) {
	if q.blocked.Len() > 0 {
		q.clock++
		q.rooms, q.swept = append(q.rooms, room{node, q.clock}), nil
	}
}

// alarm is when the next delayed evaluation is due, or 0.
func (q *queue) alarm() model.Instant {
	if eval, ok := q.delayed.Min(); ok {
		return eval.WaitUntil
	}
	return 0
}

// next hands out a job, which is then in flight until done.
func (q *queue) next(now model.Instant, gain func(*ticket, model.ID) int) (model.JobKey, bool) {
	for q.delayed.Len() > 0 && q.alarm() <= now {
		eval, _ := q.delayed.PopMin()
		q.admit(eval)
	}
	t, _ := q.ready.Min()
	if waiting := q.sweep(gain); waiting != nil && (t == nil || before(waiting, t)) {
		t = waiting
	}
	// Nothing overtakes a job that is in flight and has room waiting, or it could take that room.
	if t == nil || t.inFlight {
		return model.JobKey{}, false
	}
	small, _ := q.small.Min()
	if q.passed = !q.passed && small != nil && small.priority == t.priority && t.wants == nil && q.size(t.job) >= largeJob; q.passed {
		t = small
	}
	q.leave(t)
	t.due, t.inFlight = false, true
	return t.job, true
}

// sweep returns the first blocked job that new room might suit.
func (q *queue) sweep(gain func(*ticket, model.ID) int) (found *ticket) {
	if len(q.rooms) == 0 {
		return nil
	}
	visit := func(t *ticket) bool {
		unseen, _ := slices.BinarySearchFunc(q.rooms, t.tried+1, func(r room, at uint64) int { return cmp.Compare(r.at, at) })
		lacking := t.lacking
		for _, room := range q.rooms[unseen:] {
			if lacking -= gain(t, room.node); lacking <= 0 {
				found = t
				return false
			}
		}
		t.tried, t.lacking, q.swept = q.clock, lacking, t
		return true
	}
	if q.swept == nil {
		q.blocked.Scan(visit)
	} else {
		q.blocked.Ascend(q.swept, visit)
	}
	if found == nil {
		q.rooms = q.rooms[:0]
	}
	return found
}

// wait records what a job in flight could not place, which may be nothing.
func (q *queue) wait(job model.JobKey, wants []want) {
	t := q.jobs[job]
	if t.lacking = 1; len(wants) == 1 {
		t.lacking = max(1, wants[0].lacking)
	}
	if t.wants, t.tried = wants, q.clock; wants == nil {
		q.blocked.Delete(t)
	} else {
		q.blocked.Set(t)
	}
}

// done ends a job's flight, and queues it again if asked to or if more has come for it.
func (q *queue) done(job model.JobKey, again bool) {
	t := q.jobs[job]
	if t == nil { // a restore has emptied the queue meanwhile
		return
	}
	switch t.inFlight, t.due = false, t.due || again; {
	case t.due:
		q.enter(t)
	case t.wants == nil:
		delete(q.jobs, job)
	}
}
