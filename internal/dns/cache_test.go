package dns

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// An uplink reaches a store as a node would, and can be cut.
type uplink struct {
	*zone
	mu      sync.Mutex
	fault   error
	fetches int
}

// errBehind has the uplink answer as a server that has only just started.
var errBehind = errors.New("behind")

func (u *uplink) fetch(ctx context.Context, lookup Lookup, after uint64) (got Fetched, _ error) {
	if err := u.count(1); err != nil && !errors.Is(err, errBehind) {
		return got, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	got.Index, _ = u.Query(ctx, after, func(s *store.Snapshot) error {
		got.Hosts = u.directory.Hosts(s, consulacl.Open(), lookup)
		return nil
	})
	if err := u.count(0); !errors.Is(err, errBehind) {
		return got, err
	}
	return Fetched{Index: 1, Leaderless: true}, nil
}

func (u *uplink) count(fetches int) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.fetches += fetches
	return u.fault
}

func (u *uplink) fail(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.fault = err
}

func TestCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &uplink{zone: &zone{TB: t, Store: store.New()}}
		cache := NewCache(link.fetch, time.Hour)
		defer cache.Close()
		count := func(name string) int {
			hosts, err := cache.Hosts(t.Context(), Lookup{Kind: Service, Name: name})
			if err != nil {
				return -1
			}
			return len(hosts)
		}
		pass := func(d time.Duration) { time.Sleep(d); synctest.Wait() }

		require.Equal(t, 0, count("web"))
		link.fleet(2)
		pass(time.Second)
		fetches := link.fetches
		require.Equal(t, 2, count("web"), "a change arrives unasked")
		require.Equal(t, fetches, link.fetches, "and a question costs the servers nothing")

		for i := range 2 * maxWatches {
			require.Equal(t, 0, count(fmt.Sprint("typo", i)))
		}
		require.Len(t, cache.watches, maxWatches)
		link.fail(model.Unavailablef("no servers"))
		require.Equal(t, -1, count("new"))
		pass(2 * idleTime)
		require.Equal(t, 2, count("web"), "the last answer outlasts wrong names and an outage")
		link.fail(errBehind)
		pass(time.Minute)
		require.Equal(t, 2, count("web"), "and a server that knows less")
		link.fail(model.Unavailablef("no servers"))
		pass(time.Hour)
		require.Equal(t, -1, count("web"), "but not max_stale")

		link.fleet(3)
		link.fail(nil)
		pass(time.Minute)
		require.Equal(t, 3, count("web"))
		link.fail(model.Forbiddenf("ACL not found"))
		cache.Refresh()
		pass(time.Second)
		require.Equal(t, -1, count("web"), "nor its token")

		link.fail(nil)
		pass(2 * idleTime)
		require.Empty(t, cache.watches)
	})
}
