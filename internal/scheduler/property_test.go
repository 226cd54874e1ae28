package scheduler

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

var (
	nodeNames = []string{"n1", "n2", "n3"}
	jobTypes  = map[string]string{"web": "service", "api": "service", "etl": "batch", "log": "system"}
	jobNames  = []string{"web", "api", "etl", "log"}
)

func pick(t *rapid.T, label string, from ...string) string {
	return rapid.SampledFrom(from).Draw(t, label)
}

// disturb does one thing at random. Plans are made and land as steps of their own, in
// any order, so that every command can come between a decision and its effect.
func (w *world) disturb(t *rapid.T) {
	node, job := pick(t, "node", nodeNames...), pick(t, "job", jobNames...)
	switch deed := pick(t, "deed", "job", "job", "job", "plan", "plan", "plan", "land", "land", "settle", "settle", "step", "step",
		"alloc", "alloc", "node", "node", "operate", "operate", "machine", "volume", "wait", "control", "elect", "collect", "hold", "hold", "hold"); deed {
	case "job":
		s := settings{"type": jobTypes[job], "image": pick(t, "image", "a", "b"), "memory": "200", "priority": pick(t, "priority", "20", "50", "80")}
		s["parallel"], s["canary"], s["revert"] = pick(t, "parallel", "1", "2"), pick(t, "canary", "0", "0", "1", "2"), pick(t, "revert", "", "auto")
		if job != "log" {
			s["count"] = strconv.Itoa(rapid.IntRange(0, 4).Draw(t, "count"))
		}
		switch pick(t, "wish", "", "port", "ports", "cores", "disconnect", "volume") {
		case "port":
			if s["port"] = "9000"; job == "log" { // or it would leave the others no node at all
				s["port"] = "9100"
			}
		case "ports":
			s["port"] = "any"
		case "cores":
			s["cores"] = "2"
		case "volume":
			if job != "log" { // or it would leave the others no volume at all
				s["volume"], s["mode"], s["read"] = "data", pick(t, "mode", "", "single-writer"), pick(t, "read", "", "", "only")
			}
		case "disconnect":
			s["lost_after"] = "1m"
		}
		s.drawMoves(t)
		wishHolds(t, s)
		register, err := s.job(job)
		if err == nil {
			err = w.write(register)
		}
		if err != nil && !strings.Contains(err.Error(), "would make a cycle") {
			t.Fatal(err)
		}
	case "hold":
		w.disturbHolds(t)
	case "plan":
		w.plan()
	case "land":
		if len(w.inFlight) > 0 {
			w.land(rapid.IntRange(0, len(w.inFlight)-1).Draw(t, "plan"))
		}
	case "settle":
		w.settle()
	case "alloc":
		live := slices.DeleteFunc(slices.Collect(store.Allocs.All(w.state())), func(a *model.Alloc) bool { return a.Status.Terminal() })
		if n := rapid.IntRange(0, 100).Draw(t, "alloc"); len(live) > 0 {
			_ = w.actOnAlloc(pick(t, "fate", "crash", "healthy", "unhealthy", "finish", "replace"), w.name(live[n%len(live)]))
		}
	case "node":
		w.must(settings{"ports": "3", "rack": node}.node(node))
	case "volume":
		_ = w.act([]string{pick(t, "verb", "volume", "volume", "delete"), "data", "node=" + node, "modes=" + pick(t, "modes", "single-writer", "writer,single-writer")})
	case "operate":
		_ = w.act([]string{pick(t, "verb", "promote", "promote", "pause", "resume", "abort", "stop", "purge", "rebalance", "change"), job})
	case "machine":
		_ = w.act([]string{pick(t, "verb", "down", "down", "drain", "drain", "ineligible", "eligible", "eligible", "forget"), node, "deadline=5m"})
	case "wait":
		w.now = w.now.Add(time.Duration(rapid.IntRange(1, 400).Draw(t, "seconds")) * time.Second)
	case "control":
		w.control()
	default:
		_ = w.act([]string{deed})
	}
}

func disturbed(t *rapid.T, check func(*world, *table.Commit)) *world {
	w := newWorld(t)
	feed := w.store.Follow()
	_ = w.act([]string{"configure", pick(t, "algorithm", "binpack", "spread"), "preempt=" + pick(t, "preempt", "", "yes")})
	for _, name := range nodeNames {
		w.must(settings{"ports": "3"}.node(name))
	}
	for range rapid.IntRange(1, 120).Draw(t, "steps") {
		w.disturb(t)
		for commit := range feed.Commits() {
			check(w, commit)
		}
	}
	return w
}

func TestNoNodeIsEverOvercommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		disturbed(t, func(_ *world, commit *table.Commit) {
			for node := range store.Nodes.All(commit) {
				free, taken := node.Capacity(), map[string]bool{}
				claim := func(what string) {
					if taken[what] {
						t.Fatalf("%s of %s is given out twice at index %d", what, node.Name, commit.Index)
					}
					taken[what] = true
				}
				for alloc := range store.AllocsByNode.Of(commit, node.ID) {
					if !alloc.Live() {
						continue
					}
					free = free.Minus(alloc.Demand())
					for _, port := range alloc.Ports {
						claim(fmt.Sprint("port ", port))
					}
					for _, core := range alloc.Cores {
						claim(fmt.Sprint("core ", core))
					}
				}
				if !free.Holds(model.Capacity{}) {
					t.Fatalf("%s has %+v free at index %d", node.Name, free, commit.Index)
				}
			}
		})
	})
}

// A plan may replace at most max_parallel allocations, less those of the new version that are not healthy yet.
func TestRollingUpdatesKeepToMaxParallel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		disturbed(t, func(_ *world, commit *table.Commit) {
			for _, change := range store.Allocs.Changes(commit) {
				alloc := change.Row()
				previous := store.Allocs.Get(commit, alloc.Previous)
				if change.Old != nil || alloc.Canary || previous == nil || previous.AllocModifyIndex != commit.Index ||
					previous.DesiredDescription != "alloc is being updated due to job update" || alloc.Deployment.IsZero() {
					continue
				}
				unproven := 0
				for other := range store.AllocsByJob.Of(commit, alloc.Job.Key()) {
					replaces := store.Allocs.Get(commit, other.Previous)
					newNode := alloc.Job.Type.PerNode() && (replaces == nil || replaces.DesiredDescription != previous.DesiredDescription)
					if other.Deployment == alloc.Deployment && other.CreateIndex >= alloc.Job.JobModifyIndex && other.Live() && other.Health == model.HealthUnset && other.Status != model.AllocUnknown && !newNode {
						unproven++
					}
				}
				if limit := alloc.TaskGroup().Update.MaxParallel; unproven > limit {
					t.Fatalf("%s has %d unproven at index %d, and max_parallel is %d", alloc.Job.ID, unproven, commit.Index, limit)
				}
			}
		})
	})
}

// Once the troubles end and there is room, every job comes to its count, with each index once.
func TestEveryJobConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := disturbed(t, func(*world, *table.Commit) {})
		_ = w.act([]string{"limit"})
		w.settle()
		nodes := slices.Clone(nodeNames)
		for i := range 24 {
			nodes = append(nodes, fmt.Sprint("spare", i))
		}
		for _, name := range nodes {
			w.must(settings{"memory": "5000", "volumes": "data"}.node(name))
			w.must(&store.CancelDrain{ID: idOf(name), MarkEligible: true})
		}
		for range 6 {
			w.settle()
			for _, name := range jobNames {
				for _, verb := range []string{"run", "resume", "run", "promote"} {
					_ = w.act([]string{verb, name})
					w.settle()
				}
			}
			w.now = w.now.Add(2 * time.Minute)
		}
		for _, name := range []string{"web", "api"} {
			job := store.Jobs.Get(w.state(), keyOf(name))
			var got, want []string
			if store.Gates.Get(w.state(), keyOf(name)).Shut() {
				continue
			}
			if d := store.CurrentDeployment(w.state(), job); d != nil && d.Status != model.DeploymentSuccessful {
				// A failed deployment rests where it is, until the next version.
				if d.Active() && !stalled(w, d) {
					t.Fatalf("the deployment of %s is stuck: %+v; the story:\n%s", name, d, strings.Join(w.tell(w.beginning), "\n"))
				}
				continue
			}
			for i := 0; job != nil && !job.Stop && i < job.TaskGroups[0].Count; i++ {
				want = append(want, fmt.Sprintf("[%d]@%d", i, job.Version))
			}
			for alloc := range store.AllocsByJob.Of(w.state(), keyOf(name)) {
				if alloc.Live() {
					got = append(got, fmt.Sprintf("[%d]@%d", alloc.Index, alloc.Job.Version))
				}
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("%s runs %v, want %v; the story:\n%s", name, got, want, strings.Join(w.tell(w.beginning), "\n"))
			}
		}
		if len(w.scheduler.reserved) > 0 {
			t.Fatalf("%d reservations are left over", len(w.scheduler.reserved))
		}
	})
}

// stalled reports whether a deployment has a good reason to wait for its deadline.
func stalled(w *world, d *model.Deployment) bool {
	_, hasDeadline := d.Deadline()
	unhealthy := slices.ContainsFunc(store.AllocsByJob.List(w.state(), d.JobKey), func(a *model.Alloc) bool {
		return a.Deployment == d.ID && a.Health == model.Unhealthy && a.Live()
	})
	return hasDeadline && unhealthy || store.OpenEvals.First(w.state(), d.JobKey) != nil
}

func TestReplayAndRestoreGiveTheSameState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := disturbed(t, func(*world, *table.Commit) {})
		cut := rapid.IntRange(0, len(w.log)).Draw(t, "snapshot at")
		replayed, restored := store.New(), store.New()
		for i, data := range w.log {
			_, _ = apply(replayed, i+1, data)
			if i >= cut {
				_, _ = apply(restored, i+1, data)
			} else if i == cut-1 {
				var saved bytes.Buffer
				if err := store.Save(replayed.Snapshot(), &saved); err != nil {
					t.Fatal(err)
				}
				if err := restored.Load(&saved); err != nil {
					t.Fatal(err)
				}
			}
		}
		for how, other := range map[string]*store.Snapshot{"replay": replayed.Snapshot(), "restore": restored.Snapshot()} {
			sameRows(t, how, w.state(), other, store.Nodes)
			sameRows(t, how, w.state(), other, store.Pools)
			sameRows(t, how, w.state(), other, store.Jobs)
			sameRows(t, how, w.state(), other, store.History)
			sameRows(t, how, w.state(), other, store.Summaries)
			sameRows(t, how, w.state(), other, store.Evals)
			sameRows(t, how, w.state(), other, store.Gates)
			sameRows(t, how, w.state(), other, store.QuotaUsages)
			sameRows(t, how, w.state(), other, store.Allocs)
			sameRows(t, how, w.state(), other, store.Deployments)
			sameRows(t, how, w.state(), other, store.Moves)
			sameRows(t, how, w.state(), other, store.HostVolumes)
			sameRows(t, how, w.state(), other, store.CatalogServices)
			sameRows(t, how, w.state(), other, store.CatalogChecks)
			sameRows(t, how, w.state(), other, store.Cluster.Table)
			sameRows(t, how, w.state(), other, store.SchedulerConfig.Table)
		}
	})
}

func sameRows[K comparable, R table.Row](t *rapid.T, how string, want, got *store.Snapshot, in *table.Table[K, R]) {
	wanted, found := slices.Collect(in.All(want)), slices.Collect(in.All(got))
	if len(wanted) != len(found) || !slices.Equal(in.Marks(want), in.Marks(got)) {
		t.Fatalf("%s gives %d rows of %T with marks %v, want %d with %v", how, len(found), found, in.Marks(got), len(wanted), in.Marks(want))
	}
	for i := range wanted {
		if !cmp.Equal(wanted[i], found[i], cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })) {
			t.Fatalf("%s gives\n%+v, want\n%+v", how, found[i], wanted[i])
		}
	}
}
