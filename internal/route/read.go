package route

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/store"
)

// How long a blocking query waits if it does not say, and at most.
const defaultWait, maxWait = 5 * time.Minute, 10 * time.Minute

// Wait is how long a blocking query may last.
func (r *Request) Wait() (time.Duration, error) {
	wait, err := parameter(r, "wait", 0, time.ParseDuration)
	if wait <= 0 {
		wait = defaultWait
	}
	return min(wait, maxWait), err
}

// Blocking reads the index that a query waits to be passed, and for how long.
func Blocking(query url.Values) (after uint64, wait time.Duration, _ error) {
	r := &Request{Query: query}
	after, errIndex := r.Uint("index")
	wait, errWait := r.Wait()
	return after, wait, errors.Join(errIndex, errWait)
}

// compute does a read's work in its turn. Small writes do not queue, so that an operator can act during a flood of reads.
func (r *Request) compute(work func() error) error {
	if r.Method != http.MethodGet {
		return work()
	}
	r.inTurn = true
	defer func() { r.inTurn = false }()
	return overload.Compute(work)
}

// Aside is how the function given to Read waits for anything, such as another agent, without holding up other reads.
func (r *Request) Aside(wait func()) {
	if r.inTurn {
		overload.Aside(wait)
	} else {
		wait()
	}
}

// Read returns a handler that blocks, if the request has an index, until what read looks at is newer.
func Read[Reply any](read func(*Request, *store.Snapshot) (Reply, error)) Handler {
	return func(r *Request) (any, error) { return Block(r, read) }
}

// Block is Read for a handler that has more to do afterwards.
func Block[Reply any](r *Request, read func(*Request, *store.Snapshot) (Reply, error)) (reply Reply, err error) {
	err = r.block(func(state *store.Snapshot) (err error) { reply, err = read(r, state); return err })
	return reply, err
}

func (r *Request) block(read func(*store.Snapshot) error) error {
	after, wait, err := Blocking(r.Query)
	if err != nil {
		return err
	}
	ctx := r.Context()
	if after > 0 {
		r.holdGrant()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait+rand.N(wait/16+1)) // so that watchers do not return in step
		defer cancel()
		if r.seat.Local { // a deposed leader may never hear of the change
			defer context.AfterFunc(r.seat.Held, cancel)()
		}
	}
	index, failure := r.router.Server.State().Query(ctx, after, func(state *store.Snapshot) error {
		err = r.compute(func() error { return read(state) })
		if errors.Is(err, model.ErrNotFound) { // what is not there yet can be waited for
			return nil
		}
		return err
	})
	if failure == nil && after > 0 && index <= after && r.seat.Local && r.seat.Held.Err() != nil {
		return cluster.ErrNoLeader // so the rest is waited out at the next
	}
	if failure == nil {
		r.SetIndex(index)
		r.setKnown(r.face.headers.knownLeader, strconv.FormatBool(r.seat.Local || r.router.Server.Seat().Address != ""))
		r.setKnown(r.face.headers.lastContact, strconv.FormatInt(r.router.Server.LastContact().Milliseconds(), 10))
	}
	return err
}
