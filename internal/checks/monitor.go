package checks

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// The defaults of a Check, which are Consul's.
const (
	DefaultTimeout   = 10 * time.Second
	DefaultMaxOutput = 4096
)

const (
	// firstWithin spreads the first probes of checks that start together.
	firstWithin = time.Second
	// firstRetry is the shortest wait of an eager check.
	firstRetry = 25 * time.Millisecond
)

// A Check is a probe and the rules for repeating it.
type Check struct {
	Probe     Probe
	Interval  time.Duration // from the end of one probe to the start of the next; must be positive
	Timeout   time.Duration // DefaultTimeout if 0
	MaxOutput int           // DefaultMaxOutput if 0
	Initial   string        // the status until the probes have settled one; Critical if empty

	// How many like results in a row change the status; 0 means 1. A warning counts as a success,
	// and FailuresBeforeWarning, if 0, is FailuresBeforeCritical.
	SuccessBeforePassing, FailuresBeforeWarning, FailuresBeforeCritical int

	// Refresh is how long after the last report a change of the output alone is reported. If 0, it never is.
	Refresh time.Duration
	// Eager retries a check that starts critical sooner than its interval, until its first success, so that a
	// service which is just starting is found as soon as it is up. Failures in the first interval do not count.
	Eager bool
}

// A Monitor repeats a check. Between probes it is only a timer, so thousands cost little.
type Monitor struct {
	check  Check
	report func(Result)
	ctx    context.Context
	cancel context.CancelFunc

	probing             sync.Mutex // held for a whole probe, and guards this group
	timer               *time.Timer
	successes, failures int           // in a row
	retry               time.Duration // the next eager wait, or 0 once the interval holds
	started             time.Time
	reported            Result
	reportedAt          time.Time

	mu     sync.Mutex
	latest Result
}

// Start repeats the check until ctx ends or Stop is called. It calls report, one call at
// a time, with the first settled result and then with each change of status.
func Start(ctx context.Context, check Check, report func(Result)) *Monitor {
	check.Timeout = cmp.Or(check.Timeout, DefaultTimeout)
	check.MaxOutput = cmp.Or(check.MaxOutput, DefaultMaxOutput)
	check.FailuresBeforeWarning = cmp.Or(check.FailuresBeforeWarning, check.FailuresBeforeCritical)
	m := &Monitor{check: check, report: report, started: time.Now(), latest: Result{Status: cmp.Or(check.Initial, Critical)}}
	m.ctx, m.cancel = context.WithCancel(ctx)

	first := rand.N(min(check.Interval, firstWithin))
	if check.Eager && m.latest.Status == Critical {
		first, m.retry = firstRetry, firstRetry
	}
	m.probing.Lock()
	defer m.probing.Unlock()
	m.timer = time.AfterFunc(first, m.probe)
	return m
}

// Latest returns the check's status, with the output of the last probe that bore it out.
func (m *Monitor) Latest() Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest
}

// Stop ends the probe that is under way and waits for it, so that nothing is reported afterwards.
// It must not be called from report, nor while holding a lock that report takes.
func (m *Monitor) Stop() {
	m.cancel()
	m.probing.Lock()
	defer m.probing.Unlock()
	m.timer.Stop()
}

func (m *Monitor) probe() {
	m.probing.Lock()
	defer m.probing.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(m.ctx, m.check.Timeout)
	result := m.check.Probe.Probe(ctx, m.check.MaxOutput)
	cancel()
	if m.ctx.Err() != nil {
		return // a probe that was cut short says nothing of the service
	}
	result.Output = Clip(result.Output, m.check.MaxOutput)
	if result.Status = m.settle(result.Status); result.Status != "" {
		m.publish(result)
	}
	m.timer.Reset(m.pause())
}

// settle counts a result towards the thresholds, and returns the status that it establishes, if any.
func (m *Monitor) settle(found string) string {
	if found != Critical {
		m.successes, m.failures, m.retry = m.successes+1, 0, 0
		if m.successes >= m.check.SuccessBeforePassing {
			return found
		}
		return ""
	}
	if m.retry > 0 && time.Since(m.started) < m.check.Interval {
		return ""
	}
	m.successes, m.failures = 0, m.failures+1
	switch {
	case m.failures >= m.check.FailuresBeforeCritical, m.Latest().Status == Critical: // a failure never improves a status
		return Critical
	case m.failures >= m.check.FailuresBeforeWarning:
		return Warning
	}
	return ""
}

func (m *Monitor) publish(result Result) {
	m.mu.Lock()
	m.latest = result
	m.mu.Unlock()
	stale := result != m.reported && m.check.Refresh > 0 && time.Since(m.reportedAt) >= m.check.Refresh
	if result.Status != m.reported.Status || stale {
		m.reported, m.reportedAt = result, time.Now()
		m.report(result)
	}
}

// pause returns the wait before the next probe. It is up to a tenth short, so that checks drift apart.
func (m *Monitor) pause() time.Duration {
	wait := m.check.Interval
	if m.retry > 0 {
		wait = min(wait, m.retry)
		m.retry = wait + wait/2
	}
	return wait - rand.N(wait/10+1)
}
