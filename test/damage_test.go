package test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var harms = []struct {
	name string
	do   func(file []byte, at int) []byte
}{
	{"emptied", func([]byte, int) []byte { return nil }},
	{"cut short", func(file []byte, at int) []byte { return file[:at] }},
	{"torn", func(file []byte, at int) []byte { clear(file[at:]); return file }},
	{"altered", func(file []byte, at int) []byte { file[at] ^= 0x10; return file }},
}

// A failedStart is the failer for a start that may fail.
type failedStart struct{ error }

func (*failedStart) Fatalf(format string, args ...any) {
	panic(failedStart{fmt.Errorf(format, args...)})
}

func (a *agent) tryStart() (err error) {
	t := a.t
	defer func() {
		a.t = t
		if fault := recover(); fault != nil {
			err = fault.(failedStart)
		}
	}()
	a.t = new(failedStart)
	a.Start()
	return nil
}

// Whatever befalls a file, the agent either has all that it had, or stops and names what is damaged.
func TestDamageIsNamedOrHarmless(t *testing.T) {
	t.Parallel()
	a := &member{agent: startAgent(t, durable)}
	must(t, a.write("early", "in the snapshot"))
	_, err := a.API.Operator().SnapshotRestore(backUp(t, a.agent, nil), nil)
	must(t, err)
	a.submitJob(a.workJob(1, "true"))
	a.awaitJobStatus("work", "dead")
	must(t, a.write("late", "in the log"))
	identity := func() string {
		self, err := a.API.Agent().Self()
		must(t, err)
		return self.Stats["client"]["node_id"]
	}
	node, data, sound := identity(), filepath.Join(a.Dir, "data"), filepath.Join(t.TempDir(), "data")
	a.Stop()
	killProcessesIn(t, a.Dir)
	must(t, exec.Command("cp", "-a", data, sound).Run())

	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	const unsummed = "server/log/wal-meta.db"
	for _, pattern := range []string{"server/log/*.wal", unsummed, "server/snapshots/*/state.bin", "server/snapshots/*/meta.json", "client/node.db"} {
		harms := harms
		if pattern == unsummed {
			harms = harms[:2]
		}
		for round := range len(harms) * *chaosRounds {
			must(t, errors.Join(os.RemoveAll(data), exec.Command("cp", "-a", sound, data).Run()))
			paths, _ := filepath.Glob(filepath.Join(data, pattern))
			require.NotEmpty(t, paths, pattern)
			path, harm := paths[len(paths)-1], harms[round%len(harms)]
			file, err := os.ReadFile(path)
			must(t, err)
			at := random.IntN(len(bytes.TrimRight(file, "\x00")))
			must(t, os.WriteFile(path, harm.do(file, at), 0o600))
			what := fmt.Sprintf("seed %d: %s, %s at %d", *chaosSeed, pattern, harm.name, at)

			if err := a.tryStart(); err != nil {
				a.Kill()
				if code := a.process.ProcessState.ExitCode(); code != 1 || !strings.Contains(err.Error(), filepath.Dir(path)) {
					t.Errorf("%s: the exit code is %d, or the file is not named: %v", what, code, err)
				}
			} else if err := errors.Join(a.expect("early", "in the snapshot", nil), a.expect("late", "in the log", nil)); err != nil || identity() != node {
				t.Errorf("%s: it started as node %s, which was %s: %v", what, identity(), node, err)
			}
			a.Kill()
			killProcessesIn(t, a.Dir)
		}
	}
}
