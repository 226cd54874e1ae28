package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/internal/cgroup"
)

// A journal is the supervisor's private folder. For each run it has two FIFOs
// and a file of entries, one a line, of which the last whole one counts. The
// first entry takes a disk block that has room for the rest, should the disk fill.
type journal string

// An entry is what the next supervisor needs to take over a run.
type entry struct {
	Format     int
	Boot       string
	Tag        uint64
	Leader     process      // zero until the process is known to exist
	Group      cgroup.Group `json:",omitempty"` // of a sandbox; recorded before it is made
	Started    time.Time
	StopSignal syscall.Signal
	Logs       Logs
	Exit       *Exit `json:",omitempty"`
}

const entrySuffix = ".run"

func (j journal) path(name string) string { return filepath.Join(string(j), name) }

func (j journal) fifos(id string) [2]string {
	return [2]string{j.path(id + ".stdout"), j.path(id + ".stderr")}
}

// ids lists the runs.
func (j journal) ids() (ids []string, err error) {
	files, err := os.ReadDir(string(j))
	for _, file := range files {
		if id, ok := strings.CutSuffix(file.Name(), entrySuffix); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// write appends an entry. That survives any process, but only sync makes it survive the machine.
func (j journal) write(id string, e entry) error {
	e.Format = format
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(j.path(id+entrySuffix), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte{'\n'}, line...)) // the newline ends a torn entry too
	return errors.Join(err, file.Close())
}

func (j journal) sync(id string) {
	for _, path := range []string{j.path(id + entrySuffix), string(j)} {
		if file, err := os.Open(path); err == nil {
			_ = file.Sync() // there is nowhere better to put it
			_ = file.Close()
		}
	}
}

// load returns the latest entry of each run, and marks the folder as this boot's.
func (j journal) load(boot string) (map[string]entry, error) {
	ids, err := j.ids()
	if err != nil {
		return nil, err
	}
	lastBoot, _ := os.ReadFile(j.path("boot")) // a power cut may have taken it
	entries := map[string]entry{}
	for _, id := range ids {
		switch e, found, err := j.read(id); {
		case err != nil:
			return nil, err
		case found:
			entries[id] = e
		case string(lastBoot) == boot && j.begun(id): // only the machine's end can tear a file, and that ends the task
			return nil, fmt.Errorf("%s is damaged, and its task may still be running: end that task's processes, and delete the file", j.path(id+entrySuffix))
		default:
			j.remove(id)
		}
	}
	if string(lastBoot) != boot {
		_ = os.WriteFile(j.path("boot"), []byte(boot), 0o600) // a full disk is no reason to leave the tasks alone
	}
	return entries, nil
}

// begun reports whether a run's first entry was ever written, without which no process starts.
func (j journal) begun(id string) bool {
	file, errFile := os.Stat(j.path(id + entrySuffix))
	_, errFIFO := os.Stat(j.fifos(id)[0])
	return errFile == nil && file.Size() > 0 || errFIFO == nil
}

// read returns a run's latest entry that is whole.
func (j journal) read(id string) (latest entry, found bool, _ error) {
	text, err := os.ReadFile(j.path(id + entrySuffix))
	for line := range bytes.Lines(text) {
		var e entry
		err := json.Unmarshal(line, &e)
		if e.Format > format {
			return entry{}, false, newerFormat(j.path(id+entrySuffix), e.Format)
		}
		if err == nil {
			latest, found = e, true
		}
	}
	return latest, found, err
}

func (j journal) remove(id string) {
	for _, fifo := range j.fifos(id) {
		_ = os.Remove(fifo)
	}
	_ = os.Remove(j.path(id + entrySuffix))
}

func newerFormat(what string, found int) error {
	return fmt.Errorf("%s has format %d, and this muster knows only up to %d; run the newer release", what, found, format)
}

// locked reports whether a supervisor lives: it holds a lock on the folder.
func (j journal) locked() bool {
	dir, err := os.Open(string(j))
	if err != nil {
		return false
	}
	defer dir.Close()
	return syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK
}
