package migrate

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// flush makes what was written in a folder durable, at far less cost than a sync of each file.
func flush(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(folder.Fd())), folder.Close())
}
