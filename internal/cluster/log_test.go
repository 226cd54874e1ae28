package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
)

func storeEntry(t *testing.T, dir string, index uint64, size int) {
	t.Helper()
	ok(t, withDisk(dir, func(d *disk) error {
		return d.log.StoreLog(&raft.Log{Index: index, Term: 1, Data: bytes.Repeat([]byte("x"), size)})
	}))
}

func logHasSizes(t *testing.T, dir string, want ...int) {
	t.Helper()
	entries, err := readLog(dir)
	ok(t, err)
	if len(entries) != len(want) {
		t.Fatalf("the log has %d entries, want %d", len(entries), len(want))
	}
	for i, entry := range entries {
		if len(entry.Data) != want[i] {
			t.Errorf("entry %d has %d bytes, want %d", entry.Index, len(entry.Data), want[i])
		}
	}
}

// A deposed leader drops the entries that it could not commit.
func TestLogOpensAfterItsEndWasReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	storeEntry(t, dir, 1, 10)
	storeEntry(t, dir, 2, 20)
	ok(t, withDisk(dir, func(d *disk) error { return d.log.DeleteRange(2, 2) }))
	storeEntry(t, dir, 2, 30)
	logHasSizes(t, dir, 10, 30)
}

func TestLogGoesOnAfterCrashAtEndOfSegment(t *testing.T) {
	for name, torn := range map[string]bool{"synced": false, "torn": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			storeEntry(t, dir, 1, 10)
			segment := lastFile(t, dir, "log", "*.wal")
			list, mark := filepath.Join(dir, "log", "wal-meta.db"), filepath.Join(dir, "log", "synced")
			oldList, errList := os.ReadFile(list)
			oldMark, errMark := os.ReadFile(mark)
			ok(t, errors.Join(errList, errMark))

			storeEntry(t, dir, 2, segmentSize)
			kept, err := os.ReadFile(segment)
			ok(t, err)
			segments, _ := filepath.Glob(filepath.Join(dir, "log", "*.wal"))
			for _, each := range segments {
				ok(t, os.Remove(each))
			}
			want := []int{10, segmentSize}
			if torn {
				const commitFrame = 8
				kept, want = kept[:len(kept)-commitFrame], want[:1]
				ok(t, os.WriteFile(mark, oldMark, 0o600))
			}
			ok(t, errors.Join(os.WriteFile(segment, kept, 0o600), os.WriteFile(list, oldList, 0o600)))

			storeEntry(t, dir, uint64(len(want)+1), 30)
			logHasSizes(t, dir, append(want, 30)...)
		})
	}
}
