package docker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/supervisor/logfile"
)

// A run is one container of a task.
type run struct {
	driver *Driver
	id     string
	begun  atomic.Bool     // it is watched, and can be found
	ctx    context.Context // ends when it is done or released, or the driver is closed
	cancel context.CancelFunc
	done   chan struct{}
	exit   driver.Exit

	mu        sync.Mutex
	record    record
	stopping  bool
	interrupt context.CancelFunc // of the watch's present round
}

var _ interface {
	driver.Meter
	driver.Addressed
} = (*run)(nil)

func (d *Driver) newRun(id string, record record) *run {
	r := &run{driver: d, id: id, record: record, done: make(chan struct{}), interrupt: func() {}}
	r.ctx, r.cancel = context.WithCancel(d.ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.runs[id] = r
	return r
}

func (r *run) look() record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record
}

// edit changes the record, and its file unless the run is over.
func (r *run) edit(change func(*record)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if change(&r.record); r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	return r.driver.folder.save(r.id+recordSuffix, r.record)
}

// start starts the container that has been created.
func (r *run) start() error {
	if err := r.edit(func(record *record) { record.Started = time.Now() }); err != nil {
		return driver.Transient{Err: fmt.Errorf("the node cannot record the container: %w", err)}
	}
	round := r.nextRound()
	if err := r.driver.engine.Start(r.ctx, r.record.Container); err != nil {
		return explain("cannot start the container", err)
	}
	seen, err := r.inspect()
	r.begun.Store(true)
	r.driver.spawn(func() { r.watch(round, seen, err) })
	return nil
}

// resume takes over from an earlier agent.
func (r *run) resume() {
	r.begun.Store(true)
	r.driver.spawn(func() {
		round := r.nextRound()
		seen, err := r.inspect()
		r.watch(round, seen, err)
	})
}

// nextRound returns a context that wake ends. It is taken before looking, so that no event is missed.
func (r *run) nextRound() (round context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interrupt()
	round, r.interrupt = context.WithCancel(r.ctx)
	return round
}

// wake has the watch look at the container again.
func (r *run) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interrupt()
}

// inspect looks at the container, and completes the record at the first sight of it started.
func (r *run) inspect() (engine.Container, error) {
	known := r.look()
	seen, err := r.driver.engine.Inspect(r.ctx, known.Container)
	if err == nil && known.Image == "" && !seen.Unstarted() {
		_ = r.edit(func(record *record) { // or else the next agent looks again
			record.Image, record.StopSignal, record.Started = seen.Image, seen.Config.StopSignal, seen.State.StartedAt
			record.IP, record.Advertise = addressOf(seen, record.IPv6)
		})
	}
	return seen, err
}

// addressOf advertises an address in any network but the engine's default, which only the host can reach.
func addressOf(c engine.Container, ipv6 bool) (ip string, advertise bool) {
	for _, name := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
		if network := c.NetworkSettings.Networks[name]; ipv6 && network.GlobalIPv6Address != "" {
			return network.GlobalIPv6Address, true
		} else if network.IPAddress != "" {
			return network.IPAddress, name != "bridge" && name != "podman"
		}
	}
	return "", false
}

// watch copies the container's output until it has ended. It begins with what inspect last returned.
func (r *run) watch(round context.Context, seen engine.Container, err error) {
	log := r.openLog()
	defer log.close()
	for ; r.ctx.Err() == nil; seen, err = r.inspect() {
		pause := time.Second
		switch {
		case engine.Status(err) == http.StatusNotFound:
			r.end(driver.Exit{Time: time.Now(), Unknown: true, Reason: "the container was removed"})
		case err != nil:
			pause = 5 * time.Second
		case seen.Unstarted(): // the last agent ended just before, or the engine is still at it
			if err := r.driver.engine.Start(r.ctx, seen.ID); engine.Status(err) != 0 {
				r.end(driver.Exit{Time: time.Now(), Code: 128, Reason: explain("cannot start the container", err).Error()})
			} else if err == nil {
				pause = 0
			}
		case seen.Ended():
			// A stream that follows can end before the last lines, so they are asked for again.
			if err := log.copy(r.ctx, false); err == nil || engine.Status(err) != 0 || r.driver.engine.Negotiate(r.ctx) == nil {
				r.end(driver.Exit{Time: seen.State.FinishedAt, Code: seen.State.ExitCode, OOMKilled: seen.State.OOMKilled})
			}
		case log == nil || engine.Status(log.follow(round, seen.State.Pid)) != 0:
			pause = time.Minute // there is no log to follow, so this is only for an event that was lost
		}
		retry.Sleep(round, pause)
		round = r.nextRound()
	}
}

func (r *run) end(exit driver.Exit) {
	exit.Interrupted = r.look().Boot != r.driver.Boot && (exit.Unknown || exit.Code != 0)
	r.exit = exit
	close(r.done)
	r.cancel()
}

func (r *run) Started() time.Time    { return r.look().Started }
func (r *run) Done() <-chan struct{} { return r.done }
func (r *run) Exit() driver.Exit     { return r.exit }

func (r *run) Address() (ip string, advertise bool) {
	known := r.look()
	return known.IP, known.Advertise
}

func (r *run) LimitLogs(limits logfile.Limits) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Logs.Limits = limits // each agent says so again
}

func (r *run) Signal(signal syscall.Signal) {
	if err := r.driver.engine.Signal(r.ctx, r.look().Container, unix.SignalName(signal)); err != nil && r.ctx.Err() == nil {
		r.driver.Logger.Warn("cannot signal a container", "run", r.id, "error", err)
	}
}

func (r *run) Stop(signal syscall.Signal, deadline time.Time) {
	r.mu.Lock()
	known, again := r.record, r.stopping
	r.stopping = true
	r.mu.Unlock()
	if again {
		return
	}
	r.driver.spawn(func() {
		if known.KillAt.IsZero() {
			r.insist(cmp.Or(unix.SignalName(signal), known.StopSignal, "SIGTERM"))
			_ = r.edit(func(record *record) { record.KillAt = deadline }) // or else the next agent signals again
		} else {
			deadline = known.KillAt
		}
		for wait := time.Until(deadline); retry.Sleep(r.ctx, wait); wait = time.Second {
			r.insist("SIGKILL")
			r.wake()
		}
	})
}

// insist sends a signal until the engine has answered.
func (r *run) insist(signal string) {
	for {
		err := r.driver.engine.Signal(r.ctx, r.look().Container, signal)
		if err == nil || engine.Status(err) != 0 || !retry.Sleep(r.ctx, 250*time.Millisecond) {
			return
		}
	}
}

func (r *run) Release() {
	select {
	case <-r.done:
		if !r.driver.Plugin.GC.Container {
			r.forget()
			return
		}
	default:
	}
	r.discard()
}

// discard removes the container. If the engine is away, that is left to the search for dangling ones.
func (r *run) discard() {
	if r.driver.ctx.Err() != nil {
		return // the next agent finds the record
	}
	r.cancel()
	if id := r.look().Container; id != "" {
		if err := r.driver.engine.Remove(r.driver.ctx, id); err != nil && engine.Status(err) != http.StatusConflict { // another is at it
			r.driver.Logger.Warn("cannot remove a container", "container", id, "error", err)
		}
	}
	r.forget()
}

func (r *run) forget() {
	d := r.driver
	r.mu.Lock()
	d.folder.forget(r.id)
	r.mu.Unlock()
	d.mu.Lock()
	delete(d.runs, r.id)
	d.mu.Unlock()
	d.releaseImage(r.look().Image)
}

func (r *run) Usage(ctx context.Context) (driver.Usage, error) {
	stats, err := r.driver.engine.Stats(ctx, r.look().Container)
	cpu, memory := stats.CPUStats, stats.MemoryStats
	//nolint:gosec // 292 years of processor time
	return driver.Usage{
		User: time.Duration(cpu.CPUUsage.UsageInUsermode), System: time.Duration(cpu.CPUUsage.UsageInKernelmode),
		Throttled: time.Duration(cpu.ThrottlingData.ThrottledTime), ThrottledPeriods: cpu.ThrottlingData.ThrottledPeriods,
		// cgroups v1 has the first of each pair of names, and v2 the second.
		RSS: cmp.Or(memory.Stats["rss"], memory.Stats["anon"]), Cache: cmp.Or(memory.Stats["cache"], memory.Stats["file"]),
		Swap: memory.Stats["swap"], Memory: memory.Usage, MaxMemory: memory.MaxUsage,
	}, err
}
