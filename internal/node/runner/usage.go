package runner

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/retry"
)

// A rate takes two readings, between these times apart. Nothing is read until someone asks, so whoever
// asks regularly gets the mean since the last time at once, and anybody else waits for the shortest.
const (
	ShortestInterval = 200 * time.Millisecond
	LongestInterval  = 90 * time.Second
)

// A Measurement is what a running task uses.
type Measurement struct {
	driver.Usage
	At time.Time
	// UserCores and SystemCores are how many cores it has lately kept busy.
	UserCores, SystemCores float64
	// ByProcess has the same of each process, where the driver can tell them apart.
	ByProcess map[int]Measurement
}

// A meter remembers a task's last measurement.
type meter struct {
	mu   sync.Mutex
	run  uint64
	last Measurement
}

// Measure returns what each running task uses, by name. It leaves out any that its driver cannot measure.
func (r *Runner) Measure(ctx context.Context) map[string]Measurement {
	now, _ := r.look()
	var wg sync.WaitGroup
	var mu sync.Mutex
	all := map[string]Measurement{}
	for i := range now.Tasks {
		if !now.running(i) {
			continue
		}
		if run, ok := r.findRun(ctx, now, i).(driver.Meter); ok {
			wg.Go(func() {
				measured, err := r.meters()[i].measure(ctx, now.Tasks[i].Run, run)
				if err != nil { // most likely it has just ended
					r.host.Logger.Debug("cannot measure a task", "alloc", r.ID, "task", now.spec(i).Name, "error", err)
					return
				}
				mu.Lock()
				defer mu.Unlock()
				all[now.spec(i).Name] = measured
			})
		}
	}
	wg.Wait()
	return all
}

func (m *meter) measure(ctx context.Context, number uint64, run driver.Meter) (_ Measurement, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.last
	switch age := time.Since(before.At); {
	case m.run != number || age > LongestInterval:
		if before.Usage, err = run.Usage(ctx); err != nil {
			return Measurement{}, err
		}
		before.At = time.Now()
		if !retry.Sleep(ctx, ShortestInterval) {
			return Measurement{}, ctx.Err()
		}
	case age < ShortestInterval:
		return before, nil
	}
	usage, err := run.Usage(ctx)
	if err != nil {
		return Measurement{}, err
	}
	m.run, m.last = number, since(before.Usage, usage, before.At, time.Now())
	return m.last, nil
}

func since(before, usage driver.Usage, then, now time.Time) Measurement {
	// A total falls if a process takes its time with it when it ends.
	rate := func(from, to time.Duration) float64 { return float64(max(to-from, 0)) / float64(now.Sub(then)) }
	m := Measurement{Usage: usage, At: now, UserCores: rate(before.User, usage.User), SystemCores: rate(before.System, usage.System)}
	if usage.Processes != nil {
		m.ByProcess = make(map[int]Measurement, len(usage.Processes))
	}
	for pid, process := range usage.Processes {
		m.ByProcess[pid] = since(before.Processes[pid], process, then, now)
	}
	return m
}
