// Package test drives the built binary from outside. The scripts in testdata cover
// the commands; Go tests use the harness in agent_test.go.
package test

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	// The build below is hidden from the test cache; this makes a change of the program show.
	_ "github.com/muster/muster/internal/cli"
)

// binary is the program under test. Links named nomad and consul lie beside it.
var binary string

// binaryVariable hands it to the tests that run again in a sandbox.
const binaryVariable = "MUSTER_TEST_BINARY"

func TestMain(m *testing.M) {
	if binary = os.Getenv(binaryVariable); binary != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "muster-bin")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "muster")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/muster").CombinedOutput(); err != nil {
		log.Panicf("building muster: %v\n%s", err, output)
	}
	for _, name := range []string{"nomad", "consul"} {
		if err := os.Symlink("muster", filepath.Join(dir, name)); err != nil {
			log.Panic(err)
		}
	}
	if err := os.Setenv(binaryVariable, binary); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// patience only bounds how long a broken test takes to say so.
const patience = time.Minute

// eventually retries check until it passes, and fails the test with its last error.
func eventually(t failer, check func() error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", patience, err)
		}
	}
}

// A failer is a Go test or a script.
type failer interface {
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
