package test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// command prepares a run of the CLI against the agent.
func (a *agent) command(stdin string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = []string{"NOMAD_ADDR=" + a.URL, "NOMAD_TOKEN=" + a.Token}
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

// await runs the CLI until it prints just this.
func (a *agent) await(want string, args ...string) {
	eventually(a.t, func() error {
		if output, err := a.command("", args...).CombinedOutput(); err != nil || string(output) != want {
			return fmt.Errorf("%q printed %q, want %q (%w)", args, output, want, err)
		}
		return nil
	})
}

// batchJob is the file of a job "work", whose task "t" runs a shell script once.
func batchJob(count int, script string) string {
	return fmt.Sprintf(`job "work" {
  type = "batch"
  group "g" {
    count = %d
    restart { attempts = 0 }
    reschedule { attempts = 0 }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources {
        cpu    = 10
        memory = 16
      }
    }
  }
}`, count, script)
}

// simulateNodes links so many nodes to a server, until stop or the end of the test.
func (a *agent) simulateNodes(t *testing.T, count int) (stop func()) {
	nodes := a.command("", "simulate", "nodes", "-servers", a.RPC, fmt.Sprint("-count=", count))
	must(t, nodes.Start())
	stop = func() { _, _ = nodes.Process.Kill(), nodes.Wait() }
	t.Cleanup(stop)
	return stop
}
