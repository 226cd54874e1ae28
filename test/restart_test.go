package test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// A task goes on while no agent runs, and what it printed and its exit code are there afterwards.
func TestTaskOutlivesAgent(t *testing.T) {
	for name, end := range map[string]func(*agent){"killed": (*agent).Kill, "stopped": (*agent).Stop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := startAgent(t, durable)
			gate, passed := filepath.Join(a.Dir, "gate"), filepath.Join(a.Dir, "passed")
			script := fmt.Sprintf("echo before; until [ -e %s ]; do sleep 0.05; done; echo after; : >%s; exit 7", gate, passed)
			if output, err := a.command(batchJob(1, script), "job", "run", "-").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			a.await("before\n", "alloc", "logs", "-job", "work")

			end(a)
			must(t, os.WriteFile(gate, nil, 0o644))
			eventually(t, func() error {
				_, err := os.Stat(passed)
				return err
			})
			a.Start()

			const exits = `{{range .}}{{range .TaskStates.t.Events}}{{with index .Details "exit_code"}}{{.}};{{end}}{{end}}{{end}}`
			a.await("7;\n", "job", "allocs", "-t", exits, "work")
			a.await("before\nafter\n", "alloc", "logs", "-job", "work")
		})
	}
}
