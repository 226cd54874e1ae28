// Package sandbox runs a test that needs root as if on a machine of its own.
package sandbox

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const cgroupVariable = "MUSTER_TEST_SANDBOX"

// Mounts are shared, as under systemd. The shell stays, to reap orphans, and its end kills what is left.
const setUp = `set -e; ip link set lo up; mount -t tmpfs tmpfs /run; mount --make-rshared /; "$@"; exit`

// Enter runs the test again in new namespaces for network, mounts and processes, with loopback
// and an empty /run. It reports whether the caller is that second run; the first should return.
// The second is given the flags.
func Enter(t *testing.T, flags ...string) bool {
	t.Helper()
	if Cgroup() != "" {
		return true
	}
	Require(t, "unshare", "ip")
	cgroup := "muster-test-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	t.Cleanup(func() { removeCgroups(t, cgroup) })
	again := exec.Command("unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child",
		"bash", "-c", setUp, "sandbox", os.Args[0], "-test.v", "-test.timeout=5m", "-test.parallel=4", "-test.run="+pattern(t))
	again.Args = append(again.Args, flags...)
	again.Env = append(os.Environ(), cgroupVariable+"="+cgroup, "TMPDIR="+openTempDir(t))
	output, err := again.CombinedOutput()
	switch {
	case err != nil:
		t.Fatalf("%v:\n%s", err, output)
	case !bytes.Contains(output, []byte("--- PASS: "+t.Name()+" ")):
		t.Skipf("%s", output)
	case testing.Verbose():
		t.Logf("%s", output)
	}
	return false
}

// Cgroup names the parent for the cgroups that the test makes. It is empty outside a sandbox.
func Cgroup() string { return os.Getenv(cgroupVariable) }

// Require skips the test unless it has root and the programs.
func Require(t testing.TB, programs ...string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("needs %s", program)
		}
	}
}

// pattern selects the test, and those of its subtests that were asked for.
func pattern(t *testing.T) string {
	var levels, asked []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		levels = append(levels, "^"+regexp.QuoteMeta(name)+"$")
	}
	for _, arg := range os.Args {
		if value, ok := strings.CutPrefix(arg, "-test.run="); ok && !strings.Contains(value, "|") {
			asked = strings.Split(value, "/")
		}
	}
	return strings.Join(append(levels, asked[min(len(levels), len(asked)):]...), "/")
}

// openTempDir is short, for sockets, and lets other users through. It goes after the sandbox's mounts have.
func openTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "box")
	if err = errors.Join(err, os.Chmod(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func removeCgroups(t *testing.T, name string) {
	v1, _ := filepath.Glob("/sys/fs/cgroup/*/" + name)
	var dirs []string
	for _, top := range append(v1, "/sys/fs/cgroup/"+name) {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	for _, dir := range slices.Backward(dirs) {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Error(err)
		}
	}
}
