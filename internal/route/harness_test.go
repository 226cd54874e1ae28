package route_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A lone server is a store with no log, which tests write to directly.
type lone struct {
	route.Server
	store   *store.Store
	handler http.Handler
}

func (l *lone) State() *store.Store                               { return l.store }
func (l *lone) Seat() cluster.Seat                                { return cluster.Seat{Local: true, Held: context.Background()} }
func (l *lone) AwaitLeader(context.Context) (cluster.Seat, error) { return l.Seat(), nil }
func (l *lone) Confirm(context.Context, cluster.Seat) error       { return nil }
func (l *lone) LastContact() time.Duration                        { return 0 }

func serve(routes ...route.Route) *lone {
	l := &lone{store: store.New()}
	for i := range routes {
		routes[i].Allow = route.Public
	}
	l.handler = (&route.Router{Region: "global", Server: l, Logger: slog.New(slog.DiscardHandler)}).Handler(route.Face{Name: "Nomad"}, routes)
	return l
}

// write makes one entry's writes.
func (l *lone) write(write func(*table.Tx)) {
	l.store.Update(func(tx *table.Tx) {
		_ = tx.Step(tx.Index+1, func() error { write(tx); return nil })
	})
}

func (l *lone) call(method, target string, body io.Reader) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	l.handler.ServeHTTP(reply, httptest.NewRequest(method, target, body))
	return reply
}

func (l *lone) get(target string) *httptest.ResponseRecorder {
	return l.call(http.MethodGet, target, nil)
}

func expect(t *testing.T, what string, reply *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if reply.Code != status || !strings.Contains(reply.Body.String(), text) {
		t.Errorf("%.80s: got %d %.200q, want %d with %q", what, reply.Code, reply.Body, status, text)
	}
}
