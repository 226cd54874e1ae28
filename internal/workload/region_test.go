// Package workload_test runs the leader's controllers on a real store and scheduler, by a simulated clock.
package workload_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/workload/gc"
	"github.com/muster/muster/internal/workload/periodic"
)

var thresholds = gc.Thresholds{Job: 4 * time.Hour, Eval: time.Hour, BatchEval: 24 * time.Hour, Deployment: time.Hour, Node: 24 * time.Hour}

// A region is a store with one node, and a log that commits at once.
type region struct {
	*store.Store
	t       *testing.T
	node    model.ID
	writing sync.Mutex
	// depose ends the leader's term.
	depose func()
}

// inRegion runs a test from a time on. The region has no leader yet.
func inRegion(t *testing.T, start string, test func(*testing.T, *region)) {
	synctest.Test(t, func(t *testing.T) {
		sleepUntil(t, start)
		r := &region{Store: store.New(), t: t, node: model.NewID(), depose: func() {}}
		defer func() { r.depose() }()
		r.do(&store.Found{Scheduler: model.DefaultSchedulerConfig()})
		r.addNode(r.node)
		test(t, r)
	})
}

func sleepUntil(t *testing.T, text string) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	pass(time.Until(at))
}

// pass lets the time go by, and all that is due by then be done.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *region) Write(_ context.Context, command store.Command) (uint64, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	index := r.Snapshot().Index + 1
	return index, r.Apply(store.Logged{Entry: store.NewEntry(command), Index: index})[0]
}

func (r *region) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *region) do(command store.Command) {
	r.t.Helper()
	_, err := r.Write(r.t.Context(), command)
	r.must(err)
	synctest.Wait()
}

// elect starts a term on a server that knows only a saved copy of the state.
func (r *region) elect() {
	r.depose()
	var saved bytes.Buffer
	r.must(store.Save(r.Snapshot(), &saved))
	r.Store = store.New()
	r.must(r.Load(&saved))

	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	for _, control := range []func() error{
		func() error { return new(scheduler.Desk).Run(ctx, r.Store, r) },
		func() error { return periodic.Run(ctx, r.Store, r, slog.New(slog.DiscardHandler)) },
		func() error { return gc.Run(ctx, r.Store, r, 5*time.Minute, thresholds) },
	} {
		running.Go(func() {
			if err := control(); err != nil {
				r.t.Error(err)
			}
		})
	}
	r.depose = func() { cancel(); running.Wait() }
	synctest.Wait()
}

func (r *region) addNode(id model.ID) {
	r.do(&store.RegisterNode{Fingerprint: model.Fingerprint{
		ID: id, Name: id.Short(), Datacenter: "dc1", NodePool: model.DefaultPool,
		Drivers: map[string]model.Driver{"raw_exec": {Detected: true, Healthy: true}},
		NodeResources: model.NodeResources{
			CPU: model.NodeCPU{Shares: 1e6}, Memory: model.Memory{MemoryMB: 1e6}, Disk: model.Disk{DiskMB: 1e6},
			MinDynamicPort: 20000, MaxDynamicPort: 32000,
		},
	}})
}

var jobKey = model.JobKey{Namespace: model.DefaultNamespace, JobID: "j"}

// submit registers the job "j", with these lines in the job and in its group.
func (r *region) submit(job, group string) {
	r.t.Helper()
	text := fmt.Sprintf("job \"j\" {\n%s\ngroup \"g\" {\n%s\ntask \"t\" {\ndriver = \"raw_exec\"\nconfig { command = \"x\" }\n}\n}\n}", job, group)
	parsed, err := jobspec.Parse(jobspec.Source{File: jobspec.File{Name: "job", Body: []byte(text)}})
	r.must(err)
	spec, _, err := jobspec.Compile(parsed.Job)
	r.must(err)
	r.do(&store.RegisterJob{Spec: *spec})
}

func (r *region) allocs() []*model.Alloc { return slices.Collect(store.AllocsByAge.All(r.Snapshot())) }

// end has the nodes report the end of these allocations, where they have not ended.
func (r *region) end(status model.ClientStatus, allocs ...*model.Alloc) {
	for _, alloc := range allocs {
		if !alloc.Status.Terminal() {
			r.do(&store.ReportAllocs{Node: alloc.NodeID, Reports: []model.AllocReport{{ID: alloc.ID, Status: status}}})
		}
	}
}
