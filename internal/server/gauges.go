package server

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

type gaugeFunc = func(name string, value float64, labels ...string)

// Gauges describes the region's work. Only the leader does, so that a sum over servers counts it once.
func (s *Server) Gauges(gauge gaugeFunc) {
	if !s.Seat().Local {
		return
	}
	state := s.Store.Snapshot()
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
	var ready, behind, waiting, blocked float64
	var lastReady model.JobKey
	byType := map[model.JobType]float64{"service": 0, "batch": 0, "system": 0, "sysbatch": 0}
	now := model.Now()
	for eval := range store.OpenEvals.All(state) { // in order of job
		switch {
		case eval.Status == model.EvalBlocked:
			blocked++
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
	for jobType, count := range byType {
		gauge("nomad.broker."+string(jobType)+".ready", count)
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
		for _, g := range summary.Groups {
			for name, count := range map[string]int{
				"queued": g.Queued, "starting": g.Starting, "running": g.Running,
				"complete": g.Complete, "failed": g.Failed, "lost": g.Lost, "unknown": g.Unknown,
			} {
				gauge("nomad.job_summary."+name, float64(count), "job", summary.JobID, "task_group", g.Name, "namespace", summary.Namespace)
			}
		}
	}
}
