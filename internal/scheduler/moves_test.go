package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// withMoves adds the settings `moves` (migrate's max_parallel), `overlap` and `rolling`.
func (s settings) withMoves(job *form.Job) *form.Job {
	group := job.TaskGroups[0]
	if s["moves"] != "" || s["overlap"] != "" {
		group.Migrate = &form.Migrate{MigrateStrategy: api.MigrateStrategy{MaxParallel: new(s.number("moves", 1))}, StartBeforeStop: new(s["overlap"] != "")}
	}
	if s["rolling"] != "" {
		group.Tasks[0].Templates = []*api.Template{{EmbeddedTmpl: new("x"), DestPath: new("local/x"), ChangeMode: new(model.RollingRestart)}}
	}
	return job
}

// drawMoves gives a random job those of the settings that it may have.
func (s settings) drawMoves(t *rapid.T) {
	if s["type"] == "service" {
		s["moves"], s["spread"] = pick(t, "moves", "1", "2"), "even"
		if s["mode"] == "" {
			s["overlap"] = pick(t, "overlap", "", "yes", "yes")
		}
	}
	if s["type"] != "batch" {
		s["rolling"] = pick(t, "rolling", "", "yes")
	}
}

// rebalance does as the API does, for one job or with no name for all.
func (w *world) rebalance(name string) (Rebalancing, error) {
	jobs := slices.DeleteFunc(slices.Collect(store.Jobs.All(w.state())), func(job *model.Job) bool { return name != "" && job.ID != name })
	r := Rebalance(w.state(), model.DefaultPool, jobs)
	for i := range r.Moves {
		r.Moves[i].Rebalance = idOf(fmt.Sprint("rebalance", len(w.log)))
	}
	return r, w.write(&store.AddMoves{Moves: r.Moves})
}

func (w *world) actOnMoves(verb, name string) (err error) {
	var r Rebalancing
	switch verb {
	case "rebalance":
		r, err = w.rebalance(name)
	case "cancel":
		err = w.write(&store.CancelMoves{Jobs: []model.JobKey{keyOf(name)}})
	case "change": // what its templates read
		for _, alloc := range store.AllocsByJob.List(w.state(), keyOf(name)) {
			if node := store.Nodes.Get(w.state(), alloc.NodeID); alloc.Live() && alloc.TaskGroup().RestartsInTurns() && node != nil && node.Status == model.NodeReady {
				changed := *alloc
				changed.Turn.Wanted = true
				w.report(&changed, model.AllocRunning, model.HealthUnset)
			}
		}
	case "rolls":
		for _, roll := range store.RollsOf(w.state(), keyOf(name)) {
			w.said = append(w.said, fmt.Sprintf("%s: %s, %d restarting, %d failed, %d waiting", roll.Group, roll.Status, len(roll.Restarting), len(roll.Failed), roll.Waiting))
		}
	}
	for _, m := range r.Measures {
		if m.Before != m.After {
			w.said = append(w.said, fmt.Sprintf("%s: %.3g to %.3g", m.Aim, m.Before, m.After))
		}
	}
	for _, left := range r.LeftAlone {
		w.said = append(w.said, fmt.Sprintf("%d of %s left alone: %s", left.Allocs, left.Group, left.Reason))
	}
	return err
}

// turnReport gives a verdict to the turn as well, if that is open.
func turnReport(alloc *model.Alloc, health model.Health) model.TurnReport {
	if alloc.Turn.Open && health != model.HealthUnset {
		return model.TurnReport{Given: alloc.Turn.Given, Health: health}
	}
	return model.TurnReport{Wanted: alloc.Turn.Wanted}
}

func (w *world) tellMoves(commit *table.Commit) (story []string) {
	for _, change := range store.Moves.Changes(commit) {
		if move := change.New; move != nil && move.Status == model.MoveDropped {
			story = append(story, fmt.Sprintf("%s[%d] dropped: %s", move.Group, move.Index, store.Moves.Get(commit, move.MoveKey).StatusDescription))
		}
	}
	for i, line := range story { // IDs depend on all that came before
		if before, after, ok := strings.Cut(line, "its replacement "); ok {
			story[i] = before + "its replacement" + after[8:]
		}
	}
	return story
}

// checkMoves returns a check of each commit: an allocation that hands over is stopped only for a
// replacement, a healthy one if it says so; and turns and moves keep to their limits.
func checkMoves(t *rapid.T) func(*world, *table.Commit) {
	healthy := map[model.ID]bool{}
	return func(w *world, commit *table.Commit) {
		fail := func(format string, args ...any) {
			t.Fatalf("at index %d %s; the story:\n%s", commit.Index, fmt.Sprintf(format, args...), strings.Join(w.tell(w.beginning), "\n"))
		}
		for _, change := range store.Allocs.Changes(commit) {
			old, alloc := change.Old, change.New
			if old == nil || alloc == nil {
				continue
			}
			healthy[alloc.ID] = healthy[alloc.ID] || alloc.Health == model.Healthy
			others := slices.DeleteFunc(store.AllocsByJob.List(commit, alloc.Job.Key()), func(a *model.Alloc) bool { return a.ID == alloc.ID || a.Group != alloc.Group })
			if old.Leaving() && alloc.DesiredDescription == "alloc is being migrated" && !alloc.Transition.Has(model.Migrate|model.Replace) {
				overlaps := alloc.TaskGroup().StartsBeforeStop() && store.Jobs.Get(commit, alloc.Job.Key()).Group(alloc.Group).StartsBeforeStop()
				if !slices.ContainsFunc(others, func(a *model.Alloc) bool { return a.Index == alloc.Index && (healthy[a.ID] || !overlaps) }) {
					fail("%s was stopped with nothing to take over", w.name(alloc))
				}
			}
			if alloc.Turn.Given != old.Turn.Given && !alloc.Turn.Failed {
				restarting := 1
				for _, other := range others {
					if other.Restarting() && other.Next.IsZero() {
						restarting++
					}
					if other.Turn.Failed && other.Live() && other.Next.IsZero() && other.Seat() != alloc.Seat() {
						fail("%s got a turn after %s had failed its own", w.name(alloc), w.name(other))
					}
				}
				if restarting > 2 || restarting > alloc.TaskGroup().Update.MaxParallel && !slices.ContainsFunc(others, func(a *model.Alloc) bool { return a.Job != alloc.Job }) {
					fail("%d of %s restart at once", restarting, alloc.Job.ID)
				}
			}
		}
		begun := map[model.JobKey]int{}
		for move := range store.BegunMoves.All(commit) {
			if alloc := store.Allocs.Get(commit, move.AllocID); alloc != nil && alloc.Leaving() {
				if begun[move.JobKey]++; begun[move.JobKey] > alloc.TaskGroup().Migrate.MaxParallel {
					fail("%d of %s move at once", begun[move.JobKey], move.JobID)
				}
			}
		}
	}
}

func TestMovesAndTurnsCostNoMoreThanTheirLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { disturbed(t, checkMoves(t)) })
}

// The same from a fleet at work, where moves and turns are most of what happens.
func TestMovesAndTurnsEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, check := newWorld(t), checkMoves(t)
		feed := w.store.Follow()
		do := func(line string) {
			_ = w.act(strings.Fields(line))
			for commit := range feed.Commits() {
				check(w, commit)
			}
		}
		job := func() string {
			return "job web rolling=yes spread=even count=" + pick(t, "count", "3", "4") + " overlap=" + pick(t, "overlap", "", "yes", "yes") + " moves=" + pick(t, "moves", "1", "2") +
				" image=" + pick(t, "image", "a", "a", "b") + " lost_after=" + pick(t, "lost_after", "0s", "1m")
		}
		for _, line := range []string{"node n1 rack=n1", job(), "settle", "run", "node n2 rack=n2", "node n3 rack=n3"} {
			do(line)
		}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			node, alloc := pick(t, "node", nodeNames...), "web["+pick(t, "index", "0", "1", "2", "3")+"]"
			switch deed := pick(t, "deed", "plan", "plan", "land", "land", "control", "settle", "settle", "step", "step", "web", "web", "node", "node", "alloc", "alloc", "job", "elect"); deed {
			case "plan":
				w.plan()
			case "land":
				if len(w.inFlight) > 0 {
					w.land(0)
				}
			case "control":
				w.control()
			case "web":
				do(pick(t, "verb", "rebalance", "rebalance", "change", "change", "cancel") + " web")
			case "node":
				do(pick(t, "verb", "drain", "drain", "eligible", "eligible", "down", "node") + " " + node + " deadline=5m rack=" + node)
			case "alloc":
				do(pick(t, "fate", "healthy", "unhealthy", "crash", "replace") + " " + alloc)
			case "job":
				do(pick(t, "or wait", job(), "wait 1m"))
			default:
				do(deed)
			}
		}
		for _, node := range nodeNames {
			do("node " + node + " memory=5000 rack=" + node)
			do("eligible " + node)
		}
		do("job web rolling=yes count=4 overlap=yes image=c") // since a failed deployment rests where it is
		for range 4 {
			for _, line := range []string{"settle", "run", "change web", "settle", "run", "wait 1m", "evaluate web force=yes"} {
				do(line)
			}
		}
		live := slices.DeleteFunc(store.AllocsByJob.List(w.state(), keyOf("web")), func(a *model.Alloc) bool { return !a.Live() })
		if rolls := store.RollsOf(w.state(), keyOf("web")); len(live) != 4 || rolls != nil || store.OpenMoves.Len(w.state()) > 0 ||
			slices.ContainsFunc(live, func(a *model.Alloc) bool { return a.Leaving() || !a.Serves() || !a.Next.IsZero() }) {
			t.Fatalf("%d are live and the rolls are %v; the story:\n%s", len(live), rolls, strings.Join(w.tell(w.beginning), "\n"))
		}
	})
}

// On a fleet where nothing else happens, every move is made, to the measures that were promised.
func TestARebalanceDoesAsItSaysAndASecondDoesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, check := newWorld(t), checkMoves(t)
		feed := w.store.Follow()
		addNodes := func(prefix string) {
			for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
				w.must(settings{"rack": pick(t, "rack", "a", "b", "c", ""), "memory": pick(t, "memory", "600", "1000", "2000")}.node(prefix + strconv.Itoa(i)))
			}
		}
		configure := func() { _ = w.act([]string{"configure", pick(t, "algorithm", "binpack", "spread")}) }
		configure()
		addNodes("old")
		for i := range rapid.IntRange(1, 6).Draw(t, "jobs") {
			line := fmt.Sprintf("job j%d count=%d memory=%s moves=%s overlap=%s %s %s", i, rapid.IntRange(1, 5).Draw(t, "count"), pick(t, "memory", "100", "200", "300"),
				pick(t, "moves", "1", "3"), pick(t, "overlap", "", "yes"), pick(t, "wish", "", "", "spread=even", "spread=a:70", "prefer=a"),
				pick(t, "limit", "", "", "", "distinct=hosts", "distinct=rack", "port=80", "on=a", "cores=1"))
			if err := w.act(strings.Fields(line)); err != nil {
				t.Fatal(err)
			}
			w.settle()
		}
		addNodes("new")
		configure()
		w.settle()
		_ = w.act([]string{"run"})
		for job := range store.Jobs.All(w.state()) { // or it would take the room that moves free
			if store.OpenEvals.First(w.state(), job.Key()) != nil {
				w.must(&store.StopJob{Job: job.Key(), Purge: true})
			}
		}
		w.settle()
		first, err := w.rebalance("")
		if w.settle(); err != nil {
			t.Fatal(err)
		}
		_ = w.act([]string{"run"})
		for commit := range feed.Commits() {
			check(w, commit)
		}
		for move := range store.Moves.All(w.state()) {
			if move.Status != model.MoveDone {
				t.Fatalf("%+v; the story:\n%s", move, strings.Join(w.tell(w.beginning), "\n"))
			}
		}
		second, _ := w.rebalance("")
		for i, m := range second.Measures {
			if len(second.Moves) > 0 || m.Before != first.Measures[i].After {
				t.Fatalf("the first had %+v, and the second %+v; the story:\n%s", first, second, strings.Join(w.tell(w.beginning), "\n"))
			}
		}
	})
}
