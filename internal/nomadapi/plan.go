package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/workload/periodic"
)

func (a *API) planRoutes() []route.Route {
	return []route.Route{{Put: "/v1/job/{job}/plan", Allow: anywhere(acl.PlanJob), Do: route.With(a.planJob)}}
}

type planRequest struct {
	submitted
	Diff bool
}

type planReply struct {
	JobModifyIndex     uint64
	Diff               *api.JobDiff
	Annotations        planAnnotations
	FailedTGAllocs     map[string]*model.Shortfall
	Holds              []model.Hold `json:",omitempty"`
	CreatedEvals       []*model.Eval
	NextPeriodicLaunch model.Instant
	Warnings           string
	Index              uint64
}

type planAnnotations struct {
	DesiredTGUpdates map[string]model.GroupUpdates
	PreemptedAllocs  []allocStub
}

func (a *API) planJob(r *route.Request, body *planRequest) (reply planReply, err error) {
	spec, warnings, err := a.compile(r, &body.submitted, acl.PlanJob)
	if err != nil {
		return reply, err
	}
	var before *model.JobSpec
	survey := a.Scheduler.Survey(a.Cluster.Store)
	if old := store.Jobs.Get(survey.State, spec.Key()); old != nil {
		before, reply.JobModifyIndex = &old.JobSpec, old.JobModifyIndex
	}
	state, err := a.Cluster.Store.Rehearse(survey.State, &store.RegisterJob{Spec: *spec})
	if err != nil {
		return reply, err
	}
	job := store.Jobs.Get(state, spec.Key())
	rehearsal := survey.Rehearse(state, job.Key(), model.Now())
	reply.Annotations.DesiredTGUpdates, reply.FailedTGAllocs = rehearsal.Updates, rehearsal.Shortfalls
	if store.Gates.Get(state, job.Key()).Shut() || job.IsParent() {
		reply.Holds = store.NewStandings(state).Unmet(&job.JobSpec)
	}
	if rehearsal.Hold != nil {
		reply.Holds = append(reply.Holds, *rehearsal.Hold)
	}
	readable := permitted(r, acl.ReadJob|acl.PlanJob)
	for _, alloc := range rehearsal.Evicted {
		stub := allocStub{} // another team's shows only in the count
		if readable(alloc.Job.Namespace) {
			stub = newAllocStub(state, alloc, false, false)
		}
		reply.Annotations.PreemptedAllocs = append(reply.Annotations.PreemptedAllocs, stub)
	}
	if len(rehearsal.Shortfalls) > 0 {
		reply.CreatedEvals = []*model.Eval{{
			JobKey: job.Key(), Type: job.Type, Priority: job.Priority,
			TriggeredBy: model.QueuedAllocs, Status: model.EvalBlocked, FailedTGAllocs: rehearsal.Shortfalls,
		}}
	}
	if job.Periodic != nil {
		reply.NextPeriodicLaunch = periodic.Next(job.Periodic, model.Now())
	}
	if body.Diff {
		reply.Diff = model.Diff(before, &job.JobSpec)
		for _, group := range reply.Diff.TaskGroups {
			group.Updates = updateCounts(rehearsal.Updates[group.Name])
		}
	}
	reply.Warnings, reply.Index = bullets(append(warnings, idleSettings(state, &job.JobSpec)...)), reply.JobModifyIndex
	r.SetIndex(reply.Index)
	return reply, nil
}

// updateCounts gives the counts that are not zero the names that a diff shows.
func updateCounts(u model.GroupUpdates) map[string]uint64 {
	counts := map[string]uint64{}
	for name, n := range map[string]uint32{
		"ignore": u.Ignore, "create": u.Place, "destroy": u.Stop, "migrate": u.Migrate, "canary": u.Canary,
		"in-place update": u.InPlaceUpdate, "create/destroy update": u.DestructiveUpdate,
	} {
		if n > 0 {
			counts[name] = uint64(n)
		}
	}
	return counts
}

// idleSettings warns of what a job asks for in vain, given the cluster's settings and the date.
func idleSettings(s *store.Snapshot, job *model.JobSpec) (warnings []string) {
	if job.Periodic != nil && job.Periodic.Enabled && periodic.Next(job.Periodic, model.Now()) == 0 {
		warnings = append(warnings, "periodic names no time in the future, so the job runs only when it is forced")
	}
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			if task.Resources.MemoryMaxMB != 0 && !store.SchedulerConfigOf(s, job.NodePool).MemoryOversubscriptionEnabled {
				warnings = append(warnings, `Memory oversubscription is not enabled; Task "`+group.Name+"."+task.Name+`" memory_max value will be ignored`)
			}
		}
	}
	return warnings
}
