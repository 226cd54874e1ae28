package state

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
)

func open(t require.TestingT, dir string) (*DB, []*Record) {
	db, records, err := Open(dir, true)
	require.NoError(t, err)
	db.Start(func([]*Record, error) {})
	return db, records
}

// What is saved last comes back, and a job version is kept exactly as long as a record needs it.
func TestRecordsSurviveAndNothingElse(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir, want := t.TempDir(), map[model.ID]uint64{}
		db, _ := open(rt, dir)
		for range rapid.IntRange(0, 30).Draw(rt, "steps") {
			id, version := model.ID{rapid.ByteRange(1, 4).Draw(rt, "id")}, rapid.Uint64Range(0, 3).Draw(rt, "version")
			var commit *Commit
			if want[id] = version; version == 0 {
				delete(want, id)
				commit = db.Delete(id)
			} else {
				commit = db.Save(&Record{Alloc: &model.Alloc{ID: id, Job: &model.JobVersion{JobModifyIndex: version}}})
			}
			if rapid.Bool().Draw(rt, "wait") {
				require.NoError(rt, commit.Wait())
			}
		}
		require.NoError(rt, db.Close())

		db, records := open(rt, dir)
		defer db.Close()
		got, buckets := map[model.ID]uint64{}, 0
		for _, record := range records {
			got[record.Alloc.ID] = record.Alloc.Job.JobModifyIndex
		}
		require.Equal(rt, want, got)
		require.Len(rt, records, len(want))
		require.NoError(rt, db.bolt.View(func(tx *bbolt.Tx) error {
			return tx.ForEach(func([]byte, *bbolt.Bucket) error { buckets++; return nil })
		}))
		require.Equal(rt, 1+len(slices.Compact(slices.Sorted(maps.Values(want)))), buckets)
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	require.NoError(t, db.bolt.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(nodeBucket)).Put([]byte("format"), []byte("99"))
	}))
	require.NoError(t, db.Close())
	_, _, err := Open(dir, true)
	require.ErrorContains(t, err, "has format 99")
}

func TestAlteredJobIsRefused(t *testing.T) {
	dir := t.TempDir()
	db, _ := open(t, dir)
	job := &model.JobVersion{JobSpec: model.JobSpec{TaskGroups: []*model.TaskGroup{{Name: "intended"}}}}
	require.NoError(t, db.Save(&Record{Alloc: &model.Alloc{ID: model.ID{1}, Job: job}}).Wait())
	require.NoError(t, db.Close())
	file, err := os.ReadFile(dir + "/node.db")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(dir+"/node.db", bytes.ReplaceAll(file, []byte("intended"), []byte("indented")), 0o600))
	_, _, err = Open(dir, true)
	require.ErrorContains(t, err, "checksum")
}
