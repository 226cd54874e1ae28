package replicate

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A direct log applies each command at once.
type direct struct{ *store.Store }

func (d direct) Write(_ context.Context, command store.Command) (uint64, error) {
	index := d.Snapshot().Index + 1
	return index, d.Apply(store.Logged{Entry: store.NewEntry(command), Index: index})[0]
}

// A scripted region gives one answer to every call, without waiting.
type scripted struct {
	status int
	body   string
	calls  atomic.Int64
}

func (s *scripted) RoundTrip(*http.Request) (*http.Response, error) {
	s.calls.Add(1)
	reply := httptest.NewRecorder()
	reply.Header().Set("X-Nomad-Index", "7")
	reply.WriteHeader(s.status)
	_, err := io.WriteString(reply, s.body)
	return reply.Result(), err
}

// followFor has a region with the pools "kept" and "old" follow another for a while.
func followFor(t *testing.T, d time.Duration, authority *scripted) (pools []string, writes uint64, status Status) {
	log := direct{store.New()}
	if _, err := log.Write(t.Context(), Pools.Put([]model.NodePool{{Name: "kept"}, {Name: "old"}}, false)); err != nil {
		t.Fatal(err)
	}
	r := &Replicator{
		Region: "here", Authority: "there", State: log.Store, Logger: slog.New(slog.DiscardHandler),
		ToRegion: func(string) http.RoundTripper { return authority },
	}
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	if err := Follow(r, Pools)(ctx, log); err != nil {
		t.Fatal(err)
	}
	for pool := range store.Pools.All(log.Snapshot()) {
		pools = append(pools, pool.Name)
	}
	return pools, log.Snapshot().Index - 1, r.Statuses()[Pools.Name]
}

func TestAnErrorDeletesNothing(t *testing.T) {
	for want, authority := range map[string]*scripted{
		"Permission denied": {status: http.StatusForbidden, body: "Permission denied"},
		"404":               {status: http.StatusNotFound},
		"cannot be read":    {status: http.StatusOK, body: `{"Kind":"node-pools","Rows":[{"Name":"kept"}`},
		"did not answer":    {status: http.StatusOK, body: `{}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			pools, writes, status := followFor(t, 10*time.Minute, authority)
			if len(pools) != 2 || writes > 0 || status.LastSuccess != 0 || !strings.Contains(status.LastErrorMessage, want) {
				t.Errorf("%s: %d writes left %v, with the status %+v", want, writes, pools, status)
			}
			if calls := authority.calls.Load(); calls < 40 || calls > 90 {
				t.Errorf("%s: %d tries in ten minutes", want, calls)
			}
		})
	}
}

func TestCopyingIsRateLimitedAndWritesOnlyDifferences(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := &scripted{status: http.StatusOK, body: `{"Kind":"node-pools","Rows":[
			{"Name":"kept","NodeIdentityTTL":86400000000000,"ModifyIndex":5},
			{"Name":"new","NodeIdentityTTL":1,"Meta":{"a":"b","c":"d"},"ModifyIndex":7}]}`}
		pools, writes, status := followFor(t, 10*time.Second, authority)
		if !slices.Equal(pools, []string{"kept", "new"}) || writes != 2 || status.ReplicatedIndex != 7 || status.LastError != 0 {
			t.Errorf("%d writes left %v, with the status %+v", writes, pools, status)
		}
		if calls := authority.calls.Load(); calls > 10*passesPerSecond+passBurst {
			t.Errorf("%d calls in ten seconds", calls)
		}
	})
}
