package local

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/internal/checks"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
)

// minCriticalTime is the least that DeregisterCriticalServiceAfter waits. Checks start
// critical, so a shorter time would remove services that are merely starting.
const minCriticalTime = time.Minute

type verdict struct {
	Status model.CheckStatus
	Output string
}

type check struct {
	registration.Check
	fromFile bool
	reset    bool // it starts from its own Status, whatever it replaces

	verdict       verdict
	published     verdict   // what the catalog is to hold
	expires       time.Time // of a TTL
	criticalSince time.Time

	ctx                   context.Context
	cancel                context.CancelFunc
	monitor               *checks.Monitor
	expiry, refresh, reap *time.Timer
}

func (c *check) latest() verdict {
	if c.monitor != nil {
		if result := c.monitor.Latest(); result.Output != "" && model.CheckStatus(result.Status) == c.verdict.Status {
			return verdict{c.verdict.Status, result.Output}
		}
	}
	return c.verdict
}

func (s *State) row(c *check, v verdict) model.CatalogCheck {
	row := model.CatalogCheck{
		Node: s.config.NodeName, ID: c.ID, Name: c.Name, Status: v.Status, Notes: c.Notes, Output: v.Output,
		ServiceID: c.ServiceID, Type: c.Type(), Interval: c.Interval.String(), Timeout: c.Timeout.String(),
	}
	if s.discardOutput.Load() {
		row.Output = ""
	}
	if service := s.services[c.ServiceID]; service != nil {
		row.ServiceName, row.ServiceTags = service.Row.Name, service.Row.Tags
	}
	return row
}

func (s *State) start(c *check) {
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.verdict.Status = cmp.Or(c.verdict.Status, c.Status, model.Critical)
	switch err := s.permitScript(c); {
	case err != nil: // it was registered while scripts were allowed, and must not pass by its absence
		c.verdict = verdict{model.Critical, err.Error()}
	case c.Type() == registration.TTL:
		c.expires = earlier(c.expires, time.Now().Add(time.Duration(c.TTL)))
		s.armExpiry(c)
	case c.Type() == registration.Alias:
		s.startAlias(c)
	case c.Type() != registration.Maintenance:
		c.monitor = checks.Start(c.ctx, s.probe(c), func(result checks.Result) {
			s.while(c, func() { s.judge(c, verdict{model.CheckStatus(result.Status), result.Output}, true) })
		})
	}
	c.published = c.verdict
	s.armReaper(c)
}

func earlier(a, b time.Time) time.Time {
	if !a.IsZero() && a.Before(b) {
		return a
	}
	return b
}

func (s *State) halt(c *check) {
	c.cancel()
	delete(s.aliases, c)
	for _, timer := range []**time.Timer{&c.expiry, &c.refresh, &c.reap} {
		disarm(timer)
	}
	if c.monitor != nil {
		s.work.Go(c.monitor.Stop) // which waits for a report that may be waiting for the lock
	}
}

func disarm(timer **time.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}

// while calls do under the lock, unless the check has been halted.
func (s *State) while(c *check, do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ctx.Err() == nil {
		do()
	}
}

// arm sets one of a check's timers. One that is disarmed or set again never acts, even if it has fired.
func (s *State) arm(c *check, timer **time.Timer, wait time.Duration, do func()) {
	disarm(timer)
	var armed *time.Timer
	armed = time.AfterFunc(wait, func() {
		s.while(c, func() {
			if *timer == armed {
				*timer = nil
				do()
			}
		})
	})
	*timer = armed
}

// judge records a verdict and passes it on to the aliases.
func (s *State) judge(c *check, v verdict, urgent bool) {
	if s.record(c, v, urgent) {
		s.followLocalAliases()
	}
}

// record reports whether the status changed. Unless that is so or the verdict is urgent,
// the catalog gets it later: outputs that hold a time would otherwise fill the log.
func (s *State) record(c *check, v verdict, urgent bool) (turned bool) {
	v.Output = checks.Clip(v.Output, s.maxOutput(c))
	turned, c.verdict = v.Status != c.verdict.Status, v
	publish := func() {
		c.published = c.verdict
		s.syncer.wake()
	}
	switch {
	case v == c.published:
	case turned || urgent || s.config.OutputInterval == 0:
		disarm(&c.refresh)
		publish()
	case c.refresh == nil:
		s.arm(c, &c.refresh, s.config.OutputInterval, publish)
	}
	if turned {
		s.config.Logger.Info("check changed", "check", c.ID, "status", v.Status)
		s.armReaper(c)
	}
	return turned
}

func (s *State) maxOutput(c *check) int {
	limit := cmp.Or(s.config.MaxOutput, checks.DefaultMaxOutput)
	return min(cmp.Or(c.OutputMaxSize, limit), limit)
}

func (s *State) armReaper(c *check) {
	if c.verdict.Status != model.Critical {
		c.criticalSince = time.Time{}
		disarm(&c.reap)
		return
	}
	c.criticalSince = earlier(c.criticalSince, time.Now())
	if c.DeregisterCriticalServiceAfter == 0 || c.ServiceID == "" {
		return
	}
	patience := max(time.Duration(c.DeregisterCriticalServiceAfter), minCriticalTime)
	s.arm(c, &c.reap, time.Until(c.criticalSince.Add(patience)), func() { s.reap(c) })
}

func (s *State) reap(c *check) {
	if err := s.commit(&change{dropServices: []string{c.ServiceID}}); err != nil {
		s.config.Logger.Error("cannot deregister a critical service", "service", c.ServiceID, "error", err)
		s.arm(c, &c.reap, minCriticalTime, func() { s.reap(c) })
		return
	}
	s.config.Logger.Info("deregistered a service whose check stayed critical", "service", c.ServiceID, "check", c.ID)
}

// UpdateTTL sets the verdict of a TTL check, and starts its time again. It reports whether the status changed.
func (s *State) UpdateTTL(caller Caller, id string, status model.CheckStatus, output string) (turned bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.requireCheck(id); err != nil {
		return false, err
	}
	c := s.checks[id]
	switch err := caller.MayWrite(s.nameOf(c.ServiceID)); {
	case err != nil:
		return false, err
	case c.Type() != registration.TTL:
		return false, model.Invalidf("CheckID %q does not have associated TTL", id)
	case c.ctx.Err() != nil:
		return false, model.Unavailablef("the agent is stopping")
	}
	turned, c.expires = status != c.verdict.Status, time.Now().Add(time.Duration(c.TTL))
	s.armExpiry(c)
	s.judgeTTL(c, verdict{status, output})
	return turned, nil
}

func (s *State) armExpiry(c *check) {
	if !c.expires.After(time.Now()) { // while the agent was down
		c.verdict = expired(c.verdict)
		return
	}
	s.arm(c, &c.expiry, time.Until(c.expires), func() { s.judgeTTL(c, expired(c.verdict)) })
}

func expired(last verdict) verdict {
	switch {
	case last.Status == model.Critical && last.Output != "":
		return last
	case last.Output != "":
		return verdict{model.Critical, "TTL expired (last output before timeout follows): " + last.Output}
	}
	return verdict{model.Critical, "TTL expired"}
}

// judgeTTL also keeps a new status on disk, since no probe could find it again after a restart.
func (s *State) judgeTTL(c *check, v verdict) {
	if !s.record(c, v, false) {
		return
	}
	s.followLocalAliases()
	if err := s.disk.writeVerdict(c); err != nil {
		s.config.Logger.Error("cannot keep a check's status", "check", c.ID, "error", err)
	}
}
