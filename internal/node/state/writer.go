package state

import (
	"time"

	"go.etcd.io/bbolt"

	"github.com/muster/muster/internal/model"
)

// A Commit is one write to the disk, shared by all that queued behind the last.
type Commit struct {
	done chan struct{}
	err  error
}

func newCommit() *Commit { return &Commit{done: make(chan struct{})} }

// Wait says whether the write is durable. One that failed is tried again in the background.
func (c *Commit) Wait() error {
	<-c.done
	return c.err
}

// Save queues a record, which the caller must not change afterwards.
func (db *DB) Save(record *Record) *Commit { return db.enqueue(record.Alloc.ID, record) }

// Delete queues the removal of a record.
func (db *DB) Delete(id model.ID) *Commit { return db.enqueue(id, nil) }

func (db *DB) enqueue(id model.ID, record *Record) *Commit {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.queue[id] = record
	select {
	case db.wake <- struct{}{}:
	default:
	}
	return db.next
}

// Start begins writing. After each commit, even one that failed, written is
// called with the records that are new in it, and then Wait returns.
func (db *DB) Start(written func(records []*Record, err error)) {
	go func() {
		defer close(db.done)
		unwritten := map[model.ID]*Record{}
		for last := false; !last; {
			var retry <-chan time.Time
			if len(unwritten) > 0 {
				retry = time.After(time.Second)
			}
			select {
			case <-db.wake:
			case <-retry:
			case <-db.closing:
				last = true
			}
			db.mu.Lock()
			queue, commit := db.queue, db.next
			db.queue, db.next = map[model.ID]*Record{}, newCommit()
			db.mu.Unlock()

			var records []*Record
			for id, record := range queue {
				if unwritten[id] = record; record != nil {
					records = append(records, record)
				}
			}
			if commit.err = db.write(unwritten); commit.err == nil {
				clear(unwritten)
			}
			written(records, commit.err)
			close(commit.done)
		}
	}()
}

func (db *DB) write(batch map[model.ID]*Record) error {
	if len(batch) == 0 {
		return nil
	}
	err := db.bolt.Update(func(tx *bbolt.Tx) error {
		for id, record := range batch {
			if old, held := db.buckets[id]; held && (record == nil || old != bucketOf(record.Alloc.Job)) {
				if err := db.remove(tx, id); err != nil {
					return err
				}
			}
			if record != nil {
				if err := db.put(tx, record); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for id, record := range batch {
		if delete(db.buckets, id); record != nil {
			db.buckets[id] = bucketOf(record.Alloc.Job)
		}
	}
	return nil
}

// Close writes what is queued and closes the file. Start must have been called.
func (db *DB) Close() error {
	close(db.closing)
	<-db.done
	return db.bolt.Close()
}
