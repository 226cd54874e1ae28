// Package state keeps a node's identity and allocations on its disk.
package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/model"
)

const format = 1

// The file has a bucket for the node, and one for each job version that holds
// its spec, once, and the records of its allocations by ID.
const (
	nodeBucket = "node"
	metaKey    = "meta"
	jobPrefix  = "job/"
	specKey    = "spec"
)

// A DB is a node's file.
type DB struct {
	ID     model.ID
	Secret model.Secret
	Meta   map[string]*string // the dynamic metadata, as it was at Open

	bolt    *bbolt.DB
	buckets map[model.ID]string // where each record is; the writer's own
	wake    chan struct{}
	closing chan struct{}
	done    chan struct{}

	mu    sync.Mutex
	queue map[model.ID]*Record // nil to delete
	next  *Commit
}

// Open opens or makes the state in a folder, and returns its records. A volatile one is never synced.
func Open(dir string, volatile bool) (_ *DB, records []*Record, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	path := filepath.Join(dir, "node.db")
	db := &DB{
		buckets: map[model.ID]string{}, queue: map[model.ID]*Record{}, next: newCommit(),
		wake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if damage := recover(); damage != nil { // which is how bbolt reports it
			err = fmt.Errorf("the file is damaged (%v); delete it to join as a new node", damage)
		}
		if err != nil {
			if err = fmt.Errorf("node state %s: %w", path, err); db.bolt != nil {
				_ = db.bolt.Close()
			}
		}
	}()
	// A new file has its name only once it is whole, so an empty one is damage and not a first start.
	opened := path
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		opened = path + ".new"
		_ = os.Remove(opened) // left by a crash, if it is there
	} else if err == nil && info.Size() == 0 {
		return nil, nil, errors.New("the file is damaged: it is empty; delete it to join as a new node")
	}
	db.bolt, err = bbolt.Open(opened, 0o600, &bbolt.Options{
		Timeout: time.Second, NoSync: volatile, NoGrowSync: volatile, NoStatistics: true,
	})
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, nil, errors.New("another agent is using it")
	} else if errors.Is(err, bbolterrors.ErrInvalid) || errors.Is(err, bbolterrors.ErrChecksum) {
		return nil, nil, fmt.Errorf("the file is damaged (%w); delete it to join as a new node", err)
	} else if err != nil {
		return nil, nil, err
	}
	err = db.bolt.View(func(tx *bbolt.Tx) (err error) {
		if err := checkLengths(tx); err != nil {
			return err
		}
		if node := tx.Bucket([]byte(nodeBucket)); node != nil {
			if err = db.readIdentity(node); err == nil {
				records, err = db.readRecords(tx)
			}
		}
		return err
	})
	if err != nil || !db.ID.IsZero() {
		return db, records, err
	}
	if opened == path {
		return db, nil, errors.New("the file is damaged: the node's identity is missing; delete it to join as a new node")
	}
	if err = db.bolt.Update(db.makeIdentity); err == nil {
		err = os.Rename(opened, path)
	}
	if err == nil && !volatile {
		err = atomicfile.SyncFolder(dir)
	}
	return db, nil, err
}

func (db *DB) makeIdentity(tx *bbolt.Tx) error {
	db.ID, db.Secret = model.NewID(), model.NewSecret()
	node, err := tx.CreateBucket([]byte(nodeBucket))
	if err != nil {
		return err
	}
	return errors.Join(
		node.Put([]byte("format"), []byte(strconv.Itoa(format))),
		node.Put([]byte("id"), []byte(db.ID.String())),
		node.Put([]byte("secret"), []byte(db.Secret)),
	)
}

func (db *DB) readIdentity(node *bbolt.Bucket) (err error) {
	if found := string(node.Get([]byte("format"))); found != strconv.Itoa(format) {
		return fmt.Errorf("it has format %.8s, and this muster knows only up to %d; run the newer release", found, format)
	}
	db.Secret = model.Secret(node.Get([]byte("secret")))
	if meta := node.Get([]byte(metaKey)); meta != nil {
		if err := json.Unmarshal(meta, &db.Meta, model.JSON); err != nil {
			return err
		}
	}
	if db.ID, err = model.ParseID(string(node.Get([]byte("id")))); err != nil {
		return errors.New("the file is damaged: the node's ID cannot be read") // what was read may hold its secret
	}
	return nil
}

// SaveMeta replaces the dynamic metadata, and returns once that is durable.
func (db *DB) SaveMeta(meta map[string]*string) error {
	text, err := json.Marshal(meta, model.JSON)
	if err != nil {
		return err
	}
	return db.bolt.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte(nodeBucket)).Put([]byte(metaKey), text) })
}

func (db *DB) readRecords(tx *bbolt.Tx) (records []*Record, err error) {
	err = tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
		if string(name) == nodeBucket {
			return nil
		}
		job := new(model.JobVersion)
		if err := unseal(bucket.Get([]byte(specKey)), job); err != nil {
			return err
		}
		return bucket.ForEach(func(key, value []byte) error {
			if string(key) == specKey {
				return nil
			}
			record := new(Record)
			if err := unseal(value, record); err != nil {
				return err
			}
			record.Alloc.Job = job
			records, db.buckets[record.Alloc.ID] = append(records, record), string(name)
			return nil
		})
	})
	return records, err
}

func bucketOf(job *model.JobVersion) string {
	name := binary.BigEndian.AppendUint64([]byte(jobPrefix), job.JobModifyIndex)
	name = binary.BigEndian.AppendUint64(name, uint64(job.SubmitTime)) // indexes repeat after a restore
	return string(name) + job.Namespace + "/" + job.ID
}

func (db *DB) put(tx *bbolt.Tx, record *Record) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(bucketOf(record.Alloc.Job)))
	if err != nil {
		return err
	}
	if bucket.Get([]byte(specKey)) == nil {
		spec, err := seal(record.Alloc.Job)
		if err := errors.Join(err, bucket.Put([]byte(specKey), spec)); err != nil {
			return err
		}
	}
	value, err := seal(record)
	return errors.Join(err, bucket.Put(record.Alloc.ID[:], value))
}

// remove deletes a record, and its job version if no other has it.
func (db *DB) remove(tx *bbolt.Tx, id model.ID) error {
	name := []byte(db.buckets[id])
	bucket := tx.Bucket(name)
	if err := bucket.Delete(id[:]); err != nil {
		return err
	}
	cursor := bucket.Cursor()
	cursor.First()
	if second, _ := cursor.Next(); second == nil {
		return tx.DeleteBucket(name)
	}
	return nil
}
