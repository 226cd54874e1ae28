package allocdir

import (
	"io"
	"path"
)

// maxPrivate bounds a file that a task may have replaced.
const maxPrivate = 4 << 20

// WritePrivate replaces a file that the node keeps about a task. The API does not show it.
func (d Dir) WritePrivate(task, name string, data []byte) error {
	return d.Write(path.Join(task, "private", name), data, 0o600, nil)
}

// ReadPrivate returns what WritePrivate wrote. A task that is not confined can have changed it, though not to another's.
func (d Dir) ReadPrivate(task, name string) ([]byte, error) {
	file, err := d.openDirectly(path.Join(task, "private", name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, maxPrivate))
}

// RemovePrivate removes what WritePrivate wrote. Whatever it cannot goes with the folder.
func (d Dir) RemovePrivate(task, name string) {
	if root, err := d.Open(); err == nil {
		_, _ = root.Remove(path.Join(task, "private", name)), root.Close()
	}
}
