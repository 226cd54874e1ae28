package docker

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// pin mounts what is now at a path without symlinks at another, which no task can reach. Without root it returns the first.
func pin(source, at string) (string, error) {
	if os.Geteuid() != 0 {
		return source, nil
	}
	file, err := os.OpenFile(source, unix.O_PATH, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	opened := "/proc/self/fd/" + strconv.Itoa(int(file.Fd()))
	if actual, _ := os.Readlink(opened); actual != source {
		return "", fmt.Errorf("%s was replaced while it was being mounted", source)
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = os.Mkdir(at, 0o700)
	} else if err == nil {
		err = os.WriteFile(at, nil, 0o600)
	}
	if err != nil {
		return "", err
	}
	return at, unix.Mount(opened, at, "", unix.MS_BIND, "")
}

func unpin(at string) {
	_ = unix.Unmount(at, unix.MNT_DETACH) // a restart of the machine has done so
	_ = os.Remove(at)
}
