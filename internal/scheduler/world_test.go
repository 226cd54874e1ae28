package scheduler

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
	"github.com/muster/muster/internal/workload"
	"github.com/muster/muster/internal/workload/deploy"
	"github.com/muster/muster/internal/workload/pace"
)

// A world is the real store, scheduler and controllers, on a log in memory and a clock that the test moves.
type world struct {
	t         interface{ Fatalf(string, ...any) }
	store     *store.Store
	scheduler *Scheduler
	now       model.Instant
	random    *rand.Rand
	beginning *table.Feed
	log       [][]byte
	inFlight  []*store.Plan
	said      []string // answers, for the next part of the story
}

func newWorld(t interface{ Fatalf(string, ...any) }) *world {
	w := &world{t: t, store: store.New(), random: rand.New(rand.NewPCG(1, 2)), now: model.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))}
	w.beginning = w.store.Follow()
	w.must(&store.Found{Region: "global", Scheduler: model.DefaultSchedulerConfig()})
	w.elect()
	return w
}

func (w *world) state() *store.Snapshot { return w.store.Snapshot() }

// elect replaces the leader. Its plans on their way are lost.
func (w *world) elect() {
	w.scheduler, w.inFlight = New(w.store, w.random), nil
}

func (w *world) write(c store.Command) error {
	data, err := store.Entry{Command: c, Time: w.now, Seed: idOf(fmt.Sprint("entry", len(w.log)))}.Encode()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	w.log = append(w.log, data)
	applied, err := apply(w.store, len(w.log), data)
	if errors.Is(err, store.ErrFault) {
		w.t.Fatalf("%v", err)
	}
	if plan, ok := c.(*store.Plan); ok && err == nil { // a leader applies the very command that it wrote
		plan.Sequel = applied.(*store.Plan).Sequel
	}
	return err
}

func apply(s *store.Store, index int, data []byte) (store.Command, error) {
	entry, err := store.Decode(data)
	if err != nil {
		return nil, err
	}
	return entry.Command, s.Apply(store.Logged{Entry: entry, Index: uint64(index)})[0]
}

func (w *world) must(c store.Command) {
	if err := w.write(c); err != nil {
		w.t.Fatalf("%T: %v", c, err)
	}
}

// plan has the scheduler make one plan, which stays in flight.
func (w *world) plan() bool {
	plan := w.scheduler.Next(w.now)
	if plan != nil {
		if plan.Fault != "" {
			w.t.Fatalf("%s", plan.Fault)
		}
		w.inFlight = append(w.inFlight, plan)
	}
	return plan != nil
}

func (w *world) land(i int) {
	plan := w.inFlight[i]
	w.inFlight = slices.Delete(w.inFlight, i, i+1)
	err := w.write(plan)
	if err != nil && !errors.Is(err, store.ErrStale) {
		w.t.Fatalf("%v", err)
	}
	w.scheduler.Landed(plan, err != nil)
}

func (w *world) control() (acted bool) {
	for _, step := range []workload.Step{deploy.Step, pace.Step} {
		if command, _ := step(w.state(), w.now); command != nil {
			w.must(command)
			acted = true
		}
	}
	return acted
}

// settle lets the leader do all that it has to.
func (w *world) settle() {
	for range 1000 {
		if w.plan(); len(w.inFlight) > 0 {
			w.land(0)
		} else if !w.control() {
			return
		}
	}
	story := w.tell(w.beginning)
	w.t.Fatalf("the leader never comes to rest; the story ends:\n%s", strings.Join(story[max(0, len(story)-20):], "\n"))
}

func (w *world) report(alloc *model.Alloc, status model.ClientStatus, health model.Health) {
	// Even the report of an end has the service, so that nothing rests on the node to withdraw it.
	w.must(&store.ReportAllocs{Node: alloc.NodeID, Reports: []model.AllocReport{{
		ID: alloc.ID, Status: status, Health: health, Deployment: alloc.Deployment, Services: []model.Registration{registrationOf(alloc)},
		Turn: turnReport(alloc, health),
	}}})
}

// obey has every ready node do as it is told, with success.
func (w *world) obey() (acted bool) {
	for _, alloc := range slices.Collect(store.AllocsByAge.All(w.state())) {
		switch node := store.Nodes.Get(w.state(), alloc.NodeID); {
		case node == nil || node.Status != model.NodeReady || alloc.Status.Terminal():
			continue
		case !alloc.Live():
			w.report(alloc, model.AllocComplete, model.HealthUnset)
		case alloc.Status != model.AllocRunning || alloc.Health == model.HealthUnset || alloc.Turn.Open:
			w.report(alloc, model.AllocRunning, model.Healthy)
		default:
			continue
		}
		acted = true
	}
	return acted
}

func idOf(name string) model.ID {
	sum := sha256.Sum256([]byte(name))
	return model.ID(sum[:16])
}

func keyOf(job string) model.JobKey {
	return model.JobKey{Namespace: model.DefaultNamespace, JobID: job}
}

// settings are the key=value words of a line.
type settings map[string]string

func (s settings) number(key string, absent int) int {
	if n, err := strconv.Atoi(s[key]); err == nil {
		return n
	}
	return absent
}

func (s settings) duration(key string) time.Duration {
	d, _ := time.ParseDuration(s[key])
	return d
}

func (s settings) node(name string) *store.RegisterNode {
	return &store.RegisterNode{Fingerprint: model.Fingerprint{
		ID: idOf(name), Name: name, Datacenter: cmp.Or(s["dc"], "dc1"), NodePool: cmp.Or(s["pool"], model.DefaultPool),
		Meta: model.NewLabels(s), HostVolumes: s.hostVolumes(),
		Drivers: map[string]model.Driver{"raw_exec": {Detected: true, Healthy: true}},
		NodeResources: model.NodeResources{
			CPU:    model.NodeCPU{Shares: 4000, TotalCores: 4, Cores: []uint16{0, 1, 2, 3}},
			Memory: model.Memory{MemoryMB: int64(s.number("memory", 1000))}, Disk: model.Disk{DiskMB: 10000},
			NodeNetworks:   []model.NodeNetwork{{Addresses: []model.NodeAddress{{Alias: "default", Address: "127.0.0.1"}}}},
			MinDynamicPort: 9000, MaxDynamicPort: 8999 + s.number("ports", 100),
		},
	}}
}

// job returns a job of one group. A change of its image needs a restart.
func (s settings) job(name string) (*store.RegisterJob, error) {
	task := &api.Task{
		Name: "t", Driver: "raw_exec", Config: map[string]any{"command": cmp.Or(s["image"], "a")},
		Resources: &api.Resources{MemoryMB: new(s.number("memory", 100))},
	}
	group := &api.TaskGroup{
		Name: &name, Count: new(s.number("count", 1)), Tasks: []*api.Task{task},
		EphemeralDisk: &api.EphemeralDisk{Sticky: new(s["sticky"] != "")},
		Services:      []*api.Service{{Name: cmp.Or(s["service"], name)}},
	}
	job := &api.Job{
		ID: &name, Type: new(cmp.Or(s["type"], "service")), Priority: new(s.number("priority", 50)),
		Namespace: new(cmp.Or(s["namespace"], model.DefaultNamespace)), NodePool: new(s["pool"]), TaskGroups: []*api.TaskGroup{group},
	}
	if kind := model.JobType(*job.Type); !kind.Finite() {
		group.Update = &api.UpdateStrategy{
			MaxParallel: new(s.number("parallel", 1)), Canary: new(s.number("canary", 0)),
			AutoPromote: new(s["promote"] == "auto"), AutoRevert: new(s["revert"] == "auto"),
		}
	}
	for key, value := range s {
		switch key {
		case "cores":
			task.Resources.Cores = new(s.number(key, 0))
		case "port":
			port := []api.Port{{Label: "http", Value: s.number(key, 0)}}
			if group.Networks = []*api.NetworkResource{{ReservedPorts: port}}; value == "any" {
				group.Networks = []*api.NetworkResource{{DynamicPorts: port}}
			}
		case "volume":
			group.Volumes = s.volumeBlocks()
		case "on":
			group.Constrain(api.NewConstraint("${meta.rack}", "=", value))
		case "distinct":
			if value == "hosts" {
				group.Constrain(api.NewConstraint("", model.DistinctHosts, "true"))
			} else {
				group.Constrain(api.NewConstraint("${meta."+value+"}", model.DistinctProperty, ""))
			}
		case "prefer":
			group.AddAffinity(api.NewAffinity("${meta.rack}", "=", value, 50))
		case "spread":
			spread := api.NewSpread("${meta.rack}", 100, nil)
			if rack, percent, ok := strings.Cut(value, ":"); ok {
				spread.SpreadTarget = []*api.SpreadTarget{api.NewSpreadTarget(rack, uint8(settings{"n": percent}.number("n", 0)))}
			}
			group.AddSpread(spread)
		case "attempts":
			group.ReschedulePolicy = &api.ReschedulePolicy{
				Attempts: new(s.number(key, 0)), Interval: new(24 * time.Hour), Unlimited: new(false),
				Delay: new(10 * time.Second), DelayFunction: new("constant"),
			}
		case "lost_after":
			group.Disconnect = &api.DisconnectStrategy{LostAfter: new(s.duration(key)), Replace: new(s["replace"] != "no"), Reconcile: new(cmp.Or(s["keep"], "best_score"))}
		case "stop_after":
			group.Disconnect = &api.DisconnectStrategy{StopOnClientAfter: new(s.duration(key))}
		}
	}
	spec, _, err := jobspec.Compile(s.withHolds(s.withMoves(form.Of(job))))
	if err != nil {
		return nil, err
	}
	return &store.RegisterJob{Spec: *spec}, nil
}
