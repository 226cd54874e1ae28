package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const loneServer = "server {\n enabled = true\n bootstrap_expect = 1\n}"

// refusesToStart requires that another run of the agent's command line ends with a message.
func (a *agent) refusesToStart(want string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, a.args...)
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), want) {
		a.t.Fatalf("the agent ended with %v, want a refusal with %q:\n%s", cmd.ProcessState, want, output)
	}
}

func TestTwoAgentsCannotShareFolder(t *testing.T) {
	t.Parallel()
	a := &member{agent: startAgent(t, loneServer)}
	a.setPorts("0", "0")
	a.refusesToStart("in use by another agent")
	must(t, a.write("unharmed", "x"))
}

func TestDamagedLogStopsStart(t *testing.T) {
	t.Parallel()
	a := &member{agent: startAgent(t, loneServer)}
	must(t, errors.Join(a.write("middle", "MIDDLE"), a.write("last", "LAST")))
	a.Kill()
	segments, _ := filepath.Glob(filepath.Join(a.Dir, "data/server/log/*.wal"))
	sound, err := os.ReadFile(segments[0])
	must(t, err)
	for _, word := range []string{"MIDDLE", "LAST"} {
		must(t, os.WriteFile(segments[0], bytes.Replace(sound, []byte(word), []byte("x"+word[1:]), 1), 0o600))
		a.refusesToStart("is damaged")
	}
	must(t, os.WriteFile(segments[0], sound, 0o600))
	a.Start()
	must(t, a.expect("last", "LAST", nil))
}

// smallDisk returns a folder that has only so much room.
func smallDisk(t *testing.T, size string) string {
	disk := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", disk).CombinedOutput(); err != nil {
		t.Skipf("mounting a small disk needs root on Linux: %s", output)
	}
	t.Cleanup(func() { must(t, exec.Command("umount", disk).Run()) })
	return disk
}

func TestFullDiskLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "48m")
	config, ballast := loneServer+fmt.Sprintf("\nserver { data_dir = %q }", disk), filepath.Join(disk, "ballast")
	fill := func() { refusedWith(t, os.WriteFile(ballast, make([]byte, 48<<20), 0o600), "no space left") }
	must(t, os.WriteFile(ballast, make([]byte, 40<<20), 0o600)) // which leaves less than a segment
	newAgent(t, t.TempDir(), config).refusesToStart("no space left")
	must(t, os.Remove(ballast))

	a := startAgent(t, config)
	fill()
	_, err := a.API.Operator().Snapshot(nil)
	refusedWith(t, err, "no space left")

	// The log has claimed room for a while yet.
	acknowledged := map[string]string{}
	for len(acknowledged) < 100 {
		name := fmt.Sprint("job", len(acknowledged))
		source, err := registerBulky(a, name, 1000<<10)
		if err != nil {
			break
		}
		acknowledged[name] = source
	}
	eventually(t, func() error {
		if !strings.Contains(a.Log(), "the agent failed: cannot write the log") {
			return errors.New("the agent has not given up")
		}
		return nil
	})
	if <-a.exited; len(acknowledged) == 0 || a.process.ProcessState.ExitCode() != 1 || !strings.Contains(a.Log(), "no space left") {
		t.Fatalf("after %d writes the agent ended with %v", len(acknowledged), a.process.ProcessState)
	}

	must(t, os.Remove(ballast))
	a.Start()
	for name, want := range acknowledged {
		if source, _, err := a.API.Jobs().Submission(name, 0, nil); err != nil || source.Source != want {
			t.Errorf("%s is lost: %v", name, err)
		}
	}
	_, err = registerBulky(a, "later", 1)
	must(t, err)
}
