// Package atomicfile replaces an agent's own files all at once. Only the agent's user can read them.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write returns once the file would survive a power cut. A crash may leave a draft beside it, whose name starts with a dot.
func Write(path string, data []byte) error {
	folder := filepath.Dir(path)
	draft, err := renameio.TempFile(folder, path)
	if err != nil {
		return err
	}
	if _, err = draft.Write(data); err == nil {
		err = draft.CloseAtomicallyReplace()
	}
	if err != nil {
		return errors.Join(err, draft.Cleanup())
	}
	return SyncFolder(folder)
}

// WriteUnsynced is for what a reboot makes void, since a power cut may leave the file old or empty.
// Its draft has the suffix .new, so one writer at a time may use a path.
func WriteUnsynced(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// SyncFolder has the names that were made or removed in a folder survive a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
