package docker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/driver"
)

// format is the version of the records. Fields may be added but not changed.
const format = 1

// A record is what the next agent needs to take over a run. It is written before the container starts.
type record struct {
	Format    int
	Container string
	Boot      string
	Started   time.Time
	Logs      driver.Logs
	Terminal  bool
	IPv6      bool // is the address to advertise
	// These are known once it has started.
	Image, StopSignal, IP string
	Advertise             bool
	KillAt                time.Time `json:",omitzero"` // set when it has had its signal
}

// A folder holds the driver's files: ID.run, ID.cursor and any ID.pin.X for each run, images, and fingerprint.
// None is synced, since no container outlives the machine.
type folder string

const recordSuffix, cursorSuffix, pinInfix = ".run", ".cursor", ".pin."

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// save replaces a file all at once. One writer at a time may use a name.
func (f folder) save(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(f.path(name), text)
}

// load reports whether it has read the file. One that is missing or torn is as good as none.
func (f folder) load(name string, value any) bool {
	text, err := os.ReadFile(f.path(name))
	return err == nil && json.Unmarshal(text, value) == nil
}

func (f folder) records() (map[string]record, error) {
	files, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	records := map[string]record{}
	for _, file := range files {
		var r record
		switch id, isRecord := strings.CutSuffix(file.Name(), recordSuffix); {
		case !isRecord:
		case !f.load(file.Name(), &r):
			f.forget(id)
		case r.Format > format:
			return nil, fmt.Errorf("%s has format %d, and this muster knows only up to %d; run the newer release", f.path(file.Name()), r.Format, format)
		default:
			records[id] = r
		}
	}
	for _, file := range files { // of a start that was cut short
		if id, _, isPin := strings.Cut(file.Name(), pinInfix); isPin && records[id].Container == "" {
			unpin(f.path(file.Name()))
		}
	}
	return records, nil
}

func (f folder) forget(id string) {
	pins, _ := fs.Glob(os.DirFS(string(f)), id+pinInfix+"*")
	for _, name := range pins {
		unpin(f.path(name))
	}
	_ = os.Remove(f.path(id + cursorSuffix))
	_ = os.Remove(f.path(id + recordSuffix))
}
