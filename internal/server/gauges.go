package server

import (
	"strconv"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

type gaugeFunc = func(name string, value float64, labels ...string)

// Gauges describes the log and the region's work. Only the leader tells of the work, so that a sum over servers counts it once.
func (s *Server) Gauges(gauge gaugeFunc) {
	state, raft := s.Store.Snapshot(), s.Stats()
	for name, stat := range map[string]string{"raft.appliedIndex": "applied_index", "raft.lastIndex": "last_log_index"} {
		index, _ := strconv.ParseFloat(raft[stat], 64) // Raft has just formatted it
		gauge(name, index)
	}
	gauge("state.snapshotIndex", float64(state.Index))
	if !s.Seat().Local {
		return
	}
	gauge("nomad.plan.queue_depth", float64(s.plansInFlight.Load()))
	gauge("nomad.broker.total_unacked", float64(s.plansInFlight.Load())) // each holds its job's evaluations
	blockedGauges(state, gauge)
	evalGauges(state, gauge)
	jobGauges(state, gauge)
	ready := 0.0
	for node := range store.Nodes.All(state) {
		if node.Status == model.NodeReady {
			ready++
		}
	}
	gauge("nomad.heartbeat.active", ready)
}

func evalGauges(state *store.Snapshot, gauge gaugeFunc) {
	var ready, behind, waiting, blocked, overQuota, gated float64
	var lastReady model.JobKey
	byType := map[model.JobType]float64{"service": 0, "batch": 0, "system": 0, "sysbatch": 0}
	now := model.Now()
	for eval := range store.OpenEvals.All(state) { // in order of job
		switch {
		case eval.Status == model.EvalBlocked && eval.FailedTGAllocs == nil:
			gated++
		case eval.Status == model.EvalBlocked:
			if blocked++; eval.QuotaLimitReached != "" {
				overQuota++
			}
		case eval.WaitUntil > now:
			waiting++
		case eval.JobKey == lastReady:
			behind++
		default:
			lastReady = eval.JobKey
			byType[eval.Type]++
			ready++
		}
	}
	gauge("nomad.broker.total_ready", ready)
	gauge("nomad.broker.total_pending", behind)
	gauge("nomad.broker.total_waiting", waiting)
	gauge("nomad.blocked_evals.total_blocked", blocked)
	gauge("nomad.blocked_evals.total_quota_limit", overQuota)
	gauge("nomad.blocked_evals.total_held", gated)
	for jobType, count := range byType {
		gauge("nomad.broker."+string(jobType)+".ready", count)
	}
}

// blockedGauges is what the work that waits for room would take, by which a fleet can be scaled.
func blockedGauges(state *store.Snapshot, gauge gaugeFunc) {
	type place struct{ pool, datacenter, class string }
	byPlace := map[place]model.Capacity{}
	for eval := range store.OpenEvals.All(state) {
		job := store.Jobs.Get(state, eval.JobKey)
		if eval.Status != model.EvalBlocked || eval.FailedTGAllocs == nil || job == nil {
			continue
		}
		var wanted model.Capacity
		places := map[place]bool{}
		for _, group := range job.TaskGroups {
			why := eval.FailedTGAllocs[group.Name]
			if why == nil || why.NodesExhausted == 0 { // more room would not help
				continue
			}
			each, count := group.Demand(), int64(why.CoalescedFailures+1)
			wanted = wanted.Plus(model.Capacity{CPU: each.CPU * count, MemoryMB: each.MemoryMB * count})
			classes := why.ClassExhausted
			if len(classes) == 0 {
				classes = map[string]int{"": why.NodesExhausted}
			}
			for datacenter := range why.NodesAvailable {
				for class := range classes {
					places[place{job.NodePool, datacenter, class}] = true
				}
			}
		}
		gauge("nomad.blocked_evals.job.cpu", float64(wanted.CPU), "namespace", job.Namespace, "job", job.ID)
		gauge("nomad.blocked_evals.job.memory", float64(wanted.MemoryMB), "namespace", job.Namespace, "job", job.ID)
		for at := range places {
			byPlace[at] = byPlace[at].Plus(wanted)
		}
	}
	for at, wanted := range byPlace {
		gauge("nomad.blocked_evals.cpu", float64(wanted.CPU), "node_pool", at.pool, "datacenter", at.datacenter, "node_class", at.class)
		gauge("nomad.blocked_evals.memory", float64(wanted.MemoryMB), "node_pool", at.pool, "datacenter", at.datacenter, "node_class", at.class)
	}
}

func jobGauges(state *store.Snapshot, gauge gaugeFunc) {
	byStatus := map[model.JobStatus]float64{model.JobPending: 0, model.JobRunning: 0, model.JobDead: 0}
	for job := range store.Jobs.All(state) {
		byStatus[job.Status]++
	}
	for status, count := range byStatus {
		gauge("nomad.job_status."+string(status), count)
	}
	for summary := range store.Summaries.All(state) {
		if gate := store.Gates.Get(state, summary.JobKey); gate.Shut() && gate.Queue != "" { // a long line would swamp the rest
			continue
		}
		job := store.Jobs.Get(state, summary.JobKey)
		for _, g := range summary.Groups {
			for name, count := range map[string]int{
				"queued": g.Queued, "starting": g.Starting, "running": g.Running,
				"complete": g.Complete, "failed": g.Failed, "lost": g.Lost, "unknown": g.Unknown,
			} {
				gauge("nomad.job_summary."+name, float64(count), append(job.ParentLabels(), "job", summary.JobID, "task_group", g.Name, "namespace", summary.Namespace)...)
			}
		}
	}
}
