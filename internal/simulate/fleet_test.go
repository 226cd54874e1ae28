package simulate_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/simulate"
	"github.com/muster/muster/internal/transport"
)

// A server is the far end of the link, played by the test step by step.
type server struct {
	*testing.T
	mux       *transport.Mux
	addresses []string
}

func newServer(t *testing.T) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{t, transport.NewMux(listener, nil, transport.Admission{}), []string{listener.Addr().String()}}
	t.Cleanup(func() { _ = s.mux.Close() })
	return s
}

// greet waits for a node and answers its hello.
func (s *server) greet(reply nodelink.Down) (nodelink.Conn, *nodelink.Hello) {
	s.Helper()
	accepted, err := s.mux.Listener(transport.NodeLink).Accept()
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = accepted.Close() })
	conn := nodelink.Conn{Conn: accepted}
	hello := s.receive(conn).Hello
	s.send(conn, reply)
	return conn, hello
}

func (s *server) welcome() (nodelink.Conn, *nodelink.Hello) {
	return s.greet(nodelink.Down{Welcome: &nodelink.Welcome{Protocol: nodelink.Protocol, Heartbeat: time.Hour}})
}

func (s *server) send(conn nodelink.Conn, message nodelink.Down) {
	s.Helper()
	if err := conn.Send(&message); err != nil {
		s.Fatal(err)
	}
}

func (s *server) receive(conn nodelink.Conn) (message nodelink.Up) {
	s.Helper()
	if err := conn.Receive(&message, time.Minute); err != nil {
		s.Fatal(err)
	}
	return message
}

// assign sends allocations and returns the one report that they lead to.
func (s *server) assign(conn nodelink.Conn, allocs ...*model.Alloc) model.AllocReport {
	s.Helper()
	s.send(conn, nodelink.Down{Allocs: allocs, Stored: true})
	reports := s.receive(conn).Reports
	if len(reports) != 1 {
		s.Fatalf("got the reports %+v, want one", reports)
	}
	return reports[0]
}

func start(work func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- work() }()
	return result
}

func TestRegisterOutlastsAServerThatIsNotReady(t *testing.T) {
	s, nodes := newServer(t), simulate.Generate(200)
	result := start(func() error { return simulate.Register(t.Context(), simulate.Servers{Addresses: s.addresses}, nodes) })
	early, err := s.mux.Listener(transport.NodeLink).Accept()
	if err != nil {
		t.Fatal(err)
	}
	_ = early.Close()

	secrets := map[model.ID]model.Secret{}
	for range nodes {
		_, hello := s.welcome()
		secrets[hello.Fingerprint.ID] = hello.Secret
	}
	if err := <-result; err != nil {
		t.Fatal(err)
	}
	for _, node := range nodes {
		if secrets[node.ID] != node.Secret {
			t.Errorf("%s did not register with its secret", node.Name)
		}
	}
}

func TestRefusalIsFinal(t *testing.T) {
	nodes := simulate.Generate(1)
	check := func(s *server, result <-chan error) {
		s.greet(nodelink.Down{Refusal: "wrong secret"})
		if err := <-result; !errors.Is(err, nodelink.ErrRefused) || !strings.Contains(err.Error(), `node "sim-0"`) {
			s.Errorf("got %v, want a refusal that names the node", err)
		}
	}
	t.Run("register", func(t *testing.T) {
		s := newServer(t)
		check(s, start(func() error { return simulate.Register(t.Context(), simulate.Servers{Addresses: s.addresses}, nodes) }))
	})
	t.Run("run", func(t *testing.T) {
		s := newServer(t)
		result := start(func() error {
			return simulate.Run(t.Context(), simulate.Servers{Addresses: s.addresses}, nodes, slog.New(slog.DiscardHandler))
		})
		s.welcome()
		check(s, result)
	})
}

func TestNodeThatAlsoCallsAFollowerCountsAsLinked(t *testing.T) {
	leader, follower := newServer(t), newServer(t)
	log, logged := io.Pipe()
	defer log.Close()
	start(func() error {
		return simulate.Run(t.Context(), simulate.Servers{Addresses: leader.addresses}, simulate.Generate(1), slog.New(slog.NewTextHandler(logged, nil)))
	})
	leader.welcome() // the first registration
	leader.greet(nodelink.Down{Welcome: &nodelink.Welcome{
		Protocol: nodelink.Protocol, Heartbeat: time.Hour, Term: 1, Servers: slices.Concat(leader.addresses, follower.addresses),
	}})
	defer time.AfterFunc(time.Minute, func() { _ = logged.Close() }).Stop()
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "linked=1"); {
		if !lines.Scan() {
			t.Fatal("no summary counts the node")
		}
	}
}

func TestLifeOfAllocations(t *testing.T) {
	job := &model.JobVersion{JobSpec: model.JobSpec{TaskGroups: []*model.TaskGroup{{Name: "web", Tasks: []*model.Task{
		{Name: "init", Lifecycle: &api.TaskLifecycle{Hook: "prestart"}},
		{Name: "proxy", Lifecycle: &api.TaskLifecycle{Hook: "prestart", Sidecar: true}},
		{Name: "main"},
		{Name: "tidy", Lifecycle: &api.TaskLifecycle{Hook: "poststop"}},
	}}}}}
	alloc := func(id byte, index uint64, desired model.DesiredStatus, status model.ClientStatus) *model.Alloc {
		return &model.Alloc{ID: model.ID{id}, Job: job, Group: "web", AllocModifyIndex: index, Desired: desired, Status: status}
	}
	expect := func(report model.AllocReport, want string) {
		t.Helper()
		words := []string{fmt.Sprint(report.ID[0]), report.Status.String()}
		for _, task := range report.Tasks {
			words = append(words, task.Name+":"+task.State)
		}
		if got := strings.Join(words, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	s := newServer(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	result := start(func() error {
		return simulate.Run(ctx, simulate.Servers{Addresses: s.addresses}, simulate.Generate(1), slog.New(slog.DiscardHandler))
	})
	s.welcome() // Run's check of the address
	conn, _ := s.welcome()

	// What already runs or has ended is not reported again.
	running := s.assign(conn,
		alloc(1, 10, model.DesiredRun, model.AllocRunning),
		alloc(2, 11, model.DesiredStop, model.AllocLost),
		alloc(3, 12, model.DesiredRun, model.AllocPending))
	expect(running, "3 running init:dead proxy:running main:running tidy:pending")

	stopped := s.assign(conn, alloc(3, 13, model.DesiredStop, model.AllocRunning))
	expect(stopped, "3 complete init:dead proxy:dead main:dead tidy:dead")
	if main := stopped.Tasks[2]; main.StartedAt != running.Tasks[2].StartedAt || main.FinishedAt == 0 {
		t.Errorf("the task's times are wrong: %+v", main)
	}

	s.send(conn, nodelink.Down{Removed: []model.ID{{2}}})
	expect(s.assign(conn, alloc(4, 14, model.DesiredStop, model.AllocPending)), "4 complete init:dead proxy:dead main:dead tidy:dead")

	_ = conn.Close()
	_, hello := s.welcome()
	slices.SortFunc(hello.Held, func(a, b nodelink.Held) int { return a.ID.Compare(b.ID) })
	want := []nodelink.Held{{ID: model.ID{1}, Index: 10}, {ID: model.ID{3}, Index: 13}, {ID: model.ID{4}, Index: 14}}
	if !slices.Equal(hello.Held, want) {
		t.Errorf("the node came back holding %v, want %v", hello.Held, want)
	}

	stop()
	if err := <-result; err != nil {
		t.Errorf("an orderly end gave %v", err)
	}
}
