package model

import (
	"slices"
	"time"
)

// A HealthRule says when a node calls an allocation healthy: once its tasks have run,
// and with Checks its checks have passed, for MinTime, if that is within Deadline.
type HealthRule struct {
	MinTime, Deadline time.Duration
	Checks            bool
}

// HealthRule returns the block's, which means nothing if health is set by hand.
func (u *UpdateStrategy) HealthRule() HealthRule {
	return HealthRule{u.MinHealthyTime, u.HealthyDeadline, u.HealthCheck == "checks"}
}

// HealthRule returns the rule of the allocation's deployment, or else that by
// which a service is migrated. There is none if its node is to give no verdict.
func (a *Alloc) HealthRule() (_ HealthRule, ok bool) {
	switch group := a.TaskGroup(); {
	case !a.Deployment.IsZero():
		if u := group.Update; u != nil && u.HealthCheck != "manual" {
			return u.HealthRule(), true
		}
	case a.Job.Type == Service && group.Migrate != nil:
		m := group.Migrate
		return HealthRule{m.MinHealthyTime, m.HealthyDeadline, m.HealthCheck == "checks"}, true
	}
	return HealthRule{}, false
}

// Well reports whether an allocation has done its batch work, or else runs, is past its
// start, and has no task between restarts and no critical check that its health rests on.
func (a *Alloc) Well() bool {
	rule, judged := a.HealthRule()
	if a.Status != AllocRunning || judged && a.Health == HealthUnset {
		return a.Status == AllocComplete && a.Job.Type.Finite()
	}
	if slices.ContainsFunc(a.Tasks, TaskState.Restarting) {
		return false
	}
	for _, service := range a.Services {
		for _, check := range service.Checks {
			if check.Status == Critical && !check.Readiness && (rule.Checks || !judged) {
				return false
			}
		}
	}
	return true
}
