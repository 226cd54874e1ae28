package cluster

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/muster/muster/internal/store"
)

// segmentSize is how much disk the log claims at a time.
const segmentSize = 16 << 20

// A safeLog is raft-wal made to notice damage. By itself that verifies no checksum
// when it reads, and takes a damaged entry for the end of the log.
type safeLog struct {
	*wal.WAL
	// synced holds an index that the log is known to have reached. It is written after
	// each sync and not synced itself, so it can lag but never lead.
	synced *os.File
	// fail stops the server: after a failed write, what is on the disk is unknown.
	fail func(error)
	// floor gives the index of the last restore, below which this server has no history.
	floor func() uint64
}

func openLog(dir string, logger hclog.Logger, fail func(error)) (l *safeLog, err error) {
	// Without its list of segments, the library would delete them all.
	if info, err := os.Stat(filepath.Join(dir, metadb.FileName)); err != nil || info.Size() == 0 {
		if segments, _ := segment.NewFiler(dir, fs.New()).List(); len(segments) > 0 {
			return nil, fmt.Errorf("it is damaged; restore a backup: %w", cmp.Or(err, errors.New(metadb.FileName+" is empty")))
		}
	}
	// The libraries trust what they read, and the length of a file that they map.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			l, err = nil, fmt.Errorf("it is damaged; restore a backup: %s or a segment makes no sense (%v)", metadb.FileName, fault)
		}
	}()
	l = &safeLog{floor: func() uint64 { return 0 }, fail: func(err error) {
		fail(fmt.Errorf("cannot write the log in %s: %w", dir, err))
	}}
	if l.synced, err = os.OpenFile(filepath.Join(dir, "synced"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	var mark [8]byte
	if _, err := l.synced.ReadAt(mark[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, l.synced.Close())
	}
	synced := binary.BigEndian.Uint64(mark[:])
	meta, files := new(metadb.BoltMetaDB), segment.NewFiler(dir, segmentFiles{fs.New(), l.fail})
	if err = finishRotation(dir, meta, files, synced); err == nil {
		l.WAL, err = wal.Open(dir, wal.WithMetaStore(meta), wal.WithSegmentFiler(files), wal.WithSegmentSize(segmentSize), wal.WithLogger(logger))
	}
	if errors.Is(err, types.ErrCorrupt) {
		err = fmt.Errorf("it is damaged; restore a backup: %w", err)
	}
	if err != nil {
		return nil, errors.Join(err, meta.Close(), l.synced.Close())
	}
	if err := l.verify(synced); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *safeLog) verify(synced uint64) error {
	first, errFirst := l.FirstIndex()
	last, errLast := l.LastIndex()
	if synced > last {
		return fmt.Errorf("it is damaged: entries %d to %d were acknowledged and cannot be read; "+
			"restore a backup, or delete %s to go on without them", last+1, synced, l.synced.Name())
	}
	for index := max(first, 1); index <= last; index++ {
		if err := l.GetLog(index, new(raft.Log)); err != nil {
			return fmt.Errorf("it is damaged; restore a backup: %w", err)
		}
	}
	return errors.Join(errFirst, errLast)
}

// errForked stops a server that took in a restore which no quorum did.
var errForked = errors.New("this server holds a restored snapshot that the others never adopted; empty its data folder and let it join again")

// follow makes sure that the log goes on from a snapshot, with no gap.
func (l *safeLog) follow(snapshot raft.SnapshotMeta) error {
	first, errFirst := l.FirstIndex()
	last, errLast := l.LastIndex()
	switch err := errors.Join(errFirst, errLast); {
	case err != nil, last == 0, first == snapshot.Index+1:
		return err
	case first > snapshot.Index:
		return fmt.Errorf("it is damaged: entries %d to %d are in neither the log nor a snapshot; restore a backup", snapshot.Index+1, first-1)
	}
	var joint raft.Log
	switch err := l.GetLog(min(last, snapshot.Index), &joint); {
	case err != nil, joint.Index == snapshot.Index && joint.Term == snapshot.Term:
		return err
	case joint.Term > snapshot.Term:
		return errForked
	}
	// A crash came between taking in the snapshot and dropping the log that it replaces.
	return l.DeleteRange(first, last)
}

// commandsAfter yields the commands in the log that are later than an index.
func (l *safeLog) commandsAfter(after uint64) iter.Seq2[store.Logged, error] {
	return func(yield func(store.Logged, error) bool) {
		first, errFirst := l.FirstIndex()
		last, errLast := l.LastIndex()
		if err := errors.Join(errFirst, errLast); err != nil {
			yield(store.Logged{}, err)
			return
		}
		for index := max(first, after+1); index <= last; index++ {
			var entry raft.Log
			var command store.Entry
			err := l.GetLog(index, &entry)
			if err == nil && entry.Type == raft.LogCommand {
				command, err = store.Decode(entry.Data)
			}
			if !yield(store.Logged{Entry: command, Index: index, Term: entry.Term}, err) {
				return
			}
		}
	}
}

func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, entry.Data))
}

func (l *safeLog) GetLog(index uint64, entry *raft.Log) (err error) {
	// The library's decoder trusts the lengths that it reads.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("entry %d: %v", index, fault)
		}
	}()
	if err := l.WAL.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return fmt.Errorf("the checksum of entry %d does not match", index)
	}
	entry.Extensions = nil
	return nil
}

func (l *safeLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *safeLog) StoreLogs(entries []*raft.Log) error {
	if len(entries) > 0 && entries[0].Index <= l.floor() {
		l.fail(errForked)
		return errForked
	}
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	err := l.WAL.StoreLogs(summed)
	if err == nil && len(entries) > 0 {
		err = l.mark(entries[len(entries)-1].Index)
	}
	if err != nil {
		l.fail(err)
	}
	return err
}

func (l *safeLog) DeleteRange(first, last uint64) error {
	if end, err := l.LastIndex(); err != nil || last >= end {
		if err := errors.Join(err, l.mark(0), l.synced.Sync()); err != nil {
			return err
		}
	}
	return l.WAL.DeleteRange(first, last)
}

func (l *safeLog) mark(index uint64) error {
	_, err := l.synced.WriteAt(binary.BigEndian.AppendUint64(nil, index), 0)
	return err
}

func (l *safeLog) Close() error { return errors.Join(l.WAL.Close(), l.synced.Close()) }

// segmentFiles reports a full disk, which the library meets in the background and only logs.
type segmentFiles struct {
	types.VFS
	fail func(error)
}

func (s segmentFiles) Create(dir, name string, size uint64) (types.WritableFile, error) {
	file, err := s.VFS.Create(dir, name, size)
	if err != nil {
		s.fail(err)
		if !errors.Is(err, os.ErrExist) {
			_ = os.Remove(filepath.Join(dir, name)) // or the next start would take it for a segment
		}
		return nil, err
	}
	return quicken(file, size), nil
}
