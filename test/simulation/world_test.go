package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/store"
)

// A machine is a server's or a node's. To start or crash one that already is so does nothing.
type machine interface {
	fmt.Stringer
	address() netip.Addr
	start()
	crash()
}

// A world is a region, its users, and a checker that watches both.
type world struct {
	t       *testing.T
	random  *rand.Rand // the test's own goroutine alone draws from it
	network *network
	servers []*serverMachine
	nodes   []*nodeMachine
	checker *checker
	began   time.Time
	skew    time.Duration
	serial  int

	ctx   context.Context // of the users
	users sync.WaitGroup

	mu     sync.Mutex
	story  []string
	broken map[guarantee]bool
}

// simulate runs a test on virtual time, in a region that has a leader.
func simulate(t *testing.T, seed uint64, multipliers [3]int, test func(*world)) {
	defer func() {
		// Raft never answers a write that is queued as it stops, and what waits for that ends only with the process.
		if fault := recover(); fault != nil && !strings.Contains(fmt.Sprint(fault), "blocked goroutines remain") {
			panic(fault)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(context.Background())
		w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), ctx: ctx, broken: map[guarantee]bool{}}
		w.network, w.checker = newNetwork(w.fork()), newChecker(w)
		for _, multiplier := range multipliers {
			w.addServer(multiplier)
		}
		defer func() {
			cancel()
			w.users.Wait()
			for _, m := range w.machines() {
				m.crash()
			}
			time.Sleep(time.Minute) // gossip's goroutines end by their own timeouts
			model.SkewClock(0)
			if t.Failed() {
				t.Log("the story:\n" + strings.Join(w.story, "\n"))
			}
		}()
		for _, m := range w.servers {
			m.start()
		}
		w.await("a leader", func() bool { return w.leader() != nil })
		test(w)
	})
}

func (w *world) fork() *rand.Rand { return rand.New(rand.NewPCG(w.random.Uint64(), 0)) }

func (w *world) machines() (all []machine) {
	for _, m := range w.servers {
		all = append(all, m)
	}
	for _, m := range w.nodes {
		all = append(all, m)
	}
	return all
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) await(what string, met func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (w *world) tell(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.story = append(w.story, fmt.Sprintf("%8.3f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

// violated fails the test, and says so once for each guarantee.
func (w *world) violated(g guarantee, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.broken[g] {
		w.broken[g] = true
		w.t.Errorf("%s, at %.3f s: %s", g, time.Since(w.began).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) logger(name string) *slog.Logger {
	if !*logs {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(w.t.Output(), nil)).With("on", name)
}

// leader returns any server that believes that it leads. Users reach them all, so one that is cut off gets its share.
func (w *world) leader() *server.Server {
	for _, i := range rand.Perm(len(w.servers)) {
		if s := w.servers[i].running.Load(); s != nil && s.Seat().Local {
			return s
		}
	}
	return nil
}

// elect makes a server the leader.
func (w *world) elect(m *serverMachine) {
	w.await(m.name+" to lead", func() bool {
		w.handTo(m)
		return m.running.Load().Seat().Local
	})
}

// patience is how long a user waits for a leader and its answer.
const patience = 5 * time.Second

// request has a leader answer, as a route does.
func (w *world) request(answer func(context.Context, *server.Server) error) error {
	ctx, cancel := context.WithTimeout(w.ctx, patience)
	defer cancel()
	for {
		if s := w.leader(); s != nil {
			return answer(ctx, s)
		}
		if !retry.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// write returns the index of a command that was acknowledged, or else 0.
func (w *world) write(command store.Command) (index uint64) {
	_ = w.request(func(ctx context.Context, s *server.Server) (err error) { // it may or may not have been stored
		index, err = s.Write(ctx, command)
		w.checker.answered(index, err)
		return err
	})
	return index
}

// read is a consistent read. It reports whether there was an answer.
func (w *world) read(look func(*server.Server, *store.Snapshot)) bool {
	return w.request(func(ctx context.Context, s *server.Server) error {
		acknowledged := w.checker.acknowledged()
		if err := s.Confirm(ctx, s.Seat()); err != nil {
			return err
		}
		state := s.Store.Snapshot()
		if state.Index < acknowledged {
			w.violated(writeLost, "a read is as of index %d, after a write at %d was acknowledged", state.Index, acknowledged)
		}
		look(s, state)
		return nil
	}) == nil
}
