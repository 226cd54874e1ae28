package cluster

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const (
	restorePartSize = 256 << 10
	// maxRestoredIndex is beyond any real log, and keeps a forged snapshot from using up the indexes.
	maxRestoredIndex = 1 << 48
)

// ArchiveDiscovery is Archive for Consul's tables alone.
func (c *Cluster) ArchiveDiscovery() (*Archive, error) {
	state, err := c.bestState()
	if err != nil {
		return nil, err
	}
	return c.archive(store.DiscoveryOf(state))
}

// RestoreDiscovery replaces Consul's tables with an archive's, and leaves the rest of the state alone.
// The archive is checked whole, goes through the log in pieces, and takes effect with one entry.
func (c *Cluster) RestoreDiscovery(ctx context.Context, archive io.Reader) (index uint64, err error) {
	scratch := store.New()
	if _, err := unpack(archive, scratch.Load); err != nil {
		return 0, err
	}
	state := store.DiscoveryOf(scratch.Snapshot())
	var saved bytes.Buffer
	if err := store.Save(state, &saved); err != nil {
		return 0, err
	}
	if err := c.advancePast(ctx, state.Index); err != nil {
		return 0, err
	}
	part := model.RestorePart{Restore: model.NewID()}
	defer func() {
		if err != nil { // if this fails too, the next leader drops them
			_, _ = c.Write(c.alive, &store.AbandonRestore{ID: part.Restore})
		}
	}()
	for part.Data = range slices.Chunk(saved.Bytes(), restorePartSize) {
		if _, err := c.Write(ctx, &store.StageRestore{Part: part}); err != nil {
			return 0, model.Unavailablef("nothing was restored: %v", err)
		}
		part.Number++
	}
	if index, err = c.Write(ctx, &store.FinishRestore{ID: part.Restore}); err == nil {
		c.config.Logger.Warn("restored a snapshot of Consul's tables", "index", index)
	}
	return index, err
}

// advancePast moves a log that is younger than a snapshot beyond it, so that the
// watchers of the cluster that it came from see no index fall. No row changes.
func (c *Cluster) advancePast(ctx context.Context, index uint64) error {
	switch {
	case index <= c.raft.LastIndex():
		return nil
	case index > maxRestoredIndex:
		return model.Invalidf("the snapshot claims the index %d, which no log reaches", index)
	}
	_, err := c.replaceBetweenTerms(ctx, func() (*store.Snapshot, error) {
		if err := c.await(c.raft.Barrier(0)); err != nil {
			return nil, err
		}
		same := c.Store.Snapshot().Unwatched()
		same.Index = max(same.Index, index)
		return same, nil
	})
	if err == nil { // the leader's work starts with dropping any pieces
		_, err = c.AwaitLeader(ctx)
	}
	return err
}
