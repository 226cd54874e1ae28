package cluster

import (
	"bytes"
	"errors"
	"os"
	"time"

	"github.com/hashicorp/raft-wal/types"
)

// finishRotation mends a log that stopped while it moved on from a full segment. raft-wal
// would take that segment for its tail, and refuse every write because it is sealed.
// The seal may be torn, so the segment's entries are copied to a new one.
func finishRotation(dir string, meta types.MetaStore, files types.SegmentFiler, synced uint64) error {
	state, err := meta.Load(dir)
	if err != nil || len(state.Segments) == 0 {
		return err
	}
	full := state.Segments[len(state.Segments)-1]
	tail, err := files.RecoverTail(full)
	if errors.Is(err, os.ErrNotExist) { // the library makes it
		return nil
	} else if err != nil {
		return err
	}
	defer tail.Close()
	last := max(tail.LastIndex(), full.BaseIndex-1)
	if sealed, _, err := tail.Sealed(); !sealed || last < synced { // the second is damage, which verify reports
		return err
	}

	state.Segments = state.Segments[:len(state.Segments)-1]
	if last >= full.BaseIndex {
		copied := full
		copied.ID, copied.MaxIndex, copied.SealTime = state.NextSegmentID, last, time.Now()
		if copied.IndexStart, err = copySegment(files, tail, copied); err != nil {
			return err
		}
		state.Segments = append(state.Segments, copied)
	}
	next := full
	next.ID, next.BaseIndex, next.MinIndex = state.NextSegmentID+1, last+1, last+1
	state.Segments, state.NextSegmentID = append(state.Segments, next), next.ID+1
	return meta.CommitState(state)
}

func copySegment(files types.SegmentFiler, from types.SegmentReader, info types.SegmentInfo) (indexStart uint64, _ error) {
	var entries []types.LogEntry
	for index := info.BaseIndex; index <= info.MaxIndex; index++ {
		entry := types.LogEntry{Index: index}
		if index >= info.MinIndex { // those below have been compacted, and only hold their places
			buffer, err := from.GetLog(index)
			if err != nil {
				return 0, err
			}
			entry.Data = bytes.Clone(buffer.Bs)
			_ = buffer.Close() // which only gives it back to a pool
		}
		entries = append(entries, entry)
	}
	_ = files.Delete(info.BaseIndex, info.ID) // an earlier try may have left it
	to, err := files.Create(info)
	if err != nil {
		return 0, err
	}
	defer to.Close()
	if err := to.Append(entries); err != nil {
		return 0, err
	}
	return to.ForceSeal()
}
