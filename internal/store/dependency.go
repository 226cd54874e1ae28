package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// A goal is a job and a condition that another waits for it to meet.
type goal struct {
	job       model.JobKey
	condition string
}

var awaiting = table.Where(Gates, func(g *model.Gate) (goal, bool) {
	return goal{model.JobKey{Namespace: g.Namespace, JobID: g.Awaited}, g.Condition}, g.Stage == model.Awaiting
}, func(a, b goal) int { return cmp.Or(a.job.Compare(b.job), cmp.Compare(a.condition, b.condition)) })

// wakeDependents moves on those that wait for a job, if it now meets their condition.
func (k *gatekeeper) wakeDependents(key model.JobKey) {
	for _, condition := range []string{model.WhenComplete, model.WhenHealthy} {
		if g := (goal{key, condition}); awaiting.First(k.tx, g) != nil && k.standings.of(g).standing == model.DependencyMet {
			for _, gate := range awaiting.List(k.tx, g) {
				k.review(gate)
			}
		}
	}
}

// Standings judges dependencies. It remembers its verdicts, so it is good for one state.
type Standings struct {
	state    table.Reader
	verdicts map[goal]verdict
}

type verdict struct {
	standing model.Standing
	detail   string // in words that follow the job's name
}

// NewStandings returns a judge of the state.
func NewStandings(state table.Reader) *Standings { return &Standings{state, map[goal]verdict{}} }

// Unmet returns a hold for each of a job's dependencies that is not met at present.
func (s *Standings) Unmet(job *model.JobSpec) (holds []model.Hold) {
	for _, d := range job.DependsOn {
		if v := s.of(goalOf(job.Namespace, d)); v.standing != model.DependencyMet {
			holds = append(holds, model.Hold{
				Kind: model.HeldByDependency, Reason: awaitingText(d) + ", but that job " + v.detail, Job: d.Job, Condition: d.Condition,
				Standing: v.standing, Stuck: v.standing != model.DependencyUnderway && v.standing != model.DependencyMissing,
			})
		}
	}
	return holds
}

func awaitingText(d model.Dependency) string {
	return fmt.Sprintf("waits for job %q to be %s", d.Job, d.Condition)
}

func goalOf(namespace string, d model.Dependency) goal {
	return goal{model.JobKey{Namespace: namespace, JobID: d.Job}, d.Condition}
}

func (s *Standings) met(namespace string, d model.Dependency) bool {
	return s.of(goalOf(namespace, d)).standing == model.DependencyMet
}

func (s *Standings) of(g goal) verdict {
	v, known := s.verdicts[g]
	if !known {
		v = s.judge(Jobs.Get(s.state, g.job), g.condition)
		s.verdicts[g] = v
	}
	return v
}

func (s *Standings) judge(job *model.Job, condition string) verdict {
	switch {
	case job == nil:
		return verdict{model.DependencyMissing, "does not exist"}
	case job.Stop:
		return verdict{model.DependencyStopped, "is stopped"}
	case job.IsParent():
		return s.judgeParent(job, condition)
	case condition == model.WhenComplete && !job.Type.Finite():
		return verdict{model.DependencyEndless, fmt.Sprintf("is a %s job, which never completes", job.Type)}
	case Gates.Get(s.state, job.Key()).Shut():
		return verdict{model.DependencyUnderway, "is waiting itself"}
	case condition == model.WhenComplete && job.Status != model.JobDead:
		return verdict{model.DependencyUnderway, "is " + string(job.Status)}
	}
	switch d := CurrentDeployment(s.state, job); {
	case d != nil && d.Status == model.DeploymentFailed:
		return verdict{model.DependencyFailed, "has a failed deployment"}
	case d != nil && d.Active():
		return verdict{model.DependencyUnderway, "is being deployed"}
	case s.allWell(job):
		return verdict{standing: model.DependencyMet}
	case job.Status != model.JobDead:
		return verdict{model.DependencyUnderway, "does not have all its allocations running well"}
	case !some(AllocsByJob.Of(s.state, job.Key()), func(a *model.Alloc) bool { return a.Job.JobModifyIndex == job.JobModifyIndex }):
		return verdict{model.DependencyStopped, "has nothing to run"}
	}
	return verdict{model.DependencyFailed, "has failed"}
}

// judgeParent goes by the latest child, and for "complete" waits for the others to end too.
func (s *Standings) judgeParent(parent *model.Job, condition string) verdict {
	child := latestChild(s.state, parent.Key())
	switch {
	case condition == model.WhenComplete && HasLiveChild(s.state, parent.Key()):
		return verdict{model.DependencyUnderway, "has children that have not ended"}
	case child == nil:
		return verdict{model.DependencyUnderway, "has yet to run"}
	}
	v := s.judge(child, condition)
	v.detail = fmt.Sprintf("last ran as %q, which %s", child.ID, v.detail)
	return v
}

func latestChild(r table.Reader, parent model.JobKey) *model.Job {
	if summary := Summaries.Get(r, parent); summary != nil {
		return Jobs.Get(r, model.JobKey{Namespace: parent.Namespace, JobID: summary.LatestChild})
	}
	return nil
}

// allWell reports whether each of a job's seats has an allocation of the current version that is well, and none runs that is not.
func (s *Standings) allWell(job *model.Job) bool {
	type seat struct {
		group string
		index uint32
	}
	filled := map[seat]bool{}
	for alloc := range AllocsByJob.Of(s.state, job.Key()) {
		switch current := alloc.Job.JobModifyIndex == job.JobModifyIndex; {
		case alloc.Desired != model.DesiredRun:
		case !alloc.Well():
			if alloc.Live() || current && job.Type == model.SysBatch && alloc.Next.IsZero() {
				return false
			}
		case current:
			filled[seat{alloc.Group, alloc.Index}] = true
		}
	}
	seats := 0
	for _, group := range job.TaskGroups {
		seats += group.Count
	}
	return len(filled) > 0 && (job.Type.PerNode() || len(filled) >= seats)
}

// checkAcyclic refuses a job that would depend on itself.
func checkAcyclic(r table.Reader, job *model.JobSpec) error {
	if len(job.DependsOn) == 0 {
		return nil
	}
	// From each job that was reached, back to the one that depends on it. Breadth first, so the path is a shortest one.
	via := map[string]string{}
	for frontier := []*model.JobSpec{job}; len(frontier) > 0; frontier = frontier[1:] {
		for _, d := range frontier[0].DependsOn {
			if _, seen := via[d.Job]; seen {
				continue
			}
			if via[d.Job] = frontier[0].ID; d.Job == job.ID {
				path := []string{job.ID}
				for at := via[job.ID]; at != job.ID; at = via[at] {
					path = append(path, at)
				}
				slices.Reverse(path)
				return model.Invalidf("depends_on would make a cycle: %s -> %s", job.ID, strings.Join(path, " -> "))
			}
			if next := Jobs.Get(r, goalOf(job.Namespace, d).job); next != nil {
				frontier = append(frontier, &next.JobSpec)
			}
		}
	}
	return nil
}

// dependents holds the jobs that may yet ask after their dependencies, by the list of those. Children share their parent's list.
var dependents = table.Where(Jobs, func(j *model.Job) (model.JobKey, bool) {
	if len(j.DependsOn) == 0 || !mayRun(j) {
		return model.JobKey{}, false
	}
	return dependencyList(j), true
}, model.JobKey.Compare)

func dependencyList(job *model.Job) model.JobKey {
	var list strings.Builder
	for _, d := range job.DependsOn {
		list.WriteString(d.Job + " ")
	}
	return model.JobKey{Namespace: job.Namespace, JobID: list.String()}
}

// dependedOn returns the jobs that a dependency rests on. It reads each distinct list once.
func dependedOn(r table.Reader) map[model.JobKey]bool {
	needed := map[model.JobKey]bool{}
	for job := firstOf(dependents.All(r)); job != nil; {
		for _, d := range job.DependsOn {
			key := goalOf(job.Namespace, d).job
			needed[key] = true
			if child := latestChild(r, key); child != nil {
				needed[child.Key()] = true
			}
		}
		after := dependencyList(job)
		after.JobID += "\x00"
		job = firstOf(dependents.Range(r, table.Span[model.JobKey]{From: after}))
	}
	return needed
}
