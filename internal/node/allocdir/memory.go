package allocdir

import (
	"cmp"
	"os"
	"path"

	"github.com/muster/muster/internal/tmpfs"
)

// privateMB has room for a draft beside the largest private file. Only what is written takes memory.
const privateMB = 4 * maxPrivate >> 20

// KeepInMemory puts a task's secrets and private folders in memory until Remove, if they are not there
// already. A size of 0 is the default. The error is an os.ErrPermission if the agent may not mount.
func (d Dir) KeepInMemory(task string, secretsMB int) error {
	for name, size := range map[string]int{"secrets": cmp.Or(secretsMB, 1), "private": privateMB} {
		folder, err := d.openDirectly(path.Join(task, name))
		if err != nil {
			return err
		}
		err = tmpfs.Mount(folder, size)
		if _ = folder.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) unmount() {
	tasks, _ := os.ReadDir(string(d))
	for _, task := range tasks {
		if task.IsDir() && task.Name() != Shared {
			tmpfs.Unmount(d.Path(task.Name(), "secrets"))
			tmpfs.Unmount(d.Path(task.Name(), "private"))
		}
	}
}
