package local_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/local"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
	"github.com/muster/muster/internal/store"
)

// servers is the real store behind a link that can be cut.
type servers struct {
	*store.Store
	mu     sync.Mutex
	cut    bool
	writes uint64
}

func (s *servers) apply(command store.Command) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cut {
		return 0, model.Unavailablef("no servers")
	}
	s.writes++
	return s.writes, s.Apply(store.Logged{Entry: store.NewEntry(command), Index: s.writes})[0]
}

func (s *servers) setCut(cut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cut = cut
}

func (s *servers) Write(_ context.Context, _ model.Secret, u *local.Update) (uint64, error) {
	return s.apply(&store.ChangeCatalog{
		Node: &model.CatalogNode{Name: u.Node}, KeepNode: true, Services: u.Services, Checks: u.Checks, DropServices: u.DropServices, DropChecks: u.DropChecks,
	})
}

func (s *servers) Read(ctx context.Context, _ model.Secret, name string, after uint64) (*local.Held, uint64, error) {
	held := &local.Held{Whole: true}
	index, _ := s.Query(ctx, after, func(state *store.Snapshot) error {
		held.AsOf, held.Checks = state.Index, catalog.NodeChecks(state, name)
		held.Node, held.Services = catalog.Node(state, name)
		return nil
	})
	for i, row := range held.Services { // as they would be after the wire
		held.Services[i] = new(*row)
	}
	for i, row := range held.Checks {
		held.Checks[i] = new(*row)
	}
	return held, max(index, 1), ctx.Err()
}

// after lets time pass, and describes the catalog's instances of web.
func (s *servers) after(wait time.Duration) string {
	time.Sleep(wait)
	synctest.Wait()
	var found []string
	for _, i := range catalog.Health(s.Snapshot(), model.ByService, "web") {
		found = slices.Concat(found, []string{i.Service.ID}, i.Service.Tags)
		for _, check := range i.Checks {
			found = append(found, fmt.Sprintf("%s(%s)", check.Status, check.Output))
		}
	}
	return strings.Join(found, " ")
}

var anybody = local.Caller{MayWrite: func(string) error { return nil }}

// story runs a test on a fake clock, with an agent that has registered a definition.
func story(t *testing.T, definition string, tell func(t *testing.T, s *servers, agent *local.State, reopen func() *local.State)) {
	path := filepath.Join(t.TempDir(), "registrations.db")
	synctest.Test(t, func(t *testing.T) {
		s := &servers{Store: store.New()}
		_, err := s.apply(&store.ChangeCatalog{Node: &model.CatalogNode{Name: "n1", Address: "192.0.2.1"}})
		require.NoError(t, err)
		open := func() *local.State {
			agent, err := local.Open(local.Config{
				NodeName: "n1", Path: path, Catalog: s, AgentToken: func() model.Secret { return "" },
				Logger: slog.New(slog.DiscardHandler), OutputInterval: 5 * time.Minute,
			}, local.Definitions{})
			require.NoError(t, err)
			t.Cleanup(func() { _ = agent.Close() })
			return agent
		}
		agent := open()
		register(t, agent, definition)
		tell(t, s, agent, open)
	})
}

func register(t *testing.T, agent *local.State, text string) {
	definition, err := registration.Decode[registration.Service]([]byte(text))
	require.NoError(t, err)
	require.NoError(t, agent.AddService(anybody, definition, true))
}

func pass(t *testing.T, agent *local.State, output string) {
	_, err := agent.UpdateTTL(anybody, "service:web", model.Passing, output)
	require.NoError(t, err)
}

func TestOnlyTransitionsAreWritten(t *testing.T) {
	story(t, `{"name": "web", "check": {"ttl": "10s"}}`, func(t *testing.T, s *servers, agent *local.State, _ func() *local.State) {
		require.Equal(t, "web critical()", s.after(0))
		before := s.Snapshot().Index
		for beat := range 42 {
			pass(t, agent, fmt.Sprint(beat))
			require.Equal(t, "web passing(0)", s.after(7*time.Second))
		}
		require.Equal(t, before+1, s.Snapshot().Index)
		pass(t, agent, "42")
		s.after(7 * time.Second)
		pass(t, agent, "43")
		require.Equal(t, "web passing(43)", s.after(7*time.Second), "the output follows in the end")
		require.Equal(t, "web critical(TTL expired (last output before timeout follows): 43)", s.after(3*time.Second))
	})
}

func TestCriticalServicesAreDeregistered(t *testing.T) {
	const definition = `{"name": "web", "check": {"ttl": "10s", "deregister_critical_service_after": "2m"}}`
	story(t, definition, func(t *testing.T, s *servers, agent *local.State, reopen func() *local.State) {
		s.after(119 * time.Second)
		pass(t, agent, "")
		require.Equal(t, "web critical(TTL expired)", s.after(129*time.Second))
		require.Empty(t, s.after(time.Second))
		require.NoError(t, agent.Close())
		require.Empty(t, reopen().Services())
	})
}

func TestTTLRunsWhileTheAgentIsDown(t *testing.T) {
	story(t, `{"name": "web", "check": {"ttl": "1m"}}`, func(t *testing.T, s *servers, agent *local.State, reopen func() *local.State) {
		pass(t, agent, "")
		s.after(0)
		require.NoError(t, agent.Close())
		s.after(30 * time.Second)
		reopen()
		require.Equal(t, "web passing()", s.after(29*time.Second))
		require.Equal(t, "web critical(TTL expired)", s.after(time.Second))
	})
}

func TestChangesOutlastAnOutage(t *testing.T) {
	story(t, `{"name": "web", "id": "old"}`, func(t *testing.T, s *servers, agent *local.State, _ func() *local.State) {
		s.after(0)
		s.setCut(true)
		register(t, agent, `{"name": "web", "id": "new"}`)
		require.NoError(t, agent.RemoveService(anybody, "old"))
		require.Equal(t, "old", s.after(time.Hour))
		s.setCut(false)
		require.Equal(t, "new", s.after(15*time.Second))
	})
}

func TestWhatOthersAddLastsAMinute(t *testing.T) {
	story(t, `{"name": "web"}`, func(t *testing.T, s *servers, agent *local.State, reopen func() *local.State) {
		stray := func() {
			s.after(0)
			_, err := s.Write(t.Context(), "", &local.Update{Node: "n1", Services: []model.CatalogService{{Name: "web", ID: "stray"}}})
			require.NoError(t, err)
		}
		stray()
		require.Contains(t, s.after(59*time.Second), "stray")
		require.Equal(t, "web", s.after(time.Second))

		stray()
		require.NoError(t, agent.RemoveService(anybody, "web"))
		require.Equal(t, "stray", s.after(0), "its own go at once")
		require.NoError(t, agent.Close())
		reopen()
		require.Empty(t, s.after(0), "and so does all that it finds when it starts")
	})
}

func TestTagOverride(t *testing.T) {
	for override, want := range map[bool]string{true: "web theirs", false: "web mine"} {
		definition := fmt.Sprintf(`{"name": "web", "tags": ["mine"], "enable_tag_override": %t}`, override)
		story(t, definition, func(t *testing.T, s *servers, agent *local.State, _ func() *local.State) {
			s.after(0)
			_, err := s.Write(t.Context(), "", &local.Update{Node: "n1", Services: []model.CatalogService{{Name: "web", Tags: []string{"theirs"}}}})
			require.NoError(t, err)
			require.Equal(t, want, s.after(0))
			register(t, agent, definition)
			require.Equal(t, "web mine", s.after(0))
		})
	}
}
