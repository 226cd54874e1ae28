package simulation

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/workload/gc"
)

// deeds are what users do. Each draws all that it needs at once, and then waits for its answer beside the others.
var deeds = []func(*world){
	(*world).deploy, (*world).deploy, (*world).deploy, (*world).deploySystem, (*world).stopJob, (*world).stopAlloc,
	(*world).runBatch, (*world).runBatch, (*world).runGang, (*world).runPipeline, (*world).dispatch, (*world).dispatch,
	(*world).drain, (*world).undrain, (*world).purgeNode, (*world).collect, (*world).evaluateAll,
	(*world).putKey, (*world).putKey, (*world).putKey, (*world).readKeys, (*world).readKeys,
}

const stoppable = "db"

var services = []string{"web", "api", stoppable}

// A job is the text that sets one job apart from another.
type job struct {
	name, kind    string
	count, memory int
	head, group   string
}

const jobFile = `
job %q {
  type = %q
  %s
  group "g" {
    count = %d
    %s
    task "t" {
      driver = "raw_exec"
      config { command = "v%d" }
      resources { memory = %d }
    }
  }
}`

const (
	retried  = "reschedule {\n delay = \"5s\"\n delay_function = \"constant\"\n unlimited = true\n attempts = 0\n}\n"
	outlasts = "disconnect {\n lost_after = \"15s\"\n}\n"
)

func keyOf(name string) model.JobKey {
	return model.JobKey{Namespace: model.DefaultNamespace, JobID: name}
}

// register returns the command for a version that differs from every other.
func (w *world) register(j job) *store.RegisterJob {
	w.serial++
	text := fmt.Appendf(nil, jobFile, j.name, j.kind, j.head, j.count, j.group, w.serial, j.memory)
	parsed, err := jobspec.Parse(jobspec.Source{File: jobspec.File{Name: j.name + ".hcl", Body: text}})
	w.must(err)
	spec, _, err := jobspec.Compile(parsed.Job)
	w.must(err)
	return &store.RegisterJob{Spec: *spec}
}

func (w *world) submit(j job) {
	command := w.register(j)
	w.tell("run %s job %s, %d of %d MB", j.kind, j.name, j.count, j.memory)
	w.users.Go(func() {
		index := w.write(command)
		if j.kind == "batch" || j.name == stoppable { // it may be collected
			return
		}
		w.checker.promise(index, "job "+j.name, func(state *store.Snapshot) bool {
			job := store.Jobs.Get(state, keyOf(j.name))
			return job != nil && job.JobModifyIndex >= index
		})
	})
}

func (w *world) send(command store.Command, format string, args ...any) {
	w.tell(format, args...)
	w.users.Go(func() { w.write(command) })
}

func (w *world) maybe(text string) string { return pick(w.random, "", text) }

func (w *world) deploy() {
	name := pick(w.random, services...)
	group := fmt.Sprintf("service {\n name = %q\n provider = %q\n}\n", name, pick(w.random, "nomad", "consul")) +
		fmt.Sprintf("update {\n max_parallel = %d\n auto_revert = %t\n %s}\n", 1+w.random.IntN(2), w.random.IntN(2) == 0, w.maybe("canary = 1\n auto_promote = true\n")) +
		retried + w.maybe(outlasts) + w.maybe("network {\n port \"http\" {}\n}\n") + w.maybe("migrate {\n start_before_stop = true\n}\n")
	w.submit(job{name: name, kind: "service", count: 1 + w.random.IntN(4), memory: pick(w.random, 100, 200, 300), group: group})
}

func (w *world) deploySystem() {
	w.submit(job{name: "log", kind: "system", count: 1, memory: pick(w.random, 50, 150), head: "priority = 90", group: "service {\n name = \"log\"\n}\n"})
}

func (w *world) batch(prefix, head string) job {
	w.serial++
	return job{
		name: prefix + strconv.Itoa(w.serial), kind: "batch", count: 1 + w.random.IntN(3), memory: pick(w.random, 100, 300),
		head: head, group: retried + w.maybe(outlasts),
	}
}

func (w *world) runBatch() { w.submit(w.batch("batch", "")) }
func (w *world) runGang()  { w.submit(w.batch("gang", "gang = true")) }

// runPipeline submits the second job only once the first is known to be there, or it might wait for ever.
func (w *world) runPipeline() {
	first := w.batch("first", "")
	second := w.batch("second", fmt.Sprintf("depends_on %q {\n condition = \"complete\"\n}", first.name))
	before, after := w.register(first), w.register(second)
	w.tell("run %s, and after it %s", first.name, second.name)
	w.users.Go(func() {
		if w.write(before) != 0 {
			w.write(after)
		}
	})
}

const maxRunning = 2

func (w *world) openQueue() {
	w.write(w.register(job{name: "queue", kind: "batch", count: 1, memory: 100, group: retried, head: fmt.Sprintf("parameterized {\n max_running = %d\n}", maxRunning)}))
}

func (w *world) dispatch() {
	for range 1 + w.random.IntN(3) {
		w.send(&store.DispatchJob{Job: keyOf("queue")}, "dispatch")
	}
}

func (w *world) stopJob() {
	purge := w.random.IntN(2) == 0
	w.send(&store.StopJob{Job: keyOf(stoppable), Purge: purge}, "stop %s, purge=%t", stoppable, purge)
}

func (w *world) stopAlloc() {
	name := pick(w.random, services...)
	w.tell("stop an allocation of %s", name)
	w.users.Go(func() {
		var alloc *model.Alloc
		if w.read(func(_ *server.Server, state *store.Snapshot) { alloc = store.AllocsByJob.First(state, keyOf(name)) }); alloc != nil {
			w.write(&store.StopAlloc{ID: alloc.ID})
		}
	})
}

// evaluateAll should change nothing: it shows whether what is on record still accounts for each job.
func (w *world) evaluateAll() {
	w.tell("evaluate every job")
	for job := range store.Jobs.All(w.checker.newestState()) {
		w.users.Go(func() { w.write(&store.EvaluateJob{Job: job.Key()}) })
	}
}

func (w *world) drain() {
	m := pick(w.random, w.nodes...)
	w.send(&store.DrainNode{ID: m.fingerprint.ID, Deadline: pick(w.random, 3*time.Second, time.Hour)}, "drain %s", m)
}

func (w *world) undrain() {
	m := pick(w.random, w.nodes...)
	w.send(&store.CancelDrain{ID: m.fingerprint.ID, MarkEligible: true}, "end any drain of %s", m)
}

func (w *world) purgeNode() {
	m := pick(w.random, w.nodes...)
	w.send(&store.PurgeNode{ID: m.fingerprint.ID}, "purge %s", m)
}

// collect spares jobs, since one that is collected between the two halves of a pipeline leaves the second waiting.
func (w *world) collect() {
	w.tell("collect garbage")
	w.users.Go(func() {
		_ = w.request(func(ctx context.Context, s *server.Server) error { // it may well fail
			return gc.Sweep(ctx, s.Store, s, gc.Thresholds{Job: time.Hour})
		})
	})
}

func (w *world) putKey() {
	w.serial++
	key := "key" + strconv.Itoa(w.serial)
	w.tell("put %s", key)
	w.users.Go(func() {
		index := w.write(&store.WriteKV{Op: store.KVOp{Verb: store.Set, Key: key, Value: []byte(key)}})
		w.checker.promise(index, key, func(state *store.Snapshot) bool {
			pair := store.KV.Get(state, key)
			return pair != nil && string(pair.Value) == key && pair.ModifyIndex == index
		})
	})
}

func (w *world) readKeys() {
	w.users.Go(func() {
		w.read(func(_ *server.Server, state *store.Snapshot) { w.checker.checkPromises("a read", state) })
	})
}
