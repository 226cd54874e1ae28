package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/scheduler/place"
	"github.com/muster/muster/internal/store"
)

// maxGroups is how many unplaced groups are explained, since each takes trials.
const maxGroups = 10

// A blockage is a group that is not all placed.
type blockage struct {
	Inquiry
	group     *model.TaskGroup
	queued    int
	trial     *scheduler.Trial
	shortfall *model.Shortfall
}

func (q Inquiry) unplaced() (findings []Finding) {
	if store.Gates.Get(q.State, q.Job.Key()).Shut() { // the fleet of today says little of when it opens
		return nil
	}
	var trial *scheduler.Trial
	idle := q.Job.Type.PerNode() && store.AllocsByJob.First(q.State, q.Job.Key()) == nil // nothing is queued where no node suits
	for _, summary := range store.Summaries.Get(q.State, q.Job.Key()).Groups {
		group := q.Job.Group(summary.Name)
		if group == nil || summary.Queued == 0 && !idle || len(findings) == maxGroups {
			continue
		}
		if trial == nil {
			trial = scheduler.NewTrial(q.State, q.Job)
		}
		b := blockage{q, group, summary.Queued, trial, trial.Group(group).Shortfall(true)}
		if b.shortfall.NodesEvaluated == 0 || b.shortfall.NodesFiltered+b.shortfall.NodesExhausted > 0 && !trial.Fits(&q.Job.JobSpec, group) {
			findings = append(findings, b.finding())
		}
	}
	return findings
}

func (b blockage) finding() Finding {
	finding := Finding{Kind: Constraint, Group: b.group.Name}
	if b.shortfall.NodesExhausted > 0 {
		finding.Kind = Capacity
	}
	switch {
	case !b.Job.Type.PerNode():
		finding.Cause = fmt.Sprintf("%d of %d not placed. ", b.queued, max(b.queued, b.group.Count))
	case b.queued > 0:
		finding.Cause = fmt.Sprintf("Not placed on %s. ", english.Plural(b.queued, "node", ""))
	}
	finding.Cause += b.obstacles()
	if finding.Fix = b.remedy(); b.behindGang() {
		finding.Fix += " While room is kept for the gang, this job may need the higher priority too."
	}
	return finding
}

// obstacles says what keeps the group off each node.
func (b blockage) obstacles() string {
	s := b.shortfall
	switch {
	case s.NodesInPool == 0:
		return fmt.Sprintf("No node in the pool %q takes new work.", b.Job.NodePool)
	case s.NodesEvaluated == 0:
		return fmt.Sprintf("No node that takes new work is in the datacenter %s.", english.WordSeries(quoted(b.Job.Datacenters), "or"))
	}
	var parts []string
	add := func(count int, one, many, rest string) {
		subject := strconv.Itoa(count)
		if len(parts) == 0 {
			subject = english.Plural(count, "node", "")
		}
		parts = append(parts, subject+" "+english.PluralWord(count, one, many)+" "+rest)
	}
	g := b.trial.Group(b.group)
	for _, dimension := range commonest(s.DimensionExhausted) {
		add(s.DimensionExhausted[dimension], "lacks", "lack", b.lack(g, dimension))
	}
	for _, reason := range commonest(s.ConstraintFiltered) {
		count := s.ConstraintFiltered[reason]
		switch missing, lacks := strings.CutPrefix(reason, "missing "); {
		case missing == "drivers":
			add(count, "lacks", "lack", "a working "+english.WordSeries(b.scarceDrivers(), "or")+" driver")
		case lacks:
			add(count, "lacks", "lack", missing)
		default:
			add(count, "fails", "fail", reason)
		}
	}
	return strings.Join(parts, ", ") + "."
}

func (b blockage) lack(g *place.Group, dimension string) string {
	i := slices.IndexFunc(resources, func(r resource) bool { return r.name == dimension && r.of != nil })
	if i < 0 {
		if port, ok := strings.CutPrefix(dimension, "network: reserved port collision "); ok {
			return "a free port " + port
		}
		return fmt.Sprintf("room (%s)", dimension)
	}
	r := resources[i]
	text := fmt.Sprintf("%d %s of %s", r.of(b.group.Demand()), r.unit, r.name)
	if node, free := g.Closest(dimension, r.of); node != nil && b.SeesNodes {
		text += fmt.Sprintf(" (the closest, %s, has %d)", node.Name, free)
	}
	return text
}

// scarceDrivers lists those of the group's that some node cannot run.
func (b blockage) scarceDrivers() []string {
	scarce := map[string]bool{}
	for node := range store.Nodes.All(b.State) {
		for _, task := range b.group.Tasks {
			if node.Schedulable() && !node.Drivers[task.Driver].Healthy {
				scarce[task.Driver] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(scarce))
}

func commonest(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

func quoted(words []string) (quoted []string) {
	for _, word := range words {
		quoted = append(quoted, strconv.Quote(word))
	}
	return quoted
}
