package dns

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
)

const (
	// maxWatches bounds the cache. Each name in it holds a blocking query on a server.
	maxWatches = 1024
	// idleTime is how long a name that nobody asks for is still watched.
	idleTime = 15 * time.Minute
	// patience is how long a question waits for the first answer, which is less than a resolver waits.
	patience = 3 * time.Second
	// minPoll spaces the reads of a name that changes all the time.
	minPoll = 20 * time.Millisecond
	// maxBackoff is the longest pause while the servers are away.
	maxBackoff = 4 * time.Second
)

// A Fetch asks the servers, and if after is not 0 waits some minutes for a result that is newer.
// Its error is model.ErrForbidden if they refuse the token.
type Fetch func(ctx context.Context, lookup Lookup, after uint64) (Fetched, error)

// Fetched is a server's answer.
type Fetched struct {
	Hosts      []Host
	Index      uint64
	Leaderless bool
}

// A Cache follows the names that have been asked for, and keeps their last hosts while the servers are away.
type Cache struct {
	fetch    Fetch
	maxStale time.Duration

	alive    context.Context
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu      sync.Mutex
	watches map[Lookup]*watch
	// round ends when what has been fetched so far is to be fetched again.
	round    context.Context
	endRound context.CancelFunc
}

type watch struct {
	latest atomic.Pointer[result]
	ready  chan struct{} // closed once there is a latest
	stop   context.CancelFunc
	round  context.Context // of its last fetch
	used   time.Time       // under the cache's lock
}

type result struct {
	hosts []Host
	err   error
}

// NewCache returns a cache that answers for at most maxStale after it has lost the servers.
func NewCache(fetch Fetch, maxStale time.Duration) *Cache {
	c := &Cache{fetch: fetch, maxStale: maxStale, watches: map[Lookup]*watch{}}
	c.alive, c.stop = context.WithCancel(context.Background())
	c.round, c.endRound = context.WithCancel(c.alive)
	return c
}

// Refresh has every name fetched anew, as when the token has changed.
func (c *Cache) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endRound()
	c.round, c.endRound = context.WithCancel(c.alive)
}

// poll is one fetch, which waits only while its round lasts.
func (c *Cache) poll(ctx context.Context, lookup Lookup, w *watch, after uint64) (Fetched, error) {
	c.mu.Lock()
	if w.round != c.round {
		w.round, after = c.round, 0
	}
	c.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.round, cancel)()
	return c.fetch(ctx, lookup, after)
}

// Close ends the watches.
func (c *Cache) Close() {
	c.stop()
	c.watching.Wait()
}

// Hosts is the cache as a Source.
func (c *Cache) Hosts(ctx context.Context, lookup Lookup) ([]Host, error) {
	w := c.watch(lookup)
	if w.latest.Load() == nil {
		select {
		case <-w.ready:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(patience):
			return nil, model.Unavailablef("no server has answered")
		}
	}
	latest := w.latest.Load()
	return latest.hosts, latest.err
}

func (c *Cache) watch(lookup Lookup) *watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watches[lookup]
	if w == nil {
		if len(c.watches) == maxWatches {
			c.evict()
		}
		ctx, stop := context.WithCancel(c.alive)
		w = &watch{ready: make(chan struct{}), stop: stop}
		c.watches[lookup] = w
		c.watching.Go(func() { c.follow(ctx, lookup, w) })
	}
	w.used = time.Now()
	return w
}

// evict drops the name that was asked for longest ago. Those without hosts go first, so that
// a flood of wrong names cannot push out the answers that will be needed in an outage.
func (c *Cache) evict() {
	var victim Lookup
	var worst *watch
	for lookup, w := range c.watches {
		if worst == nil || worst.hasHosts() && !w.hasHosts() || worst.hasHosts() == w.hasHosts() && w.used.Before(worst.used) {
			victim, worst = lookup, w
		}
	}
	worst.stop()
	delete(c.watches, victim)
}

func (w *watch) hasHosts() bool {
	latest := w.latest.Load()
	return latest != nil && len(latest.hosts) > 0
}

func (w *watch) publish(hosts []Host, err error) {
	if w.latest.Swap(&result{hosts, err}) == nil {
		close(w.ready)
	}
}

func (c *Cache) follow(ctx context.Context, lookup Lookup, w *watch) {
	defer w.stop()
	var after, newest uint64
	var lostAt time.Time
	for pause := minPoll; ctx.Err() == nil; {
		began := time.Now()
		got, err := c.poll(ctx, lookup, w, after)
		if err == nil && got.Leaderless && got.Index < newest { // as one that has restarted from an old snapshot is
			err = model.Unavailablef("the server is behind, and has no leader")
		}
		if err == nil {
			w.publish(got.Hosts, nil)
			after, newest, pause, lostAt = max(got.Index, 1), got.Index, minPoll, time.Time{}
		} else {
			if lostAt.IsZero() {
				lostAt = time.Now()
			}
			if w.latest.Load() == nil || errors.Is(err, model.ErrForbidden) || time.Since(lostAt) > c.maxStale {
				w.publish(nil, err)
			}
			after, pause = 0, min(2*pause, maxBackoff)
		}
		// In an outage an answer that is dropped cannot be had again.
		if (err == nil || !w.hasHosts()) && c.retire(lookup, w) {
			return
		}
		retry.Sleep(ctx, pause-time.Since(began))
	}
}

// retire drops a watch if it is idle.
func (c *Cache) retire(lookup Lookup, w *watch) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := time.Since(w.used) > idleTime
	if idle && c.watches[lookup] == w {
		delete(c.watches, lookup)
	}
	return idle
}
