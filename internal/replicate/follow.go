package replicate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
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
func Follow[K comparable, V any, R Row[V]](r *Replicator, kind *Kind[K, V, R]) func(context.Context, store.Writer) error {
	return func(ctx context.Context, log store.Writer) error {
		if !r.IsAuthority() {
			(&follower[K, V, R]{Replicator: r, kind: kind, log: log}).run(ctx)
		}
		return nil
	}
}

type follower[K comparable, V any, R Row[V]] struct {
	*Replicator
	kind *Kind[K, V, R]
	log  store.Writer
	// The indexes of both tables when they were last compared, or 0.
	theirs, ours uint64
}

func (f *follower[K, V, R]) run(ctx context.Context) {
	f.repeat(ctx, f.kind.Name, &f.theirs, f.pass)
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
func (f *follower[K, V, R]) pass(ctx context.Context) error {
	theirs, err := f.fetch(ctx)
	if errors.Is(err, errLocalChange) {
		f.theirs = 0
		theirs, err = f.fetch(ctx)
	}
	if err != nil {
		return err
	}
	var changed, unknown []V
	var gone []K
	f.ours, _ = f.State.Query(ctx, 0, func(s *store.Snapshot) error {
		changed, unknown, gone = f.compare(s, theirs)
		return nil
	})
	// Deletions go first: a revocation must not wait for a row that this region refuses.
	var refusals []error
	write := func(command store.Command) {
		_, err := f.log.Write(ctx, command)
		refusals = append(refusals, err)
	}
	for keys := range slices.Chunk(gone, 1000) {
		write(f.kind.Delete(keys))
	}
	for rows := range batches[V, R](changed) {
		write(f.kind.Put(rows))
	}
	for rows := range batches[V, R](unknown) {
		refusals = append(refusals, f.offer(ctx, rows))
	}
	return errors.Join(refusals...)
}

var errLocalChange = errors.New("this region's table has changed")

// fetch returns the authoritative table once it is newer than when last seen, unless this region's changes first.
func (f *follower[K, V, R]) fetch(ctx context.Context) ([]V, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	if f.theirs > 0 {
		watching.Go(func() {
			_, _ = f.State.Query(ctx, f.ours, func(s *store.Snapshot) error { f.kind.Rows.Watch(s, nil); return nil })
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
	rows, err := f.kind.rowsOf(whole)
	if err != nil {
		return nil, unreadable(f.Authority, err)
	}
	f.theirs = index
	return rows, nil
}

// compare returns their rows that differ from ours, and ours that they lack: those in use, and the keys of the rest.
func (f *follower[K, V, R]) compare(s *store.Snapshot, theirs []V) (changed, unknown []V, gone []K) {
	known := map[K]bool{}
	for _, row := range theirs {
		key := f.kind.Key(&row)
		known[key] = true
		if ours := f.kind.Rows.First(s, key); ours == nil || !reflect.DeepEqual(unstamped[V, R](*ours), unstamped[V, R](row)) {
			changed = append(changed, row)
		}
	}
	for row := range f.kind.Rows.All(s) {
		switch key := f.kind.Key(row); {
		case known[key] || !f.kind.shares(row):
		case f.kind.Uses != nil && f.kind.Uses(s.Unwatched(), key) != nil:
			unknown = append(unknown, *row)
		default:
			gone = append(gone, key)
		}
	}
	return changed, unknown, gone
}

// unstamped clears the indexes, which belong to each region's own log.
func unstamped[V any, R Row[V]](row V) V {
	create, modify := R(&row).Indexes()
	*create, *modify = 0, 0
	return row
}

func (f *follower[K, V, R]) offer(ctx context.Context, rows []V) error {
	body, err := json.Marshal(rows, model.JSON)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, _, err = ask[struct{}](ctx, f.Replicator, call{region: f.Authority, method: http.MethodPut, path: f.kind.Path(), body: body})
	return err
}

// batches yields the rows in runs of about maxWrite bytes.
func batches[V any, R Row[V]](rows []V) iter.Seq[[]V] {
	return func(yield func([]V) bool) {
		start, size := 0, 0
		for i := range rows {
			if size += R(&rows[i]).Msgsize(); size < maxWrite && i < len(rows)-1 {
				continue
			}
			if !yield(rows[start : i+1]) {
				return
			}
			start, size = i+1, 0
		}
	}
}
