package docker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/retry"
)

const pullAttempts = 3

// A request is what tasks must agree on to share a pull. One whose credentials are wrong fails no other, and gains nothing.
type request struct {
	reference   taskconfig.Reference
	platform    string
	credentials engine.Credentials
}

type pulls struct {
	mu     sync.Mutex // for each pull's waiting and layers too
	active map[request]*pull
}

type pull struct {
	waiting int
	layers  map[string]layer
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

type layer struct {
	have, size int64
	complete   bool
}

// pull waits for an image, and notes the progress at growing intervals. The pull ends when nobody waits for it.
func (d *Driver) pull(ctx context.Context, wanted request, note func(string)) error {
	p := d.joinPull(wanted)
	defer d.leavePull(wanted, p)
	for interval := 10 * time.Second; ; interval = min(2*interval, 2*time.Minute) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.done:
			return p.err
		case <-time.After(interval):
			note(d.pulls.progress(p))
		}
	}
}

func (d *Driver) joinPull(wanted request) *pull {
	d.pulls.mu.Lock()
	defer d.pulls.mu.Unlock()
	p := d.pulls.active[wanted]
	if p == nil {
		ctx, cancel := context.WithCancel(d.ctx)
		p = &pull{layers: map[string]layer{}, cancel: cancel, done: make(chan struct{})}
		if d.pulls.active == nil {
			d.pulls.active = map[request]*pull{}
		}
		d.pulls.active[wanted] = p
		d.spawn(func() {
			defer close(p.done)
			p.err = d.adopting(ctx, wanted.reference.String(), func() error { return d.download(ctx, wanted, p) })
		})
	}
	p.waiting++
	return p
}

func (d *Driver) leavePull(wanted request, p *pull) {
	d.pulls.mu.Lock()
	defer d.pulls.mu.Unlock()
	if p.waiting--; p.waiting == 0 {
		p.cancel()
		delete(d.pulls.active, wanted)
	}
}

// download tries again after a failure that may pass. The engine keeps the layers that it has.
func (d *Driver) download(ctx context.Context, wanted request, p *pull) error {
	for attempt := 1; ; attempt++ {
		err := d.downloadOnce(ctx, wanted, p)
		if err == nil || attempt == pullAttempts || isMissing(err) || isDenied(err) || isMalformed(err) ||
			!retry.Sleep(ctx, time.Duration(attempt)*500*time.Millisecond) {
			return err
		}
	}
}

func (d *Driver) downloadOnce(ctx context.Context, wanted request, p *pull) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := d.Plugin.PullActivityTimeout
	stalled := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing came for the pull_activity_timeout of %v", patience)) })
	defer stalled.Stop()
	err := d.engine.Pull(ctx, wanted.reference.Repository, wanted.reference.Version(), wanted.platform, wanted.credentials, func(step engine.Progress) {
		stalled.Reset(patience)
		d.pulls.advance(p, step)
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (ps *pulls) advance(p *pull, step engine.Progress) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	l := p.layers[step.ID]
	switch step.Status {
	case "Pulling fs layer", "Waiting":
	case "Downloading":
		l.have, l.size = step.ProgressDetail.Current, step.ProgressDetail.Total
	case "Download complete", "Pull complete", "Already exists":
		l.have, l.complete = l.size, true
	default:
		return
	}
	p.layers[step.ID] = l
}

func (ps *pulls) progress(p *pull) string {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	var complete, have, size uint64
	for _, l := range p.layers {
		if have, size = have+uint64(max(0, l.have)), size+uint64(max(0, l.size)); l.complete {
			complete++
		}
	}
	return fmt.Sprintf("Docker image pull progress: Pulled %d/%d (%s/%s) layers", complete, len(p.layers), humanize.IBytes(have), humanize.IBytes(size))
}
