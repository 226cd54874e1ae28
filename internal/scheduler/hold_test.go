package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// withHolds adds needs=JOB:CONDITION,..., gang=yes, queue=N, and boss=RACK, a second group of one.
func (s settings) withHolds(job *jobspec.Job) *jobspec.Job {
	for need := range strings.FieldsFuncSeq(s["needs"], func(r rune) bool { return r == ',' }) {
		name, condition, _ := strings.Cut(need, ":")
		job.DependsOn = append(job.DependsOn, model.Dependency{Job: name, Condition: condition})
	}
	if job.Gang = s["gang"] != ""; s["queue"] != "" {
		job.ParameterizedJob = &form.Parameterized{MaxRunning: s.number("queue", 0)}
		job.ParameterizedJob.MetaOptional = []string{"as"}
	}
	if rack := s["boss"]; rack != "" {
		boss := api.NewTaskGroup("boss", 1).Constrain(api.NewConstraint("${meta.rack}", "=", rack)).AddTask(
			api.NewTask("t", "raw_exec").SetConfig("command", "a").Require(&api.Resources{MemoryMB: new(s.number("memory", 100))}))
		job.TaskGroups = append(job.TaskGroups, &form.Group{TaskGroup: *boss})
	}
	return job
}

// jobNamed knows a dispatched job by the name that it was dispatched as.
func (w *world) jobNamed(name string) model.JobKey {
	for job := range store.Jobs.All(w.state()) {
		if job.Meta["as"] == name {
			return job.Key()
		}
	}
	return keyOf(name)
}

func (w *world) actOnHold(verb, name string, s settings) error {
	switch verb {
	case "dispatch":
		return w.write(&store.DispatchJob{Job: keyOf(name), Priority: s.number("priority", 0), Meta: map[string]string{"as": s["as"]}})
	case "revert":
		return w.write(&store.RevertJob{Job: keyOf(name), To: uint64(s.number("to", 0))})
	case "scale":
		return w.write(&store.ScaleJob{Job: keyOf(name), Group: name, Event: model.ScalingEvent{Count: new(s.number("count", 0))}})
	case "quota":
		most := model.Usage{MemoryMB: int64(s.number("memory", 0)), Cores: int64(s.number("cores", 0))}
		return w.write(&store.PutQuotas{Quotas: []model.Quota{{Name: name, Limits: []model.QuotaLimit{{Region: "global", Most: most}}}}})
	case "limit":
		return w.write(&store.PutNamespaces{Namespaces: []model.Namespace{{Name: model.DefaultNamespace, Quota: name}}})
	case "sweep":
		c := &store.Collect{Before: store.Cutoffs{Job: w.now}}
		for job := range store.Jobs.All(w.state()) {
			c.Jobs = append(c.Jobs, job.Key())
		}
		return w.write(c)
	}
	job := store.Jobs.Get(w.state(), w.jobNamed(name))
	if job == nil {
		return errors.New("no such job")
	}
	w.said = append(w.said, fmt.Sprintf("%s is %s", name, job.Status))
	for _, hold := range store.Holds(w.state(), job) {
		w.said = append(w.said, fmt.Sprintf("  %s: %s", hold.Kind, hold.Reason))
	}
	return nil
}

// wishHolds may make a job a gang, or have it depend on any job, which may make a cycle.
func wishHolds(t *rapid.T, s settings) {
	s["gang"] = pick(t, "gang", "", "", "yes")
	if on := pick(t, "needs", "", "", "", "", "web", "api", "etl", "log", "calls"); on != "" {
		s["needs"] = on + ":" + pick(t, "condition", "healthy", "healthy", "complete")
	}
}

// disturbHolds changes the quota, or the queue "calls".
func (w *world) disturbHolds(t *rapid.T) {
	switch verb := pick(t, "verb", "quota", "limit", "job", "dispatch", "dispatch", "dispatch", "child"); verb {
	case "quota":
		_ = w.act([]string{verb, "q", "memory=" + pick(t, "limit", "400", "800", "1200")})
		fallthrough
	case "limit":
		_ = w.act([]string{"limit", pick(t, "quota", "q", "q", "q", "")})
	case "job":
		s := settings{}
		wishHolds(t, s)
		_ = w.act([]string{verb, "calls", "type=batch", "count=2", "memory=200", "queue=" + pick(t, "max", "0", "1", "2"), "gang=" + s["gang"], "needs=" + s["needs"]})
	case "dispatch":
		if store.Jobs.Get(w.state(), keyOf("calls")) == nil {
			_ = w.act([]string{"job", "calls", "type=batch", "queue=1"})
		}
		_ = w.act([]string{verb, "calls", "as=" + pick(t, "as", "c1", "c2"), "priority=" + pick(t, "priority", "20", "50")})
	case "child":
		_ = w.act([]string{pick(t, "deed", "stop", "purge", "evaluate", "finish", "sweep"), pick(t, "child", "c1", "c2", "calls"), "force=yes"})
	}
}

func TestHoldsKeepTheirPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := disturbed(t, func(w *world, commit *table.Commit) {
			if err := errors.Join(checkGates(commit), checkQueue(commit), checkGangs(commit), checkQuota(commit)); err != nil {
				t.Fatalf("at index %d: %v; the story:\n%s", commit.Index, err, strings.Join(w.tell(w.beginning), "\n"))
			}
		})
		// Nothing sleeps through what it waits for: one more try of everything starts no job that is held.
		w.settle()
		held := map[model.JobKey]bool{}
		for eval := range store.OpenEvals.All(w.state()) {
			held[eval.JobKey] = held[eval.JobKey] || eval.Hold != nil && eval.Type != model.System
		}
		feed := w.store.Follow()
		w.scheduler.queue.retryAll()
		w.settle()
		for commit := range feed.Commits() {
			for _, change := range store.Allocs.Changes(commit) {
				if change.Old == nil && held[change.New.Job.Key()] && change.New.Previous.IsZero() && change.New.Preempted == nil {
					t.Fatalf("%s was not woken; the story:\n%s", w.name(change.New), strings.Join(w.tell(w.beginning), "\n"))
				}
			}
			if len(store.Allocs.Changes(commit)) > 0 {
				break // what follows may be its effect
			}
		}
		if s := w.scheduler; len(s.quotas.byJob)+len(s.quotas.byQuota) > 0 || s.ledger.Keeping() != (len(s.keepers) > 0) {
			t.Fatalf("the ledger is left with %+v and %+v", s.quotas, s.keepers)
		}
	})
}

func checkGates(commit *table.Commit) error {
	for gate := range store.Gates.All(commit) {
		job := store.Jobs.Get(commit, gate.JobKey)
		if !gate.Shut() {
			continue
		}
		if job == nil || job.Status == model.JobDead || store.Holds(commit, job) == nil || store.OpenEvals.First(commit, gate.JobKey) == nil {
			return fmt.Errorf("%s is held for no reason that shows", gate.JobID)
		}
		for _, change := range store.Allocs.Changes(commit) {
			if alloc := change.New; alloc != nil && alloc.Job == job.JobVersion && (change.Old == nil || change.Old.Job != alloc.Job) {
				return fmt.Errorf("%s is placed while it is held", alloc.Name())
			}
		}
	}
	return nil
}

func checkQueue(commit *table.Commit) error {
	parent := store.Jobs.Get(commit, keyOf("calls"))
	if parent == nil {
		return nil
	}
	var waiting []*model.Gate
	running, limit := 0, parent.ParameterizedJob.MaxRunning
	for gate := range store.Gates.All(commit) {
		switch gate.Stage {
		case model.InLine:
			waiting = append(waiting, gate)
		case model.Admitted:
			running++
		}
	}
	if len(waiting) > 0 && (limit == 0 || running < limit) {
		return fmt.Errorf("%d wait, though %d of %d run", len(waiting), running, limit)
	}
	for _, change := range store.Gates.Changes(commit) {
		if change.Old.Shut() && change.New != nil && !change.New.Shut() {
			ahead := func(g *model.Gate) bool {
				return g.Priority > change.New.Priority || g.Priority == change.New.Priority && g.Arrival < change.New.Arrival
			}
			if limit > 0 && running > limit || slices.ContainsFunc(waiting, ahead) {
				return fmt.Errorf("%s runs out of turn, as one of %d", change.New.JobID, running)
			}
		}
	}
	for alloc := range store.Allocs.All(commit) {
		if gate := store.Gates.Get(commit, alloc.Job.Key()); limit > 0 && alloc.Job.Dispatched && alloc.Live() && (gate == nil || gate.Shut()) {
			if job := store.Jobs.Get(commit, alloc.Job.Key()); job != nil && !job.Stop {
				return fmt.Errorf("%s runs without a turn", alloc.Name())
			}
		}
	}
	return nil
}

func checkGangs(commit *table.Commit) error {
	for _, change := range store.Allocs.Changes(commit) {
		job := store.Jobs.Get(commit, change.Row().Job.Key())
		if change.Old != nil || !job.Gang {
			continue
		}
		for _, eval := range store.Evals.Changes(commit) {
			if eval.New.JobKey == job.Key() && eval.New.Status != model.EvalCanceled && eval.New.FailedTGAllocs != nil {
				return fmt.Errorf("only part of %s is placed", job.ID)
			}
		}
		allocs := store.AllocsByJob.List(commit, job.Key())
		first := !slices.ContainsFunc(allocs, func(a *model.Alloc) bool { return a.CreateIndex < commit.Index })
		if first && !job.Type.PerNode() && len(allocs) != job.TaskGroups[0].Count {
			return fmt.Errorf("%s starts with %d of %d", job.ID, len(allocs), job.TaskGroups[0].Count)
		}
	}
	return nil
}

func checkQuota(commit *table.Commit) error {
	allowance := store.AllowanceOf(commit, model.DefaultNamespace)
	if allowance == nil {
		if left := store.QuotaUsages.Len(commit); left > 0 {
			return fmt.Errorf("%d usages are left over", left)
		}
		return nil
	}
	var used, gained int64
	for alloc := range store.Allocs.All(commit) {
		if alloc.Live() {
			used += alloc.Demand().MemoryMB
		}
	}
	for _, change := range store.Allocs.Changes(commit) {
		gained += change.New.Usage().MemoryMB - change.Old.Usage().MemoryMB
	}
	if used != allowance.Used.MemoryMB || gained > 0 && used > allowance.Limit.MemoryMB && !replacesEnded(commit) {
		return fmt.Errorf("%d MiB are used after a gain of %d, and the quota is %+v", used, gained, allowance)
	}
	return nil
}

// replacesEnded reports whether a plan stops an allocation that ended by itself on the way. Over a
// limit that was lowered, that is the one way in which usage can rise again.
func replacesEnded(commit *table.Commit) bool {
	return slices.ContainsFunc(store.Allocs.Changes(commit), func(c table.Change[*model.Alloc]) bool {
		return c.Old != nil && c.New != nil && !c.Old.Live() && c.Old.Desired != c.New.Desired && c.Old.Status != model.AllocFailed
	})
}

func TestAGangLargerThanAPlanIsOneEntry(t *testing.T) {
	const count = 4000
	w := newWorld(t)
	for i := range count/25 - 1 {
		w.must(settings{"memory": "2500"}.node(fmt.Sprint("n", i)))
	}
	_ = w.act([]string{"job", "big", "type=batch", "gang=yes", fmt.Sprint("count=", count)})
	if w.settle(); store.Allocs.Len(w.state()) > 0 {
		t.Fatal("part of the gang is placed")
	}
	w.must(settings{"memory": "2500"}.node("last"))
	if w.plan(); w.inFlight[0].Msgsize() < 2*planSize {
		t.Fatal("the gang is too small to test with")
	}
	w.elect()
	w.plan()
	if w.land(0); store.Allocs.Len(w.state()) != count {
		t.Fatalf("the first plan of the next leader places %d", store.Allocs.Len(w.state()))
	}
}

// BenchmarkBesideAQueue times other work, and the queue's own, beside lines of two lengths.
func BenchmarkBesideAQueue(b *testing.B) {
	for _, waiting := range []int{1000, 100_000} {
		w := newWorld(b)
		w.beginning = nil // or it would keep every commit in memory
		w.must(settings{}.node("n1"))
		_ = w.act([]string{"job", "calls", "type=batch", "queue=1"})
		dispatch := func() {
			w.must(&store.DispatchJob{Job: keyOf("calls")})
			w.settle()
		}
		for range waiting {
			dispatch()
		}
		finish := func(group string) {
			for alloc := range table.Reverse(store.AllocsByAge, w.state(), table.Span[uint64]{}) {
				if alloc.Group == group && alloc.Live() {
					w.report(alloc, model.AllocComplete, model.HealthUnset)
					break
				}
			}
			w.settle()
		}
		var last *model.Job
		for last = range table.Reverse(&store.Jobs.Index, w.state(), table.Span[model.JobKey]{}) {
			break
		}
		others := 0
		for _, work := range []struct {
			name string
			do   func()
		}{
			{"place-in-line", func() { store.Holds(w.state(), last) }},
			{"turn", func() { dispatch(); finish("calls") }},
			{"election", func() { w.elect(); w.settle() }},
			{"other-job", func() {
				others++
				register, _ := settings{"type": "batch"}.job("other")
				register.Spec.ID = fmt.Sprint("other", others)
				w.must(register)
				w.settle()
				finish("other")
			}},
		} {
			b.Run(fmt.Sprint(work.name, "/", waiting), func(b *testing.B) {
				for b.Loop() {
					work.do()
				}
			})
		}
	}
}
