package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/model"
)

// A disk is all that a server keeps in its folder.
type disk struct {
	log       *safeLog
	snapshots safeSnapshots
	serverID  raft.ServerID
}

func openDisk(dir string, logger hclog.Logger, fail func(error)) (d *disk, err error) {
	nomads := func(name string) bool { _, err := os.Stat(filepath.Join(dir, "raft", name)); return err == nil }
	if nomads("raft.db") || nomads("wal") || nomads("snapshots") {
		return nil, fmt.Errorf("%s holds the state of a Nomad server, which muster cannot read: give muster a data_dir of its own", dir)
	}
	logDir := filepath.Join(dir, "log")
	d = new(disk)
	if d.snapshots, err = openSnapshots(dir, logger); err != nil {
		return nil, err
	}
	snapshot, err := d.snapshots.newest()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(logDir); err != nil && snapshot.Index > 0 {
		return nil, fmt.Errorf("%s is damaged: it has a snapshot but no log; restore a backup", dir)
	}
	if err := os.MkdirAll(logDir, 0o700); err != nil {
		return nil, err
	}
	if d.log, err = openLog(logDir, logger, fail); err != nil {
		return nil, fmt.Errorf("cannot open the log in %s: %w", logDir, err)
	}
	if err := d.log.follow(snapshot); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot recover the state in %s: %w", dir, err), d.Close())
	}
	if d.serverID, err = identify(d.log); err == nil {
		err = os.WriteFile(filepath.Join(dir, "node-id"), []byte(d.serverID), 0o600) // for whoever writes peers.json
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// identify keeps the server's ID beside its votes: one that has lost those must not keep its name.
func identify(stable raft.StableStore) (raft.ServerID, error) {
	key := []byte("ServerID")
	id, err := stable.Get(key)
	if err == nil && len(id) == 0 {
		id = []byte(model.NewID().String())
		err = stable.Set(key, id)
	}
	return raft.ServerID(id), err
}

func (d *disk) Close() error { return d.log.Close() }
