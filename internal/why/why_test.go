package why_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/why"
)

// A region is the real store and scheduler.
type region struct {
	*testing.T
	store     *store.Store
	scheduler *scheduler.Scheduler
	now       model.Instant
	index     uint64
}

func (r *region) write(c store.Command) error {
	r.index++
	return r.store.Apply(store.Logged{Entry: store.Entry{Command: c, Time: r.now, Seed: idOf(fmt.Sprint(r.index))}, Index: r.index})[0]
}

func idOf(name string) (id model.ID) {
	copy(id[:], name)
	return id
}

func (r *region) settle() {
	for plan := r.scheduler.Next(r.now); plan != nil; plan = r.scheduler.Next(r.now) {
		err := r.write(plan)
		require.True(r, err == nil || errors.Is(err, store.ErrStale), err)
		r.scheduler.Landed(plan, err != nil)
	}
}

func (r *region) addNode(line string) {
	words, s := strings.Fields(line), map[string]string{}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		s[key] = value
	}
	memory, _ := strconv.ParseInt(cmp.Or(s["memory"], "1000"), 10, 64)
	require.NoError(r, r.write(&store.RegisterNode{Fingerprint: model.Fingerprint{
		ID: idOf(words[0]), Name: words[0], Datacenter: "dc1", NodePool: cmp.Or(s["pool"], model.DefaultPool), Meta: model.NewLabels(s),
		Drivers: map[string]model.Driver{"raw_exec": {Detected: true, Healthy: true}, "docker": {HealthDescription: "no engine answers"}},
		NodeResources: model.NodeResources{
			CPU: model.NodeCPU{Shares: 4000}, Memory: model.Memory{MemoryMB: memory}, Disk: model.Disk{DiskMB: 10000},
			NodeNetworks:   []model.NodeNetwork{{Addresses: []model.NodeAddress{{Alias: "default", Address: "127.0.0.1"}}}},
			MinDynamicPort: 9000, MaxDynamicPort: 9100,
		},
	}}))
	if s["eligible"] == "no" {
		require.NoError(r, r.write(&store.SetEligibility{ID: idOf(words[0]), Eligibility: model.Ineligible}))
	}
}

// run registers a job of one group, has what is placed of it run well, and explains it.
func (r *region) run(d *datadriven.TestData) string {
	name, driver, memory, top := d.CmdArgs[0].Key, "raw_exec", 100, ""
	d.MaybeScanArgs(r, "driver", &driver)
	d.MaybeScanArgs(r, "memory", &memory)
	body := d.Input
	if before, after, ok := strings.Cut(body, "\n#group"); ok {
		top, body = before, after
	}
	config := map[string]string{"raw_exec": `command = "x"`, "docker": `image = "x"`}[driver]
	text := fmt.Sprintf("job %q {\n%s\ngroup %[1]q {\n%[3]s\ntask \"t\" {\ndriver = %q\nconfig { %s }\nresources { memory = %d }\n}\n}\n}", name, top, body, driver, config, memory)
	parsed, err := jobspec.Parse(jobspec.Source{File: jobspec.File{Name: name, Body: []byte(text)}})
	require.NoError(r, err)
	spec, _, err := jobspec.Compile(parsed.Job)
	require.NoError(r, err)
	require.NoError(r, r.write(&store.RegisterJob{Spec: *spec}))
	r.start(spec.Key())
	told := r.explain(d)
	if !d.HasArg("keep") {
		require.NoError(r, r.write(&store.StopJob{Job: spec.Key(), Purge: true}))
		r.settle()
	}
	return told
}

func keyOf(d *datadriven.TestData) model.JobKey {
	return model.JobKey{Namespace: model.DefaultNamespace, JobID: d.CmdArgs[0].Key}
}

func (r *region) explain(d *datadriven.TestData) string {
	state := r.store.Snapshot()
	report := why.Inquiry{State: state, Job: store.Jobs.Get(state, keyOf(d)), Now: r.now, SeesNodes: !d.HasArg("blind")}.Report()
	lines := []string{report.Summary}
	for _, finding := range report.Findings {
		lines = append(lines, fmt.Sprintf("%s: %s", finding.Kind, finding.Cause))
		if finding.Fix != "" {
			lines = append(lines, "  "+finding.Fix)
		}
	}
	return strings.Join(lines, "\n")
}

// dispatch explains a parent once its new child runs, if that is placed.
func (r *region) dispatch(d *datadriven.TestData) string {
	dispatch := &store.DispatchJob{Job: keyOf(d)}
	require.NoError(r, r.write(dispatch))
	r.start(dispatch.Child.Key())
	return r.explain(d)
}

// start has what can be placed of a job run well.
func (r *region) start(job model.JobKey) {
	r.settle()
	for _, alloc := range store.AllocsByJob.List(r.store.Snapshot(), job) {
		report := model.AllocReport{ID: alloc.ID, Status: model.AllocRunning, Health: model.Healthy, Deployment: alloc.Deployment}
		require.NoError(r, r.write(&store.ReportAllocs{Node: alloc.NodeID, Reports: []model.AllocReport{report}}))
	}
}

func (r *region) limit(d *datadriven.TestData) {
	var most model.Usage
	d.ScanArgs(r, "memory", &most.MemoryMB)
	require.NoError(r, r.write(&store.PutQuotas{Quotas: []model.Quota{{Name: "team", Limits: []model.QuotaLimit{{Most: most, Region: "global"}}}}}))
	require.NoError(r, r.write(&store.PutNamespaces{Namespaces: []model.Namespace{{Name: model.DefaultNamespace, Quota: "team"}}}))
}

func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		r := &region{T: t, store: store.New(), now: model.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))}
		require.NoError(t, r.write(&store.Found{Region: "global", Scheduler: model.DefaultSchedulerConfig()}))
		r.scheduler = scheduler.New(r.store, rand.New(rand.NewPCG(1, 2)))
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "job":
				return r.run(d)
			case "dispatch":
				return r.dispatch(d)
			case "stop":
				require.NoError(t, r.write(&store.StopJob{Job: keyOf(d)}))
			case "quota":
				r.limit(d)
			default:
				for line := range strings.Lines(d.Input) {
					r.addNode(line)
				}
			}
			return ""
		})
	})
}
