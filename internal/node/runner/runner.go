// Package runner takes an allocation's tasks through their lives.
//
// All that matters about an allocation is in its state.Record. Each task has a
// goroutine that waits for the record to permit its next step (see rules.go), so
// an agent that restarts simply carries on from the record.
package runner

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/node/taskenv"
)

// A Host is what the runners of one node share.
type Host struct {
	Env            taskenv.Host
	AllocDir       string
	Boot           string
	MaxKillTimeout time.Duration
	KeepBatchLogs  bool
	Denials        config.Denials
	Drivers        map[string]driver.Driver
	GroupHooks     []Hook
	TaskHooks      []Hook
	State          *state.DB
	Gate           *Gate
	// HasConsul says that a Consul agent outside muster has the services of that provider.
	HasConsul bool
	// InTouchUntil is when the node misses its heartbeat, unless a server answers before.
	InTouchUntil func() model.Instant
	Logger       *slog.Logger
}

// maxPredecessors bounds a record when one allocation after another fails to start.
const maxPredecessors = 32

func (h *Host) dirOf(alloc model.ID) allocdir.Dir {
	return allocdir.Dir(filepath.Join(h.AllocDir, alloc.String()))
}

// A Runner looks after one allocation.
type Runner struct {
	ID  model.ID
	Dir allocdir.Dir

	host     *Host
	accounts func() (map[string]account, error) // builds the folder, once
	meters   func() []meter                     // one for each task, once any is measured

	mu       sync.Mutex
	now      situation
	changed  chan struct{}
	recorded *state.Commit // of a new allocation's first record
	latest   *state.Commit
	scopes   map[int]*Scope // by the task's place, while they are open
	removed  bool           // so nothing more is stored
}

// New takes on an allocation that the node did not have. Previous is the one that it replaces, if that is here.
func New(host *Host, alloc *model.Alloc, previous *Runner) *Runner {
	record := state.Record{Alloc: withoutTasks(alloc), Boot: host.Boot}
	if previous != nil {
		record.Predecessors = []model.ID{previous.ID}
		if before, _ := previous.look(); !before.begun() { // it may never take over from its own
			record.Predecessors = append(record.Predecessors, before.Predecessors[:min(len(before.Predecessors), maxPredecessors)]...)
		}
	}
	for _, spec := range alloc.TaskGroup().Tasks {
		t := state.Task{State: model.TaskState{Name: spec.Name, State: model.TaskPending}}
		// If this node once had it and lost the record, what ended then must not run again.
		if i := slices.IndexFunc(alloc.Tasks, func(s model.TaskState) bool { return s.Name == spec.Name }); i >= 0 &&
			alloc.Tasks[i].State == model.TaskDead {
			t.State = alloc.Tasks[i]
		} else if note(&t, "Received", "Task received by client"); !alloc.Live() {
			die(&t)
		} else if err := host.unsupported(spec); err != nil {
			failSetup(&t, err)
		}
		record.Tasks = append(record.Tasks, t)
	}
	r := newRunner(host, record)
	r.recorded = r.update(func(*situation) {})
	return r
}

// Restore carries on from a record. One that had begun keeps its room, so restore all before running any.
func Restore(host *Host, record *state.Record) *Runner {
	for i := range record.Services { // the last agent may have had another configuration
		services.Assign(&record.Services[i], host.HasConsul)
	}
	r := newRunner(host, *record)
	r.change(func(s *situation) {
		for i := range s.Tasks {
			s.Tasks[i].Unseen = s.Tasks[i].State.State == model.TaskRunning
		}
		for _, check := range s.checks() {
			check.Unseen = check.Began != 0
		}
	})
	if r.now.admitted = r.now.begun() && !r.now.finished(); r.now.admitted {
		host.Gate.Hold(record.Alloc)
	}
	return r
}

func newRunner(host *Host, record state.Record) *Runner {
	rebooted := record.Boot != host.Boot
	r := &Runner{
		ID: record.Alloc.ID, Dir: host.dirOf(record.Alloc.ID),
		host: host, now: situation{Record: record, rebooted: rebooted, unconfirmed: rebooted},
	}
	r.now.specs = r.now.specsIn(record.Alloc)
	tasks := len(record.Tasks)
	r.meters = sync.OnceValue(func() []meter { return make([]meter, tasks) })
	r.accounts = sync.OnceValues(r.buildFolder)
	return r
}

// withoutTasks drops the server's copy of what the node knows better.
func withoutTasks(alloc *model.Alloc) *model.Alloc {
	bare := *alloc
	bare.Tasks, bare.Services, bare.Network = nil, nil, nil
	return &bare
}

// Run returns when every task is dead, or else when the context ends, which disturbs none of them.
func (r *Runner) Run(ctx context.Context) {
	now, _ := r.look()
	if now.finished() {
		return
	}
	defer r.host.Gate.Leave(r.ID)
	if !now.admitted {
		admit := func() { r.change(func(s *situation) { s.admitted = true; s.startClocks() }) }
		if obstacle := r.host.Gate.Ask(now.Alloc, now.Predecessors, admit); obstacle != "" {
			r.update(func(s *situation) {
				for i := range s.Tasks {
					note(&s.Tasks[i], "Task Setup", obstacle, "message", obstacle)
				}
			})
		}
	}
	var wg sync.WaitGroup
	for i := range now.Tasks {
		wg.Go(func() { task{r, i}.live(ctx) })
	}
	r.keepTime(ctx)
	wg.Wait()
	r.closeScope(wholeGroup)
}

// Alloc is the allocation as the servers last described it.
func (r *Runner) Alloc() *model.Alloc {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now.Alloc
}

// Update takes the server's latest word on the allocation, and answers with a report, in case they have it wrong.
func (r *Runner) Update(alloc *model.Alloc) {
	if now, _ := r.look(); !now.unconfirmed && alloc.AllocModifyIndex == now.Alloc.AllocModifyIndex &&
		alloc.Desired == now.Alloc.Desired && alloc.Status == now.Alloc.Status {
		return
	}
	r.update(func(s *situation) {
		next := withoutTasks(alloc)
		if specs := s.specsIn(next); specs != nil {
			s.specs = specs
		} else { // only a new allocation can have other tasks
			next.Job, next.Ports = s.Alloc.Job, s.Alloc.Ports
		}
		if next.Deployment != s.Alloc.Deployment {
			s.Health, s.JudgedFrom = model.HealthUnset, 0
		} else if s.unconfirmed { // its tasks start over, and so does their time
			s.JudgedFrom = 0
		}
		if next.UnknownSince != 0 && next.UnknownSince != s.Alloc.UnknownSince {
			for i := range s.Tasks {
				note(&s.Tasks[i], "Reconnected", "Client reconnected")
			}
		}
		s.Alloc, s.Boot, s.unconfirmed = next, r.host.Boot, false
		s.delayShutdown()
	})
}

// Discard stops the tasks for good, with no poststop task to follow. Call Remove once Run has returned.
func (r *Runner) Discard() { r.change(func(s *situation) { s.discarded = true }) }

// Remove deletes the folder, and then the record that says whose it is.
func (r *Runner) Remove() {
	if err := r.Dir.Remove(); err != nil {
		r.host.Logger.Warn("cannot remove an allocation's folder", "alloc", r.ID, "error", err)
	}
	r.change(func(*situation) {
		r.removed = true
		r.host.State.Delete(r.ID)
	})
}

// Stored returns once every change so far has been written and its report queued.
func (r *Runner) Stored() error {
	r.mu.Lock()
	latest := r.latest
	r.mu.Unlock()
	if latest == nil {
		return nil
	}
	return latest.Wait()
}

// EndedAt is when the last task died, or 0 if one has not.
func (r *Runner) EndedAt() (at model.Instant) {
	if now, _ := r.look(); now.finished() {
		for _, t := range now.Tasks {
			at = max(at, t.State.FinishedAt, 1)
		}
	}
	return at
}

// Inherits lists the allocations whose data this one has yet to take.
func (r *Runner) Inherits() []model.ID {
	now, _ := r.look()
	if disk := now.Alloc.TaskGroup().EphemeralDisk; (disk.Sticky || disk.Migrate) && !now.begun() {
		return now.Predecessors
	}
	return nil
}

// Index is the AllocModifyIndex that the node has. After a reboot it is 0, so that a server says its word again.
func (r *Runner) Index() uint64 {
	now, _ := r.look()
	if now.unconfirmed && !now.finished() {
		return 0
	}
	return now.Alloc.AllocModifyIndex
}

// Task returns a task's spec, or nil, its state, and a channel that is closed at the next change.
func (r *Runner) Task(name string) (*model.Task, model.TaskState, <-chan struct{}) {
	now, changed := r.look()
	for i, t := range now.Tasks {
		if t.State.Name == name {
			return now.spec(i), t.State, changed
		}
	}
	return nil, model.TaskState{}, changed
}

// Needs reports whether a run is one that the record does not yet count as ended.
func (r *Runner) Needs(id RunID) bool {
	now, _ := r.look()
	return id.Task < len(now.Tasks) && !now.dead(id.Task) && id.Number >= now.Tasks[id.Task].Run
}

// look returns the situation, which never changes, and a channel that is closed when there is a newer.
func (r *Runner) look() (situation, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.now, r.changed
}

// change makes the next situation from a copy of the last.
func (r *Runner) change(edit func(*situation)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now.Tasks, r.now.Services = slices.Clone(r.now.Tasks), cloneServices(r.now.Services)
	edit(&r.now)
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// update is a change that is stored, and then reported.
func (r *Runner) update(edit func(*situation)) (commit *state.Commit) {
	r.change(func(s *situation) {
		edit(s)
		s.startClocks()
		s.tendServices()
		s.judgeTurn(model.Now())
		if s.judge(model.Now()); !r.removed {
			r.latest = r.host.State.Save(new(s.Record))
		}
		commit = r.latest
	})
	return commit
}
