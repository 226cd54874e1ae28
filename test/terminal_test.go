package test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal runs the CLI on a terminal at which something has been typed, and
// returns all that it showed there.
func (a *agent) onTerminal(t *testing.T, typed string, args ...string) (string, error) {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("this machine has no pseudo-terminals: %v", err)
	}
	defer screen.Close()
	_, err = screen.WriteString(typed)
	must(t, err)

	cmd := a.command("", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	must(t, cmd.Start())
	must(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // a terminal's end reads as an error
	return string(shown), cmd.Wait()
}

func TestJobRunShowsProgressOnTerminal(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	must(t, os.WriteFile(a.Dir+"/work.hcl", []byte(batchJob(3, "exec sleep 600")), 0o644))
	if shown, err := a.onTerminal(t, "", "job", "run", a.Dir+"/work.hcl"); err != nil || !strings.Contains(shown, "3 placed, 3 running\r\n") {
		t.Errorf("it ended with %v and showed %q", err, shown)
	}
}

func TestDeploymentIsRedrawnOnTerminal(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	run := []string{"job", "run", "-var", "dir=" + a.Dir, "-var", "count=4", "testdata/jobs/service.hcl"}
	shown, err := a.onTerminal(t, "", run...)
	// However many pictures there were, each but the last was erased.
	pictures, erased := strings.Count(shown, "Deployed"), strings.Count(shown, "\x1b[11A\r\x1b[J")
	if err != nil || erased != pictures-1 || !strings.Contains(shown, "= successful") {
		t.Errorf("it ended with %v and showed %q", err, shown)
	}
}

func TestJobRestartAsksBetweenBatches(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	must(t, a.command("", "job", "run", "-var", "dir="+a.Dir, "-var", "count=4", "testdata/jobs/service.hcl").Run())
	for typed, want := range map[string]struct{ asked, restarted int }{"y\nn\n": {2, 2}, "1ms\n": {1, 4}} {
		shown, err := a.onTerminal(t, typed, "job", "restart", "-batch-wait", "ask", "web")
		asked, restarted := strings.Count(shown, "next batch?"), strings.Count(shown, "Restarting running tasks")
		if asked != want.asked || restarted != want.restarted || (err == nil) != (restarted == 4) {
			t.Errorf("given %q it ended with %v and showed %q", typed, err, shown)
		}
	}
}
