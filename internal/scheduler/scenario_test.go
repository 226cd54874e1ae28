package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// TestScenarios plays the stories in testdata. The lines under `given` set the scene, and
// those under `when` print what comes of them. An allocation is GROUP[INDEX]@VERSION/NODE.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var w *world
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "given" {
				w = newWorld(t)
			}
			feed, story := w.store.Follow(), []string{}
			for line := range strings.Lines(d.Input) {
				err := w.act(strings.Fields(line))
				w.settle()
				if story = append(story, w.tell(feed)...); err != nil {
					story = append(story, "refused: "+err.Error())
				}
				if err != nil && d.Cmd == "given" {
					d.Fatalf(t, "%s: %v", line, err)
				}
			}
			if d.Cmd == "given" {
				return ""
			}
			return strings.Join(story, "\n")
		})
	})
}

func (w *world) act(words []string) error {
	verb, name, s := words[0], "", settings{}
	for _, word := range words[1:] {
		if key, value, ok := strings.Cut(word, "="); ok {
			s[key] = value
		} else {
			name = word
		}
	}
	var deployment model.ID
	if d := store.LatestDeployment(w.state(), keyOf(name)); d != nil {
		deployment = d.ID
	}
	config := *store.SchedulerConfig.Get(w.state())
	config.PreemptionConfig.ServiceSchedulerEnabled = s["preempt"] != ""
	config.SchedulerAlgorithm = model.Algorithm(name)
	if command, ok := map[string]store.Command{
		"node":       s.node(name),
		"down":       &store.MarkNodesDown{IDs: []model.ID{idOf(name)}},
		"forget":     &store.PurgeNode{ID: idOf(name)},
		"ineligible": &store.SetEligibility{ID: idOf(name), Eligibility: model.Ineligible},
		"eligible":   &store.CancelDrain{ID: idOf(name), MarkEligible: true},
		"drain":      &store.DrainNode{ID: idOf(name), Deadline: s.duration("deadline")},
		"stop":       &store.StopJob{Job: w.jobNamed(name)},
		"purge":      &store.StopJob{Job: w.jobNamed(name), Purge: true},
		"evaluate":   &store.EvaluateJob{Job: w.jobNamed(name), ForceReschedule: s["force"] != ""},
		"promote":    &store.PromoteDeployment{ID: deployment},
		"pause":      &store.PauseDeployment{ID: deployment, Pause: true},
		"resume":     &store.PauseDeployment{ID: deployment},
		"abort":      &store.FailDeployment{ID: deployment},
		"collect":    w.collection(),
		"configure":  &store.SetSchedulerConfig{Config: config},
	}[verb]; ok {
		return w.write(command)
	}
	switch verb {
	case "job":
		register, err := s.job(name)
		if err != nil {
			return err
		}
		return w.write(register)
	case "volume", "delete", "unclaim":
		return w.actOnVolume(verb, name, s)
	case "rebalance", "cancel", "change", "rolls":
		return w.actOnMoves(verb, name)
	case "settle":
		w.settle()
	case "dispatch", "revert", "scale", "quota", "limit", "sweep", "status":
		return w.actOnHold(verb, name, s)
	case "wait":
		d, err := time.ParseDuration(name)
		w.now = w.now.Add(d)
		return err
	case "elect":
		w.elect()
	case "step":
		w.obey()
	case "run":
		for w.obey() {
			w.settle()
		}
	default:
		return w.actOnAlloc(verb, name)
	}
	return nil
}

// collection offers every allocation and evaluation as garbage, whatever its age.
func (w *world) collection() *store.Collect {
	c := &store.Collect{Before: store.Cutoffs{Eval: w.now, BatchEval: w.now}}
	for alloc := range store.Allocs.All(w.state()) {
		c.Allocs = append(c.Allocs, alloc.ID)
	}
	for eval := range store.Evals.All(w.state()) {
		c.Evals = append(c.Evals, eval.ID)
	}
	return c
}

func (w *world) actOnAlloc(verb, name string) error {
	for alloc := range table.Reverse(store.AllocsByAge, w.state(), table.Span[uint64]{}) {
		if !strings.HasPrefix(w.name(alloc), name) {
			continue
		}
		switch verb {
		case "healthy":
			w.report(alloc, model.AllocRunning, model.Healthy)
		case "unhealthy":
			w.report(alloc, model.AllocRunning, model.Unhealthy)
		case "crash":
			w.report(alloc, model.AllocFailed, model.Unhealthy)
		case "finish":
			w.report(alloc, model.AllocComplete, model.HealthUnset)
		case "replace":
			return w.write(&store.StopAlloc{ID: alloc.ID})
		default:
			return fmt.Errorf("no verb %q", verb)
		}
		return nil
	}
	return fmt.Errorf("no allocation %q", name)
}

func (w *world) name(alloc *model.Alloc) string {
	node := "?"
	if n := store.Nodes.Get(w.state(), alloc.NodeID); n != nil {
		node = n.Name
	}
	return fmt.Sprintf("%s[%d]@%d/%s", cmp.Or(alloc.Job.Meta["as"], alloc.Group), alloc.Index, alloc.Job.Version, node)
}

// tell describes each commit that a user would notice.
func (w *world) tell(feed *table.Feed) (story []string) {
	story, w.said = w.said, nil
	for commit := range feed.Commits() {
		deeds := map[string][]string{}
		for _, change := range store.Allocs.Changes(commit) {
			if deed := deedOf(change.Old, change.New); deed != "" {
				deeds[deed] = append(deeds[deed], w.name(change.New))
			}
		}
		for _, deed := range slices.Sorted(maps.Keys(deeds)) {
			story = append(story, deed+" "+strings.Join(slices.Sorted(slices.Values(deeds[deed])), " "))
		}
		story = append(story, w.tellMoves(commit)...)
		for _, change := range store.Evals.Changes(commit) {
			if eval := change.New; eval != nil && eval.Status == model.EvalComplete {
				for _, group := range slices.Sorted(maps.Keys(eval.FailedTGAllocs)) {
					why := eval.FailedTGAllocs[group]
					story = append(story, fmt.Sprintf("%s: %d wait; filtered %v, exhausted %v", group, eval.QueuedAllocations[group], why.ConstraintFiltered, why.DimensionExhausted))
				}
			}
		}
		for _, change := range store.Deployments.Changes(commit) {
			if d := change.New; d != nil && change.Old != nil && d.StatusDescription != change.Old.StatusDescription {
				story = append(story, fmt.Sprintf("%s@%d: %s", d.JobID, d.JobVersion, d.StatusDescription))
			}
		}
		for _, change := range store.Nodes.Changes(commit) {
			switch old, node := change.Old, change.New; {
			case old == nil || node == nil:
			case old.Status != node.Status:
				story = append(story, node.Name+" is "+string(node.Status))
			case old.DrainStrategy != nil && node.DrainStrategy == nil:
				story = append(story, node.Name+": drain "+node.LastDrain.Status)
			}
		}
	}
	return story
}

func deedOf(old, alloc *model.Alloc) string {
	switch {
	case alloc == nil:
	case old == nil && alloc.Canary:
		return "canary"
	case old == nil && len(alloc.Reschedules) > 0:
		return fmt.Sprintf("reschedule (attempt %d)", len(alloc.Reschedules))
	case old == nil:
		return "place"
	case old.Status != alloc.Status && (alloc.Status == model.AllocLost || alloc.Status == model.AllocUnknown):
		return alloc.Status.String()
	case old.Live() && alloc.Desired != model.DesiredRun:
		return alloc.Desired.String()
	case old.Job != alloc.Job:
		return "update"
	case old.Turn.Given != alloc.Turn.Given:
		return "turn"
	}
	return ""
}
