package driver

import (
	"os"
	"path/filepath"
)

// OwnProgram looks for a command in the task's local folder and then in its own, and returns its path from
// the latter, or "". The file is made executable, since templates and artifacts are not.
func (t Task) OwnProgram(command string) (string, error) {
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	for _, name := range []string{filepath.Join("local", command), filepath.Join(".", command)} {
		if info, err := root.Stat(name); err == nil && info.Mode().IsRegular() {
			if info.Mode()&0o111 == 0 {
				err = root.Chmod(name, info.Mode()|0o111)
			}
			return name, err
		}
	}
	return "", nil
}
