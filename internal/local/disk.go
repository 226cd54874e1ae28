package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"go.etcd.io/bbolt"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
)

// format is the version of the file.
const format = 1

// The file's buckets hold JSON by ID. What configuration files define is not among it.
const (
	metaBucket     = "meta"
	servicesBucket = "services"
	checksBucket   = "checks"
	verdictsBucket = "verdicts" // of TTL checks
)

// A keptVerdict has its expiry only if the agent stopped cleanly, since writing it at each
// heartbeat would cost a sync. After a crash the status holds for one more TTL.
type keptVerdict struct {
	Verdict verdict
	Expires time.Time
}

// A disk keeps registrations. Its file is made by the first that there is to keep.
type disk struct {
	path string
	db   *bbolt.DB
}

func (d *disk) open() (err error) {
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return err
	}
	if d.db, err = bbolt.Open(d.path, 0o600, &bbolt.Options{Timeout: time.Second}); err != nil {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(d.path))
}

// An edit puts a value, or deletes the ID if it is nil.
type edit struct {
	bucket, id string
	value      any
}

func (d *disk) edit(edits []edit) error {
	puts := slices.ContainsFunc(edits, func(e edit) bool { return e.value != nil })
	if d.path == "" || len(edits) == 0 || d.db == nil && !puts {
		return nil
	}
	if d.db == nil {
		if err := d.open(); err != nil {
			return err
		}
	}
	return d.db.Update(func(tx *bbolt.Tx) error {
		for _, e := range append(edits, edit{metaBucket, "format", format}) {
			if err := e.apply(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e edit) apply(tx *bbolt.Tx) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(e.bucket))
	if err != nil {
		return err
	}
	if e.value == nil {
		return bucket.Delete([]byte(e.id))
	}
	text, err := json.Marshal(e.value, model.JSON)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(e.id), text)
}

func (d *disk) write(c *change) error {
	var edits []edit
	keep := func(bucket, id string, value any, fromFile bool) {
		if fromFile {
			value = nil
		}
		edits = append(edits, edit{bucket, id, value})
	}
	for _, id := range c.dropServices {
		edits = append(edits, edit{servicesBucket, id, nil})
	}
	for _, id := range c.dropChecks {
		edits = append(edits, edit{checksBucket, id, nil}, edit{verdictsBucket, id, nil})
	}
	for _, service := range c.services {
		keep(servicesBucket, service.Row.ID, service, service.fromFile)
	}
	for _, check := range c.checks {
		if keep(checksBucket, check.ID, &check.Check, check.fromFile); check.reset {
			edits = append(edits, edit{verdictsBucket, check.ID, nil})
		}
	}
	return d.edit(edits)
}

func (d *disk) writeVerdict(c *check) error {
	return d.edit([]edit{{verdictsBucket, c.ID, keptVerdict{Verdict: c.verdict}}})
}

func (d *disk) close(checks map[string]*check) error {
	var edits []edit
	for _, c := range checks {
		if c.Type() == registration.TTL {
			edits = append(edits, edit{verdictsBucket, c.ID, keptVerdict{c.verdict, c.expires}})
		}
	}
	err := d.edit(edits)
	if d.db != nil {
		err = errors.Join(err, d.db.Close())
	}
	return err
}

// kept is all that the file holds.
type kept struct {
	services map[string]*service
	checks   map[string]*registration.Check
	verdicts map[string]*keptVerdict
}

func (d *disk) read() (k kept, err error) {
	if _, err := os.Stat(d.path); d.path == "" || errors.Is(err, fs.ErrNotExist) {
		return k, nil
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // a file that is cut short is still mapped whole
	defer func() {
		if damage := recover(); damage != nil { // which is how bbolt reports it
			err = fmt.Errorf("it is damaged: %v", damage)
		}
	}()
	if err := d.open(); err != nil {
		return k, err
	}
	err = d.db.View(func(tx *bbolt.Tx) error {
		var meta map[string]*int
		if err := readBucket(tx, metaBucket, &meta); err != nil {
			return err
		}
		if found := meta["format"]; found != nil && *found > format {
			return fmt.Errorf("it has format %d and this muster reads up to %d; run a newer one", *found, format)
		}
		return errors.Join(readBucket(tx, servicesBucket, &k.services), readBucket(tx, checksBucket, &k.checks), readBucket(tx, verdictsBucket, &k.verdicts))
	})
	return k, err
}

func readBucket[V any](tx *bbolt.Tx, name string, into *map[string]*V) error {
	*into = map[string]*V{}
	bucket := tx.Bucket([]byte(name))
	if bucket == nil {
		return nil
	}
	return bucket.ForEach(func(id, text []byte) error {
		(*into)[string(id)] = new(V)
		return json.Unmarshal(text, (*into)[string(id)], model.JSON)
	})
}

// restore installs what the file kept, and over it what the configuration defines.
func (s *State) restore(files Definitions) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	k, err := s.disk.read()
	if err != nil {
		return fmt.Errorf("reading registered services from %s: %w", s.disk.path, err)
	}
	for id, service := range k.services {
		service.Row.Node, s.services[id] = s.config.NodeName, service
	}
	c := new(change)
	if err := s.planFiles(c, files); err != nil {
		return err
	}
	for _, planned := range c.services {
		planned.unsent = false
	}
	for id, definition := range k.checks {
		switch owner := definition.ServiceID; {
		case c.check(id) != nil:
		case owner != "" && s.services[owner] == nil && c.service(owner) == nil:
			c.dropChecks = append(c.dropChecks, id)
		default:
			c.checks = append(c.checks, &check{Check: *definition})
		}
	}
	for _, planned := range c.checks {
		if last := k.verdicts[planned.ID]; last != nil && planned.Type() == registration.TTL {
			planned.verdict, planned.expires = last.Verdict, last.Expires
		}
	}
	if err := s.commit(c); err != nil {
		return err
	}
	// The expiries will soon be out of date, and must not be believed after a crash.
	var edits []edit
	for id := range k.verdicts {
		edits = append(edits, edit{verdictsBucket, id, nil})
		if c := s.checks[id]; c != nil {
			edits = append(edits, edit{verdictsBucket, id, keptVerdict{Verdict: c.verdict}})
		}
	}
	return s.disk.edit(edits)
}
