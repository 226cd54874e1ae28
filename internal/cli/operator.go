package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
)

func operatorCommands() []command.Command {
	return []command.Command{
		{Name: "operator", Summary: "Look after the cluster"},
		{Name: "operator snapshot", Summary: "Back up the servers' state"},
		{
			Name: "operator snapshot save", Args: "FILE", Define: remote(snapshotSave),
			Summary: "Save the servers' state to a file",
			Help:    "FILE is replaced only once the whole snapshot has arrived and its checksum is right.",
		},
	}
}

func snapshotSave(c *remoteCall) func() error {
	var query api.QueryOptions
	c.Flags.BoolVar(&query.AllowStale, "stale", false, "Let any server answer, even with no leader.")
	c.Flags.Refuse("redact", "the snapshot would keep its secrets")
	return func() error {
		ctx, release := untilInterrupted()
		defer release()
		snapshot, err := c.api.Operator().Snapshot(query.WithContext(ctx))
		if err != nil {
			return fmt.Errorf("asking for a snapshot: %w", err)
		}
		defer snapshot.Close()
		if err := replaceFile(c.Args[0], snapshot); err != nil {
			return fmt.Errorf("saving the snapshot: %w", err)
		}
		c.Out.Linef("State file written to %s", c.Args[0])
		return nil
	}
}

// replaceFile durably writes a file that only its owner can read, whole or not at all.
func replaceFile(path string, content io.Reader) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := os.CreateTemp(folder.Name(), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}
