package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// restoreGap is how many indexes a restore skips. The restored state has to know its index
// before Raft takes it, and the log's own entries, such as barriers, are not held back meanwhile.
const restoreGap = 1024

// Restore replaces the region's state with an archive's, and returns the index of that.
// Unless all of the archive is sound, nothing changes: Raft would panic at a bad one.
func (c *Cluster) Restore(ctx context.Context, archive io.Reader) (index uint64, err error) {
	scratch := store.New()
	if _, err := unpack(archive, scratch.Load); err != nil {
		return 0, err
	}
	state := scratch.Snapshot()
	switch theirs, ours := store.Cluster.Get(state), store.Cluster.Get(c.Store.Snapshot()); {
	case theirs == nil:
		return 0, model.Invalidf("the snapshot holds no cluster")
	case ours != nil && theirs.Region != ours.Region:
		return 0, model.Invalidf("the snapshot is of region %q and this is %q; pass -region to restore it there", theirs.Region, ours.Region)
	}
	return c.replaceBetweenTerms(ctx, func() (*store.Snapshot, error) { return state, nil })
}

// replaceBetweenTerms stops the leader's work for replaceState, and then has it start again.
func (c *Cluster) replaceBetweenTerms(ctx context.Context, next func() (*store.Snapshot, error)) (index uint64, err error) {
	done := make(chan struct{})
	select {
	case c.interludes <- func() { defer close(done); index, err = c.replaceState(ctx, next) }:
		<-done
		return index, err
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(ElectionPatience):
		return 0, model.Unavailablef("nothing was restored: this server lost its leadership during the upload")
	}
}

// replaceState runs while the leader's work, which rests on the old state, is stopped.
func (c *Cluster) replaceState(ctx context.Context, next func() (*store.Snapshot, error)) (uint64, error) {
	// With every budget taken no write is under way, so each comes wholly before or after.
	for _, share := range c.budgets {
		if err := share.Acquire(ctx, budget); err != nil {
			return 0, err
		}
		defer share.Release(budget)
	}
	state, err := next()
	if err != nil {
		return 0, err
	}
	// No query may report an index that either history has used.
	index := max(c.raft.LastIndex(), state.Index) + restoreGap
	state = state.Unwatched()
	state.Index, state.Floor = index, index

	file, err := scratchFile(c.config.Dir)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	counted := &countingWriter{Writer: file}
	if err := store.Save(state, counted); err != nil {
		return 0, fmt.Errorf("nothing was restored: %w", err)
	}
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: index - 1, Size: counted.n} // Raft takes the next
	switch err := c.await(futureFunc(func() error { return c.raft.Restore(meta, io.NewSectionReader(file, 0, counted.n), 0) })); {
	case err == nil:
		c.config.Logger.Warn("restored a snapshot", "index", index)
		return index, nil
	case c.Store.Snapshot().Floor != index && c.alive.Err() == nil:
		return 0, fmt.Errorf("nothing was restored: %w", err)
	default:
		// This server has the new state and the others may not. Its next start finds out; see errForked.
		err = fmt.Errorf("the restore may or may not have reached the other servers: %w", err)
		c.end(err)
		return 0, err
	}
}

type futureFunc func() error

func (f futureFunc) Error() error { return f() }

// scratchFile returns a file with no name, which is gone once it is closed.
func scratchFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "scratch")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
