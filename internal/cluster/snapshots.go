package cluster

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const keptSnapshots = 2

// safeSnapshots is Raft's snapshot store made to notice damage. By itself that has no checksum for
// a snapshot's index and members, and passes over a damaged snapshot to an older one or to none.
type safeSnapshots struct {
	*raft.FileSnapshotStore
	dir string
}

func openSnapshots(dir string, logger hclog.Logger) (safeSnapshots, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, logger)
	folder := filepath.Join(dir, "snapshots")
	if err == nil { // Raft lets anybody read its files, and these hold keys and tokens
		err = os.Chmod(folder, 0o700)
	}
	return safeSnapshots{files, folder}, err
}

// newest verifies the snapshot that Raft will start from. With none, its index is 0.
func (s safeSnapshots) newest() (raft.SnapshotMeta, error) {
	folders, err := os.ReadDir(s.dir)
	if err != nil {
		return raft.SnapshotMeta{}, err
	}
	var newest raft.SnapshotMeta
	for _, folder := range folders {
		found := raft.SnapshotMeta{ID: folder.Name()}
		if strings.HasSuffix(found.ID, ".tmp") { // left by a crash, and never removed by Raft
			if err := os.RemoveAll(filepath.Join(s.dir, found.ID)); err != nil {
				return newest, err
			}
		} else if _, err := fmt.Sscanf(found.ID, "%d-%d-", &found.Term, &found.Index); err == nil &&
			cmp.Or(cmp.Compare(found.Term, newest.Term), cmp.Compare(found.Index, newest.Index)) >= 0 {
			newest = found
		}
	}
	if newest.ID == "" {
		return newest, nil
	}
	if err := s.verify(newest.ID); err != nil {
		return newest, fmt.Errorf("the snapshot %s is damaged (%w); move it away to try an older one, or restore a backup",
			filepath.Join(s.dir, newest.ID), err)
	}
	return newest, nil
}

func (s safeSnapshots) verify(id string) error {
	sum, err := s.metaSum(id)
	if err != nil {
		return err
	}
	// The sum is written last, so a crash or a full disk may have left none.
	if kept, _ := os.ReadFile(s.sumFile(id)); len(bytes.Trim(kept, "\x00")) > 0 && !bytes.Equal(kept, sum) {
		return errors.New("the checksum of meta.json does not match")
	}
	_, state, err := s.Open(id) // which reads all of it
	if err != nil {
		return err
	}
	return state.Close()
}

func (s safeSnapshots) sumFile(id string) string { return filepath.Join(s.dir, id, "meta.sum") }

func (s safeSnapshots) metaSum(id string) ([]byte, error) {
	meta, err := os.ReadFile(filepath.Join(s.dir, id, "meta.json"))
	sum := sha256.Sum256(meta)
	return sum[:], err
}

func (s safeSnapshots) Create(version raft.SnapshotVersion, index, term uint64,
	members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	return summingSink{sink, s}, nil
}

type summingSink struct {
	raft.SnapshotSink
	snapshots safeSnapshots
}

func (s summingSink) Close() error {
	if err := s.SnapshotSink.Close(); err != nil {
		return errors.Join(err, s.discard())
	}
	if sum, err := s.snapshots.metaSum(s.ID()); err == nil {
		_ = os.WriteFile(s.snapshots.sumFile(s.ID()), sum, 0o600) // the snapshot counts already, with or without it
	}
	return nil
}

func (s summingSink) Cancel() error { return errors.Join(s.SnapshotSink.Cancel(), s.discard()) }

// discard frees the space of an unfinished snapshot, which Raft keeps if the disk is full.
func (s summingSink) discard() error {
	return os.RemoveAll(filepath.Join(s.snapshots.dir, s.ID()+".tmp"))
}
