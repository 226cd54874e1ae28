package store

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// A spot is where a dispatch stands in its parent's line.
type spot struct {
	queue    model.JobKey
	priority int
	arrival  uint64
}

func (s spot) compare(other spot) int {
	return cmp.Or(s.queue.Compare(other.queue), cmp.Compare(other.priority, s.priority), cmp.Compare(s.arrival, other.arrival))
}

func queueOf(g *model.Gate) model.JobKey { return model.JobKey{Namespace: g.Namespace, JobID: g.Queue} }

func spotOf(g *model.Gate) spot { return spot{queueOf(g), g.Priority, g.Arrival} }

var (
	lines    = table.Where(Gates, func(g *model.Gate) (spot, bool) { return spotOf(g), g.Stage == model.InLine }, spot.compare)
	admitted = table.Where(Gates, func(g *model.Gate) (model.JobKey, bool) { return queueOf(g), g.Stage == model.Admitted }, model.JobKey.Compare)
)

func lineOf(queue model.JobKey) table.Span[spot] {
	return table.Span[spot]{From: spot{queue: queue, priority: math.MaxInt}, Within: func(s spot) bool { return s.queue == queue }}
}

func headOf(r table.Reader, queue model.JobKey) *model.Gate {
	return firstOf(lines.Range(r, lineOf(queue)))
}

// maxRunning is the limit of a dispatched job's queue, or 0. Once the parent is purged, it is the one that the job was dispatched under.
func maxRunning(r table.Reader, job *model.Job) int {
	if !job.Dispatched {
		return 0
	}
	key, _ := job.Parent()
	if parent := Jobs.Get(r, key); parent != nil && parent.IsParameterized() {
		return parent.ParameterizedJob.MaxRunning
	}
	return job.ParameterizedJob.MaxRunning
}

func placeInLine(r table.Reader, gate *model.Gate) model.Hold {
	own, line := spotOf(gate), lineOf(queueOf(gate))
	hold := model.Hold{
		Kind: model.HeldInQueue, Job: gate.Queue, Limit: maxRunning(r, Jobs.Get(r, gate.JobKey)), Waiting: table.Count(lines, r, line),
		Place: table.Count(lines, r, table.Span[spot]{From: line.From, Within: func(s spot) bool { return s.queue == own.queue && s.compare(own) <= 0 }}),
	}
	hold.Reason = fmt.Sprintf("is number %d of %d in line; job %q runs %d at a time", hold.Place, hold.Waiting, hold.Job, hold.Limit)
	return hold
}

// followQueue puts in line a dispatch that is new or is to run again, and has a change of max_running act.
func (k *gatekeeper) followQueue(old, job *model.Job) {
	switch row := cmp.Or(job, old); {
	case row.IsParameterized():
		if old != nil && job != nil && old.ParameterizedJob.MaxRunning == job.ParameterizedJob.MaxRunning {
			return
		}
		if job != nil && job.ParameterizedJob.MaxRunning > 0 && (old == nil || old.ParameterizedJob.MaxRunning == 0) {
			k.countRunning(job.Key())
		}
		k.queues = append(k.queues, row.Key())
	case job == nil || job.Status == model.JobDead || old != nil && old.Status != model.JobDead:
	case maxRunning(k.tx, job) > 0 && Gates.Get(k.tx, job.Key()) == nil:
		gate := newGate(job, model.InLine)
		Gates.Put(k.tx, gate)
		k.stir(gate)
	}
}

// countRunning gives turns to the dispatches that were let through while there was no limit.
func (k *gatekeeper) countRunning(queue model.JobKey) {
	for child := range broods.Of(k.tx, brood{queue, false}) {
		if Gates.Get(k.tx, child.Key()) == nil {
			Gates.Put(k.tx, newGate(child, model.Admitted))
		}
	}
}

// stir notes that a gate's queue, if it has one, has changed.
func (k *gatekeeper) stir(gate *model.Gate) {
	if queue := queueOf(gate); gate.Queue != "" && !slices.Contains(k.queues, queue) {
		k.queues = append(k.queues, queue)
	}
}

// admit gives out the turns that a queue has free.
func (k *gatekeeper) admit(queue model.JobKey) {
	running := table.Count(admitted, k.tx, table.Span[model.JobKey]{From: queue, Within: func(key model.JobKey) bool { return key == queue }})
	for head := headOf(k.tx, queue); head != nil; head, running = headOf(k.tx, queue), running+1 {
		job := Jobs.Get(k.tx, head.JobKey)
		if limit := maxRunning(k.tx, job); limit > 0 && running >= limit {
			return
		}
		Gates.Put(k.tx, newGate(job, model.Admitted))
		k.release(job)
	}
}
