//go:build linux

package node_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/template/render"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/supervisor"
	"github.com/muster/muster/internal/tmpfs"
)

// patience only turns a hang into a failure.
const patience = time.Minute

func TestMain(m *testing.M) {
	supervisor.Main()
	render.Main()
	if os.Args[0] == "agent" { // one that can be killed; it lasts as long as its input
		config := configIn(os.Args[1], os.Args[2])
		config.Ephemeral = os.Args[3] == "true"
		if _, err := node.Start(config); err != nil {
			panic(err)
		}
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // for the supervisors
	os.Exit(m.Run())
}

func configIn(dir, server string) node.Config {
	return node.Config{
		Name: "n1", Meta: map[string]string{"rack": "r1"}, RawExec: true, CPUTotalCompute: 100000, MemoryTotalMB: 100000,
		StateDir: filepath.Join(dir, strings.Repeat("long", 30), "state"), AllocDir: filepath.Join(dir, "alloc"),
		Logger: slog.New(slog.DiscardHandler),
		Link: nodelink.Config{Servers: []string{server}, Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}},
	}
}

// A rig is a real node and the least of a server.
type rig struct {
	t      testing.TB
	dir    string
	config node.Config
	node   *node.Node

	mu      sync.Mutex
	changed chan struct{}
	conn    *nodelink.Conn
	hellos  []nodelink.Hello
	mute    bool // it says nothing of allocations
	allocs  map[model.ID]*model.Alloc
	reports map[model.ID]model.AllocReport
}

func newRig(t testing.TB) *rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "node") // t.TempDir shuts out other users
	require.NoError(t, err)
	require.NoError(t, os.Chmod(dir, 0o755))
	r := &rig{
		t: t, dir: dir, config: configIn(dir, listener.Addr().String()), changed: make(chan struct{}),
		allocs: map[model.ID]*model.Alloc{}, reports: map[model.ID]model.AllocReport{},
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			r.serve(nodelink.Conn{Conn: conn})
		}
	})
	t.Cleanup(func() {
		r.stop()
		_ = listener.Close()
		wg.Wait()
		last, err := supervisor.Open(r.journal(), true, r.config.Logger) // which takes every process with it
		require.NoError(t, err)
		for _, run := range last.Runs() {
			run.Release()
		}
		last.Close()
		tmpfs.UnmountAll(dir)
		require.NoError(t, os.RemoveAll(dir))
	})
	return r
}

func startRig(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t)
	r.start()
	return r
}

func (r *rig) journal() string { return filepath.Join(r.config.StateDir, "supervisor") }

func (r *rig) start() {
	var err error
	r.node, err = node.Start(r.config)
	require.NoError(r.t, err)
}

func (r *rig) stop() {
	if r.node != nil {
		require.NoError(r.t, r.node.Close())
	}
}

// spawn starts the node in a process of its own, and returns what kills it.
func (r *rig) spawn(ephemeral bool) (kill func()) {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"agent", r.dir, r.config.Link.Servers[0], strconv.FormatBool(ephemeral)}, Stderr: os.Stderr}
	_, err := cmd.StdinPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	r.t.Cleanup(kill)
	return kill
}

func (r *rig) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *rig) serve(conn nodelink.Conn) {
	defer conn.Close()
	defer r.change(func() { r.conn = nil })
	for {
		var up nodelink.Up
		if conn.Receive(&up, time.Hour) != nil {
			return
		}
		r.change(func() {
			down := nodelink.Down{Stored: len(up.Reports) > 0}
			for _, report := range up.Reports {
				r.reports[report.ID] = report
			}
			if up.Hello != nil {
				r.conn, r.hellos = &conn, append(r.hellos, *up.Hello)
				_ = conn.Send(&nodelink.Down{Welcome: &nodelink.Welcome{Protocol: nodelink.Protocol, Heartbeat: time.Hour}})
				for id, alloc := range r.allocs {
					if !r.mute && !slices.Contains(up.Hello.Held, nodelink.Held{ID: id, Index: alloc.AllocModifyIndex}) {
						down.Allocs = append(down.Allocs, alloc)
					}
				}
			}
			_ = conn.Send(&down)
		})
	}
}

func (r *rig) assign(allocs ...*model.Alloc) {
	r.change(func() {
		var down nodelink.Down
		for _, alloc := range allocs {
			alloc.AllocModifyIndex++
			r.allocs[alloc.ID] = new(*alloc)
			down.Allocs = append(down.Allocs, alloc)
		}
		if r.conn != nil {
			_ = r.conn.Send(&down)
		}
	})
}

func (r *rig) halt(alloc *model.Alloc) {
	alloc.Desired = model.DesiredStop
	r.assign(alloc)
}

func (r *rig) await(done func() bool) {
	r.t.Helper()
	for timeout := time.After(patience); ; {
		r.mu.Lock()
		ok, changed := done(), r.changed
		r.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			r.mu.Lock()
			defer r.mu.Unlock()
			r.t.Fatalf("gave up waiting; the reports are %+v", r.reports)
		}
	}
}

func (r *rig) awaitReport(alloc *model.Alloc, done func(model.AllocReport) bool) (report model.AllocReport) {
	r.t.Helper()
	r.await(func() (reported bool) {
		report, reported = r.reports[alloc.ID]
		return reported && done(report)
	})
	return report
}

// awaitStatus fails at once if the allocation ends otherwise.
func (r *rig) awaitStatus(alloc *model.Alloc, status model.ClientStatus) model.AllocReport {
	r.t.Helper()
	report := r.awaitReport(alloc, func(got model.AllocReport) bool { return got.Status == status || got.Status.Terminal() })
	require.Equal(r.t, status, report.Status, "%+v", report.Tasks)
	return report
}

func (r *rig) awaitEvent(alloc *model.Alloc, task int, kind string) model.AllocReport {
	r.t.Helper()
	return r.awaitReport(alloc, func(got model.AllocReport) bool { return slices.Contains(kinds(got.Tasks[task]), kind) })
}

func (r *rig) run(alloc *model.Alloc, status model.ClientStatus) model.AllocReport {
	r.t.Helper()
	r.assign(alloc)
	return r.awaitStatus(alloc, status)
}

func (r *rig) read(q node.LogQuery) (string, error) {
	var text strings.Builder
	err := r.node.Logs(r.t.Context(), q, func(_ string, _ int64, data []byte) error {
		text.Write(data)
		return nil
	})
	return text.String(), err
}

func (r *rig) stdout(alloc *model.Alloc, task string) string {
	r.t.Helper()
	text, err := r.read(node.LogQuery{Alloc: alloc.ID, Task: task, Stream: "stdout"})
	require.NoError(r.t, err)
	return text
}

// A line is a FIFO by which a test and a task take turns.
type line struct {
	t    testing.TB
	path string
	file *os.File
	*bufio.Reader
}

func (r *rig) line() *line {
	path := filepath.Join(r.dir, model.NewID().Short())
	require.NoError(r.t, syscall.Mkfifo(path, 0o600))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = file.Close() })
	require.NoError(r.t, file.SetDeadline(time.Now().Add(patience)))
	return &line{r.t, path, file, bufio.NewReader(file)}
}

// String is the path, for scripts.
func (l *line) String() string { return l.path }

func (l *line) say() {
	_, err := l.file.WriteString("\n")
	require.NoError(l.t, err)
}

func (l *line) hear() string {
	l.t.Helper()
	text, err := l.ReadString('\n')
	require.NoError(l.t, err)
	return strings.TrimSpace(text)
}

// A process is held by a pidfd, so it cannot be mistaken for a later one.
type process int

// process takes the PID that a task says.
func (l *line) process() process {
	l.t.Helper()
	pid, err := strconv.Atoi(l.hear())
	require.NoError(l.t, err)
	fd, err := unix.PidfdOpen(pid, 0)
	require.NoError(l.t, err)
	l.t.Cleanup(func() { _ = unix.Close(fd) })
	return process(fd)
}

func (p process) endsWithin(limit time.Duration) bool {
	for {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(p), Events: unix.POLLIN}}, int(limit.Milliseconds())); err != unix.EINTR {
			return n == 1
		}
	}
}

func (p process) gone() bool { return p.endsWithin(0) }

func (p process) signal(t testing.TB, signal syscall.Signal) {
	require.NoError(t, unix.PidfdSendSignal(int(p), signal, nil, 0))
}

func (p process) kill(t testing.TB) {
	p.signal(t, syscall.SIGKILL)
	require.True(t, p.endsWithin(patience))
}

func shell(name, script string, args ...any) *model.Task {
	return &model.Task{
		Name: name, Driver: "raw_exec", KillTimeout: patience,
		Config:        map[string]any{"command": "sh", "args": []any{"-c", fmt.Sprintf(script, args...)}},
		Resources:     model.Resources{CPU: 100, MemoryMB: 100},
		RestartPolicy: model.RestartPolicy{Interval: time.Hour, Mode: "fail"},
		LogConfig:     model.LogConfig{MaxFiles: 10, MaxFileSizeMB: 1},
	}
}

func newAlloc(kind model.JobType, tasks ...*model.Task) *model.Alloc {
	return &model.Alloc{ID: model.NewID(), Group: "g", Job: &model.JobVersion{
		SubmitTime: int64(model.Now()),
		JobSpec: model.JobSpec{
			Namespace: "default", ID: model.NewID().Short(), Name: "web", Type: kind,
			TaskGroups: []*model.TaskGroup{{Name: "g", Tasks: tasks}},
		},
	}}
}

func kinds(task model.TaskState) (list []string) {
	for _, event := range task.Events {
		list = append(list, event.Type)
	}
	return list
}

func lastEvent(t testing.TB, task model.TaskState, kind string) model.TaskEvent {
	t.Helper()
	for _, event := range slices.Backward(task.Events) {
		if event.Type == kind {
			return event
		}
	}
	t.Fatalf("no %s among %+v", kind, task.Events)
	return model.TaskEvent{}
}
