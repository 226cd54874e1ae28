package test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/hashicorp/nomad/api"
)

func backUp(t *testing.T, a *agent, options *api.QueryOptions) *bytes.Buffer {
	snapshot, err := a.API.Operator().Snapshot(options)
	must(t, err)
	defer snapshot.Close()
	var whole bytes.Buffer
	_, err = whole.ReadFrom(snapshot)
	must(t, err)
	return &whole
}

// registerBulky stores a job that runs nothing, with a source that does not compress.
func registerBulky(a *agent, name string, size int) (source string, err error) {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	job := sleeper(name)
	job.TaskGroups[0].Count = new(0)
	_, _, err = a.API.Jobs().RegisterOpts(job, &api.RegisterOptions{Submission: &api.JobSubmission{Source: text.String(), Format: "hcl2"}}, nil)
	return text.String(), err
}

// The archive is larger than any other request may be, and goes through a follower.
func TestRestoreIntoFreshCluster(t *testing.T) {
	t.Parallel()
	old := startAgent(t, durable)
	sources := map[string]string{}
	for i := range 10 {
		var err error
		sources[fmt.Sprint("job", i)], err = registerBulky(old, fmt.Sprint("job", i), 1000<<10)
		must(t, err)
	}
	_, err := old.putVariable("kept", "secret")
	must(t, err)
	// Each restore skips indexes, which takes this cluster far past a fresh one.
	_, err = old.API.Operator().SnapshotRestore(backUp(t, old, nil), nil)
	must(t, err)
	seen := uint64(0)
	for range 3 {
		written, err := old.API.NodePools().Register(&api.NodePool{Name: "kept", Description: rand.Text()}, nil)
		must(t, err)
		seen = written.LastIndex
	}
	archive := backUp(t, old, nil)
	if old.Kill(); archive.Len() <= 8<<20 {
		t.Fatalf("the archive has only %d bytes", archive.Len())
	}

	r := startRegion(t, steady, "", "", "")
	follower := r.others(r.leader())[0]
	must(t, follower.write("lost", "x"))
	_, listed, err := follower.API.NodePools().List(nil)
	must(t, err)
	woken := make(chan error, 1)
	go func() {
		_, _, err := follower.API.Jobs().List(&api.QueryOptions{WaitIndex: listed.LastIndex, AllowStale: true})
		woken <- err
	}()
	_, err = follower.API.Operator().SnapshotRestore(archive, nil)
	must(t, err)
	must(t, <-woken)

	restored := func(m *member) error {
		stale := &api.QueryOptions{AllowStale: true}
		for name, want := range sources {
			source, meta, err := m.API.Jobs().Submission(name, 0, stale)
			if err != nil {
				return err
			}
			if source.Source != want || meta.LastIndex <= seen {
				return fmt.Errorf("%s has %d bytes of %s at index %d; clients have seen %d", m.Name, len(source.Source), name, meta.LastIndex, seen)
			}
		}
		if m.expect("lost", "x", stale) == nil {
			return fmt.Errorf("%s still has what was written before the restore", m.Name)
		}
		return m.hasVariable("kept", "secret")
	}
	for _, m := range r.servers {
		eventually(t, func() error { return restored(m) })
	}
	must(t, follower.write("later", "y"))
	for _, m := range r.servers {
		m.Kill()
	}
	for _, m := range r.servers {
		m.Start()
		must(t, restored(m))
	}
	eventually(t, func() error { return follower.expect("later", "y", nil) })
}

// Servers that have restarted without a quorum have applied nothing, and still have it all in their logs.
func TestStaleBackupWithNoLeader(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "")
	last := r.leader()
	must(t, last.write("kept", "x"))
	for _, m := range r.servers {
		m.Kill()
	}
	last.Start()
	archive := backUp(t, last.agent, &api.QueryOptions{AllowStale: true})

	fresh := &member{agent: startAgent(t, durable)}
	_, err := fresh.API.Operator().SnapshotRestore(archive, nil)
	must(t, err)
	must(t, fresh.expect("kept", "x", nil))
}

func TestRestoreBringsNodesInLine(t *testing.T) {
	t.Parallel()
	a := &member{agent: startAgent(t, durable)}
	const statuses = `{{range .}}{{.ClientStatus}}{{end}}`
	gate := filepath.Join(a.Dir, "gate")
	must(t, a.command(batchJob(1, fmt.Sprintf("until [ -e %s ]; do sleep 0.05; done", gate)), "job", "run", "-detach", "-").Run())
	a.await("running\n", "job", "allocs", "-t", statuses, "work")
	steadfast := run(t, a, "steadfast")
	archive := backUp(t, a.agent, nil)

	must(t, os.WriteFile(gate, nil, 0o644))
	a.await("complete\n", "job", "allocs", "-t", statuses, "work")
	later := run(t, a, "later")
	_, err := a.API.Operator().SnapshotRestore(archive, nil)
	must(t, err)

	a.await("complete\n", "job", "allocs", "-t", statuses, "work") // which the archive has as running
	eventually(t, func() error { return noProcessesIn(filepath.Join(a.Dir, "data", "alloc", later)) })
	if len(processesIn(filepath.Join(a.Dir, "data", "alloc", steadfast))) == 0 {
		t.Error("a task that the archive knows was stopped")
	}
	run(t, a, "new")
}

func TestSnapshotCommandsShowProgressOnTerminal(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	for _, verb := range []string{"save", "inspect", "restore"} {
		screen, terminal, err := pty.Open()
		if err != nil {
			t.Skipf("this machine has no pseudo-terminals: %v", err)
		}
		defer screen.Close()
		cmd := a.command("", "operator", "snapshot", verb, filepath.Join(a.Dir, "backup"))
		cmd.Stderr = terminal
		must(t, cmd.Start())
		must(t, terminal.Close())
		shown, _ := io.ReadAll(screen) // a terminal's end reads as an error
		if err := cmd.Wait(); err != nil || !strings.Contains(string(shown), "=] 100%") {
			t.Errorf("%s ended with %v and showed %q", verb, err, shown)
		}
	}
}
