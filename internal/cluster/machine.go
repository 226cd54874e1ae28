package cluster

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/store"
)

const (
	// minBacklog is how much log is always worth keeping instead of writing a snapshot.
	minBacklog = 16 << 20
	// entryCost stands for the work of replaying an entry, however short, in bytes.
	entryCost = 256
)

// A machine applies the log to the store.
type machine struct {
	store      *store.Store
	fail       func(error)
	minBacklog int64
	// unreadable is set at an entry or snapshot that could not be read. Nothing applies after it.
	unreadable error

	backlog      atomic.Int64 // bytes of log since the last snapshot
	snapshotSize atomic.Int64
	due          chan struct{} // a snapshot is
}

func newMachine(s *store.Store, minBacklog int64, fail func(error)) *machine {
	return &machine{store: s, fail: fail, minBacklog: minBacklog, due: make(chan struct{}, 1)}
}

// An outcome is what became of an entry.
type outcome struct {
	command store.Command // with its results
	refusal error
}

func (m *machine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

func (m *machine) ApplyBatch(batch []*raft.Log) []any {
	entries, outcomes := make([]store.Logged, len(batch)), make([]any, len(batch))
	for i, entry := range batch {
		entries[i].Index, entries[i].Term = entry.Index, entry.Term
		m.backlog.Add(int64(len(entry.Data) + entryCost))
		if entry.Type != raft.LogCommand || m.unreadable != nil {
			continue
		}
		var err error
		if entries[i].Entry, err = store.Decode(entry.Data); err != nil {
			m.unreadable = fmt.Errorf("cannot apply entry %d of the log: %w", entry.Index, err)
			m.fail(m.unreadable)
		}
	}
	if m.unreadable != nil {
		for i := range outcomes {
			outcomes[i] = outcome{refusal: m.unreadable}
		}
		return outcomes
	}
	for i, refusal := range m.store.Apply(entries...) {
		outcomes[i] = outcome{entries[i].Command, refusal}
	}
	// In proportion to the state, snapshots cost a fixed share of all writing.
	if m.backlog.Load() > max(m.minBacklog, 2*m.snapshotSize.Load()) {
		m.backlog.Store(0)
		select {
		case m.due <- struct{}{}:
		default:
		}
	}
	return outcomes
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	return saved{m.store.Snapshot(), &m.snapshotSize}, m.unreadable
}

func (m *machine) Restore(from io.ReadCloser) error {
	if m.unreadable != nil { // Raft is trying an older snapshot
		return m.unreadable
	}
	counted := &countingWriter{Writer: io.Discard}
	if m.unreadable = m.store.Load(io.TeeReader(from, counted)); m.unreadable != nil {
		m.fail(m.unreadable)
	}
	m.backlog.Store(0)
	m.snapshotSize.Store(counted.n)
	return m.unreadable
}

type saved struct {
	state *store.Snapshot
	size  *atomic.Int64
}

func (s saved) Persist(sink raft.SnapshotSink) error {
	counted := &countingWriter{Writer: sink}
	if err := store.Save(s.state, counted); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	s.size.Store(counted.n)
	return sink.Close()
}

func (saved) Release() {}

// compact replaces the log with a snapshot whenever that is due. Raft would do it by
// a timer and a count of entries, but an entry may hold one check or a thousand allocations.
func (c *Cluster) compact() {
	for {
		select {
		case <-c.alive.Done():
			return
		case <-c.machine.due:
			if err := c.raft.Snapshot().Error(); err != nil && c.alive.Err() == nil {
				c.config.Logger.Error("cannot write a snapshot; the log keeps growing", "error", err)
			}
		}
	}
}

type countingWriter struct {
	io.Writer
	n int64
}

func (w *countingWriter) Write(b []byte) (int, error) {
	n, err := w.Writer.Write(b)
	w.n += int64(n)
	return n, err
}
