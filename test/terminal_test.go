package test

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestJobRunShowsProgressOnTerminal(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Skipf("this machine has no pseudo-terminals: %v", err)
	}
	defer screen.Close()

	cmd := a.command(batchJob(3, "exec sleep 600"), "job", "run", "-")
	cmd.Stdout, cmd.Stderr = terminal, terminal
	must(t, cmd.Start())
	must(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // a terminal's end reads as an error
	if err := cmd.Wait(); err != nil || !strings.Contains(string(shown), "3 placed, 3 running\r\n") {
		t.Errorf("it ended with %v and showed %q", err, shown)
	}
}
