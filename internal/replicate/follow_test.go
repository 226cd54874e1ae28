package replicate

import (
	"context"
	"encoding/json"
	"errors"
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

// holding returns a region that has the rows.
func holding(t *testing.T, kind *Kind, rows ...row) direct {
	log := direct{store.New()}
	if _, err := log.Write(t.Context(), kind.put(rows)); err != nil {
		t.Fatal(err)
	}
	return log
}

// copyOf is the answer of a region that has the rows.
func copyOf(t *testing.T, kind *Kind, rows ...row) string {
	whole, errCopy := kind.Copy(holding(t, kind, rows...).Snapshot())
	text, errText := json.Marshal(whole)
	if err := errors.Join(errCopy, errText); err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func follow(t *testing.T, d time.Duration, log direct, kind *Kind, authority *scripted) Status {
	r := &Replicator{
		Region: "here", Authority: "there", Dialect: Nomad, State: log.Store, Logger: slog.New(slog.DiscardHandler),
		ToRegion: func(string) http.RoundTripper { return authority },
	}
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	if err := Follow(r, kind)(ctx, log); err != nil {
		t.Fatal(err)
	}
	return r.Statuses()[kind.Name]
}

// followFor has a region with the pools "kept" and "old" follow another for a while.
func followFor(t *testing.T, d time.Duration, authority *scripted) (pools []string, writes uint64, status Status) {
	log := holding(t, Pools, &model.NodePool{Name: "kept"}, &model.NodePool{Name: "old"})
	status = follow(t, d, log, Pools, authority)
	for pool := range store.Pools.All(log.Snapshot()) {
		pools = append(pools, pool.Name)
	}
	return pools, log.Snapshot().Index - 1, status
}

func TestAnErrorDeletesNothing(t *testing.T) {
	for want, authority := range map[string]*scripted{
		"Permission denied": {status: http.StatusForbidden, body: "Permission denied"},
		"404":               {status: http.StatusNotFound},
		"cannot be read":    {status: http.StatusOK, body: `{"Kind":"node-pools","Rows":"`},
		"too few bytes":     {status: http.StatusOK, body: `{"Kind":"node-pools","Rows":"gaROYW1l"}`},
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
		authority := &scripted{status: http.StatusOK, body: copyOf(t, Pools,
			&model.NodePool{Name: "kept"}, &model.NodePool{Name: "new", NodeIdentityTTL: 1, Meta: map[string]string{"a": "b", "c": "d"}},
		)}
		pools, writes, status := followFor(t, 10*time.Second, authority)
		if !slices.Equal(pools, []string{"kept", "new"}) || writes != 2 || status.ReplicatedIndex != 7 || status.LastError != 0 {
			t.Errorf("%d writes left %v, with the status %+v", writes, pools, status)
		}
		if calls := authority.calls.Load(); calls > 10*passesPerSecond+passBurst {
			t.Errorf("%d calls in ten seconds", calls)
		}
	})
}

func TestSecretsTravelAndLocalTokensAreLeftAlone(t *testing.T) {
	token := func(id byte, secret model.Secret, global bool) *model.ACLToken {
		return &model.ACLToken{AccessorID: model.ID{id}, SecretID: secret, Global: global, Policies: []string{}}
	}
	synctest.Test(t, func(t *testing.T) {
		log := holding(t, Tokens, token(1, "local", false), token(2, "revoked", true))
		follow(t, time.Second, log, Tokens, &scripted{status: http.StatusOK, body: copyOf(t, Tokens,
			token(1, "same accessor", true), token(3, "new", true), token(4, "local", true), token(5, "theirs alone", false),
		)})
		var secrets []string
		for token := range store.ACLTokens.All(log.Snapshot()) {
			secrets = append(secrets, string(token.SecretID))
		}
		if !slices.Equal(secrets, []string{"local", "new"}) {
			t.Errorf("the region has %q", secrets)
		}
	})
}
