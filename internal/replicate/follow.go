package replicate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const (
	passesPerSecond, passBurst = 10, 5
	minBackoff, maxBackoff     = 100 * time.Millisecond, 15 * time.Second
	// wait is how long a pass waits for a change, and callTimeout how much longer another region may take.
	wait, callTimeout = time.Minute, 15 * time.Second
	// maxWrite keeps a first copy of a large table from holding up the log.
	maxWrite = 256 << 10
)

// Follow returns the leader's work of keeping a table like the authoritative region's.
// An error from there is recorded and tried again, and never costs the leader its seat.
func Follow(r *Replicator, kind *Kind) func(context.Context, store.Writer) error {
	return func(ctx context.Context, log store.Writer) error {
		if f := (&follower{Replicator: r, kind: kind, log: log}); !r.IsAuthority() {
			r.repeat(ctx, kind.Name, &f.theirs, f.pass)
		}
		return nil
	}
}

type follower struct {
	*Replicator
	kind *Kind
	log  store.Writer
	// The indexes of both tables when they were last compared, or 0.
	theirs, ours uint64
}

// repeat makes passes until the context ends. Theirs is the index that they have reached, which a failure resets.
func (r *Replicator) repeat(ctx context.Context, name string, theirs *uint64, pass func(context.Context) error) {
	limiter := rate.NewLimiter(passesPerSecond, passBurst)
	for backoff := minBackoff; limiter.Wait(ctx) == nil; {
		err := pass(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			r.note(name, func(s *Status) { s.ReplicatedIndex, s.LastSuccess = *theirs, model.Now() })
			backoff = minBackoff
			continue
		}
		r.note(name, func(s *Status) { s.LastError, s.LastErrorMessage = model.Now(), err.Error() })
		r.Logger.Warn("cannot replicate", "table", name, "from", r.Authority, "error", err)
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2)):
		case <-r.tokenChanged():
		case <-ctx.Done():
		}
		*theirs, backoff = 0, min(2*backoff, maxBackoff)
	}
}

// pass waits for either table to change, and makes them alike.
func (f *follower) pass(ctx context.Context) error {
	theirs, err := f.fetch(ctx)
	if errors.Is(err, errLocalChange) {
		f.theirs = 0
		theirs, err = f.fetch(ctx)
	}
	if err != nil {
		return err
	}
	var changed, unknown, gone []row
	f.ours, _ = f.State.Query(ctx, 0, func(s *store.Snapshot) error {
		changed, unknown, gone = f.kind.compare(s, theirs)
		return nil
	})
	// Deletions go first: a revocation must not wait for a row that this region refuses.
	var refusals []error
	write := func(command store.Command) {
		_, err := f.log.Write(ctx, command)
		refusals = append(refusals, err)
	}
	for some := range slices.Chunk(gone, 1000) {
		write(f.kind.remove(some))
	}
	for some := range batches(changed) {
		write(f.kind.put(some))
	}
	for some := range batches(unknown) {
		refusals = append(refusals, f.offer(ctx, some))
	}
	return errors.Join(refusals...)
}

var errLocalChange = errors.New("this region's table has changed")

// fetch returns the authoritative table once it is newer than when last seen, unless this region's changes first.
func (f *follower) fetch(ctx context.Context) ([]row, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	if f.theirs > 0 {
		watching.Go(func() {
			_, _ = f.State.Query(ctx, f.ours, func(s *store.Snapshot) error { f.kind.list(s); return nil })
			interrupt(errLocalChange)
		})
	}
	timed, cancel := context.WithTimeout(ctx, wait+callTimeout)
	defer cancel()
	query := url.Values{"index": {strconv.FormatUint(f.theirs, 10)}, "wait": {wait.String()}}
	whole, index, err := ask[Copy](timed, f.Replicator, call{region: f.Authority, path: f.kind.Path(), query: query})
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case whole.Kind != f.kind.Name:
		return nil, fmt.Errorf("region %q did not answer with its %s", f.Authority, f.kind.Name)
	}
	some, err := f.kind.unpack(whole)
	if err != nil {
		return nil, unreadable(f.Authority, err)
	}
	f.theirs = index
	return some, nil
}

func (f *follower) offer(ctx context.Context, some []row) error {
	body, err := json.Marshal(some, model.JSON)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, _, err = ask[struct{}](ctx, f.Replicator, call{region: f.Authority, method: http.MethodPut, path: f.kind.Path(), body: body})
	return err
}

// batches yields the rows in runs of about maxWrite bytes.
func batches(some []row) iter.Seq[[]row] {
	return func(yield func([]row) bool) {
		start, size := 0, 0
		for i := range some {
			if size += some[i].Msgsize(); size < maxWrite && i < len(some)-1 {
				continue
			}
			if !yield(some[start : i+1]) {
				return
			}
			start, size = i+1, 0
		}
	}
}
