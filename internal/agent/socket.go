package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/muster/muster/internal/config"
)

// listenOnSocket serves a path. The socket has its owner and mode before anybody can reach it.
func (a *Agent) listenOnSocket(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, fmt.Errorf("%s is there already, and is not a socket", path)
	}
	if conn, err := net.Dial("unix", path); err == nil {
		return nil, errors.Join(fmt.Errorf("%s is in use", path), conn.Close())
	}
	private, err := os.MkdirTemp(filepath.Dir(path), "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private) // what matters has been moved out
	draft := filepath.Join(private, "s")
	listener, err := net.Listen("unix", draft)
	if err != nil {
		return nil, err
	}
	a.undo = append(a.undo, func() error { _ = listener.Close(); return nil }) // its server may have done so
	if err := grantSocket(draft, a.config.Discovery.UnixSockets); err != nil {
		return nil, fmt.Errorf("unix_sockets: %w", err)
	}
	if err := os.Rename(draft, path); err != nil {
		return nil, err
	}
	a.undo = append(a.undo, func() error { _ = os.Remove(path); return nil })
	return listener, nil
}

func grantSocket(path string, to config.UnixSockets) error {
	if found, err := user.Lookup(to.User); err == nil {
		to.User = found.Uid
	}
	if found, err := user.LookupGroup(to.Group); err == nil {
		to.Group = found.Gid
	}
	ids := [2]int{-1, -1} // which leave the owner as it is
	for i, name := range [2]string{to.User, to.Group} {
		if id, err := strconv.Atoi(name); err == nil {
			ids[i] = id
		} else if name != "" {
			return fmt.Errorf("this machine has no user or group %q", name)
		}
	}
	return errors.Join(os.Chown(path, ids[0], ids[1]), os.Chmod(path, to.Permissions))
}
