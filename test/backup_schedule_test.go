package test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

// awaitBackup waits for the status of the scheduled snapshots to pass a test.
func (a *agent) awaitBackup(good func(model.BackupStatus) bool) (status model.BackupStatus) {
	eventually(a.t, func() error {
		status = model.BackupStatus{}
		if _, err := a.API.Raw().Query("/v1/operator/snapshot/status", &status, nil); err != nil || good(status) {
			return err
		}
		return fmt.Errorf("the status is %+v", status)
	})
	return status
}

func TestSnapshotsToS3AcrossAnElection(t *testing.T) {
	t.Parallel()
	installed(t, "rclone")
	dir, port := t.TempDir(), unusedPorts(t, 1)[0]
	folder := filepath.Join(dir, "s3", "bucket", "prod")
	must(t, os.MkdirAll(folder, 0o755))
	const foreign = "muster-00000000-20200101T000000.000Z.snap"
	must(t, os.WriteFile(filepath.Join(folder, foreign), []byte("another cluster's"), 0o600))
	key, err := age.GenerateX25519Identity()
	must(t, err)
	must(t, os.WriteFile(dir+"/key.txt", []byte("\ufeff"+key.String()+"\r\n"), 0o600))

	r := startRegion(t, steady+fmt.Sprintf(`
snapshot {
  interval   = "1s"
  retain     = 2
  encrypt_to = [%q]
  s3 {
    url               = "http://127.0.0.1:%d/bucket/prod"
    access_key_id     = "test-id"
    secret_access_key = "test-secret"
  }
}`, key.Recipient(), port), "", "", "")
	leader := r.leader()
	follower := r.others(leader)[0]
	follower.awaitBackup(func(s model.BackupStatus) bool { return s.Error != "" })
	follower.prints(false, "the last try failed.*connection refused", "operator", "snapshot", "status")

	startPeer(t, dir, "rclone", "serve", "s3", "--auth-key", "test-id,test-secret", "--addr", fmt.Sprint("127.0.0.1:", port), dir+"/s3")
	follower.awaitBackup(func(s model.BackupStatus) bool { return s.Last.Server == leader.Name })
	leader.Kill()
	r.forget(leader)
	r.leader()
	must(t, follower.write("kept", "yes"))
	seen := map[string]bool{}
	last := follower.awaitBackup(func(s model.BackupStatus) bool { seen[s.Last.Name] = true; return len(seen) > 3 }).Last
	require.NotEqual(t, leader.Name, last.Server)
	backup, err := os.ReadFile(filepath.Join(folder, last.Name))
	must(t, err)
	must(t, os.WriteFile(dir+"/backup", backup, 0o600))
	eventually(t, func() error {
		if names, _ := filepath.Glob(folder + "/*"); len(names) != 3 || filepath.Base(names[0]) != foreign {
			return fmt.Errorf("the bucket holds %v", names)
		}
		return nil
	})
	for _, server := range r.servers {
		server.prints(true, `nomad.snapshot.age_seconds`, "operator", "metrics")
	}

	must(t, follower.write("kept", "no"))
	follower.prints(false, "it is encrypted", "operator", "snapshot", "restore", dir+"/backup")
	follower.prints(true, "Restored", "operator", "snapshot", "restore", "-identity", dir+"/key.txt", dir+"/backup")
	must(t, follower.expect("kept", "yes", nil))
}

func TestSnapshotScheduleSurvivesARestart(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "backups")
	a := startAgent(t, durable+fmt.Sprintf("snapshot { path = %q }", folder))
	first := a.awaitBackup(func(s model.BackupStatus) bool { return s.Last.Time != 0 })
	a.Stop()
	a.Start()
	a.runsAJob()
	require.Equal(t, first, a.awaitBackup(func(model.BackupStatus) bool { return true }))

	entries, err := os.ReadDir(folder)
	must(t, err)
	require.Len(t, entries, 1)
	info, err := entries[0].Info()
	must(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	said, err := a.command("", "operator", "snapshot", "inspect", filepath.Join(folder, first.Last.Name)).CombinedOutput()
	require.NoError(t, err, "%s", said)
}
