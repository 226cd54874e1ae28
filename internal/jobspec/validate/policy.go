package validate

import (
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

func (c *checker) policies(g *model.TaskGroup) {
	jobType := c.spec.Type
	c.restart(&g.RestartPolicy)
	c.restartPace(&g.RestartPolicy)
	if g.ReschedulePolicy != nil {
		c.reschedule(g.ReschedulePolicy)
	}
	if g.Update != nil {
		c.must(!jobType.Finite(), g.Update, "Job type %q does not allow update block", jobType)
		c.update(g.Update)
	}
	if g.Migrate != nil {
		c.must(jobType == model.Service, g.Migrate, "Job type %q does not allow migrate block", jobType)
		c.migrate(g.Migrate)
	}
	if g.StartsBeforeStop() {
		c.overlap(g)
	}
	if g.Disconnect != nil {
		c.disconnect(g.Disconnect)
	}
	if s := g.Scaling; s != nil {
		c.oneOf(&s.Type, "Invalid group scaling type", api.ScalingPolicyTypeHorizontal)
		c.must(s.Max >= 0, s, "Scaling policy invalid: it needs a max that is not negative")
		c.scaling(s)
		c.must(int64(g.Count) >= s.Min, &g.Count, "Scaling policy invalid: task group count must not be less than minimum count in scaling policy")
		c.must(s.Max < 0 || int64(g.Count) <= s.Max, &g.Count, "Scaling policy invalid: task group count must not be greater than maximum count in scaling policy")
	}
}

func (c *checker) atLeast(d *time.Duration, name string, least time.Duration) {
	if *d < least {
		c.fail(d, "%s cannot be less than %v (got %v)", name, least, *d)
	}
}

func (c *checker) restart(p *model.RestartPolicy) {
	c.oneOf(&p.Mode, "Unsupported restart mode:", "fail", "delay")
	c.must(p.Attempts >= 0, &p.Attempts, "restart attempts cannot be negative")
	c.atLeast(&p.Delay, "restart Delay", 0)
}

func (c *checker) restartPace(p *model.RestartPolicy) {
	c.must(p.Attempts != 0 || p.Mode != "delay", p, `Restart policy "delay" with 0 attempts is ambiguous`)
	c.atLeast(&p.Interval, "restart Interval", 5*time.Second)
	if float64(p.Attempts)*float64(p.Delay) > float64(p.Interval) {
		c.fail(p, "can't restart the TaskGroup %d times in an interval of %v with a delay of %v", p.Attempts, p.Interval, p.Delay)
	}
}

func (c *checker) reschedule(p *model.ReschedulePolicy) {
	c.must(p.Attempts >= 0, &p.Attempts, "reschedule attempts cannot be negative")
	if p.Attempts <= 0 && !p.Unlimited {
		return
	}
	before := c.errors
	c.must(p.Attempts <= 0 || !p.Unlimited, p, "Reschedule Policy is ambiguous: with attempts = %d, set unlimited = false", p.Attempts)
	c.atLeast(&p.Delay, "reschedule Delay", 5*time.Second)
	c.oneOf(&p.DelayFunction, "Invalid delay function", "constant", "exponential", "fibonacci")
	if p.DelayFunction == "exponential" || p.DelayFunction == "fibonacci" {
		c.atLeast(&p.MaxDelay, "reschedule Max Delay", p.Delay)
	}
	if p.Unlimited {
		return
	}
	c.atLeast(&p.Interval, "reschedule Interval", 15*time.Second)
	if c.errors > before {
		return
	}
	if need := intervalNeeded(p); need > float64(p.Interval) {
		c.fail(p, "%d reschedule attempts do not fit in %v with these delays. Set the interval to at least %v",
			p.Attempts, p.Interval, time.Duration(min(need, 1<<62)))
	}
}

// intervalNeeded is as lenient as Nomad: of the delays below the ceiling only the longest counts.
func intervalNeeded(p *model.ReschedulePolicy) float64 {
	previous, delay, ceiling := 0.0, float64(p.Delay), float64(p.MaxDelay)
	if p.DelayFunction == "constant" {
		return delay * float64(p.Attempts)
	}
	for left := p.Attempts - 1; left > 0; left-- {
		next := 2 * delay
		if p.DelayFunction == "fibonacci" {
			next = previous + delay
		}
		if next > ceiling {
			return delay + ceiling*float64(left)
		}
		previous, delay = delay, next
	}
	return delay
}

func (c *checker) update(u *model.UpdateStrategy) {
	c.oneOf(&u.HealthCheck, "Invalid health check given:", "checks", "task_states", "manual")
	c.must(u.MaxParallel >= 0, &u.MaxParallel, "Max parallel can not be less than zero")
	c.must(u.Canary >= 0, &u.Canary, "Canary count can not be less than zero")
	if c.spec.Type.PerNode() {
		c.must(u.Canary <= 100, &u.Canary, "Canary is a percentage of the nodes in a system job, and can not be more than 100")
	} else { // shared among the groups, as the limit on counts is
		limit := maxCount / len(c.spec.TaskGroups)
		c.must(u.Canary <= limit, &u.Canary, "Canary count can not be more than %d", limit)
	}
	c.must(u.Canary > 0 || !u.AutoPromote, &u.AutoPromote, "Auto Promote requires a Canary count greater than zero")
	c.must(u.Stagger > 0, &u.Stagger, "Stagger must be greater than zero")
	c.atLeast(&u.MinHealthyTime, "Minimum healthy time", 0)
	c.atLeast(&u.ProgressDeadline, "Progress deadline", 0)
	c.must(u.MinHealthyTime < u.HealthyDeadline, u, "Minimum healthy time must be less than healthy deadline: %v >= %v", u.MinHealthyTime, u.HealthyDeadline)
	c.must(u.ProgressDeadline == 0 || u.HealthyDeadline < u.ProgressDeadline, u, "Healthy deadline must be less than progress deadline: %v >= %v", u.HealthyDeadline, u.ProgressDeadline)
}

func (c *checker) migrate(m *model.MigrateStrategy) {
	c.oneOf(&m.HealthCheck, "Invalid HealthCheck:", "checks", "task_states")
	c.must(m.MaxParallel >= 0, &m.MaxParallel, "MaxParallel must be >= 0")
	c.atLeast(&m.MinHealthyTime, "MinHealthyTime", 0)
	c.atLeast(&m.HealthyDeadline, "HealthyDeadline", max(0, m.MinHealthyTime))
}

// overlap refuses what an allocation cannot have while the one that it replaces still runs.
func (c *checker) overlap(g *model.TaskGroup) {
	refuse := func(has bool, format string, args ...any) {
		c.must(!has, g.Migrate, "start_before_stop cannot be used with "+format, args...)
	}
	refuse(g.EphemeralDisk.Migrate, "ephemeral_disk { migrate = true }: the data moves only once the old allocation has stopped")
	refuse(g.Disconnect != nil && g.Disconnect.StopOnClientAfter != nil && *g.Disconnect.StopOnClientAfter > 0,
		"stop_on_client_after, which is for a group that must never run twice at once")
	for _, name := range slices.Sorted(maps.Keys(g.Volumes)) {
		v := g.Volumes[name]
		refuse(v.Sticky, "the sticky volume %q, which ties an allocation to its node", name)
		refuse(v.PerAlloc && !v.ReadOnly, "the per_alloc volume %q, which two allocations would write at once", name)
		refuse(model.AccessMode(v.AccessMode) == model.SingleWriter && !v.ReadOnly, "the single-writer volume %q, which two allocations would write at once", name)
	}
}

// turns refuses a rolling restart in a group that has no limits for it.
func (c *checker) turns(g *model.TaskGroup, task *model.Task, t *model.Template) {
	const mode = `change_mode = "rolling_restart"`
	switch u := g.Update; {
	case c.spec.Type.Finite():
		c.fail(&t.ChangeMode, "%s is for service and system jobs, not %s", mode, c.spec.Type)
	case task.Lifecycle != nil && !task.Lifecycle.Sidecar:
		c.fail(&t.ChangeMode, "%s is for a task that keeps running, not one that runs once at %s", mode, task.Lifecycle.Hook)
	case u == nil || u.MaxParallel == 0:
		c.fail(&t.ChangeMode, "%s needs an update block with a max_parallel of at least 1", mode)
	case u.HealthCheck == "manual":
		c.fail(&t.ChangeMode, `%s needs an update block whose health_check is not "manual"`, mode)
	}
}

func (c *checker) disconnect(d *model.Disconnect) {
	c.atLeast(&d.LostAfter, "lost_after", 0)
	c.oneOf(&d.Reconcile, "reconcile option is invalid:", "", "best_score", "keep_original", "keep_replacement", "longest_running")
	if d.StopOnClientAfter != nil {
		c.atLeast(d.StopOnClientAfter, "stop_on_client_after", 0)
		c.must(d.LostAfter == 0 || *d.StopOnClientAfter == 0, d, "Disconnect cannot be configured with both lost_after and stop_on_client_after")
	}
}

// scaling checks the bounds. A negative maximum is none.
func (c *checker) scaling(s *model.Scaling) {
	c.must(s.Min >= 0, &s.Min, "Scaling policy invalid: minimum count must be specified and non-negative")
	c.must(s.Max < 0 || s.Max >= s.Min, &s.Max, "Scaling policy invalid: maximum count must not be less than minimum count")
}
