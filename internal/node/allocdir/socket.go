package allocdir

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

const (
	// APISocket and ConsulSocket are the sockets in a task's folder.
	APISocket    = "secrets/api.sock"
	ConsulSocket = "secrets/consul.sock"
	// maxSocketPath is what fits in a socket's address on every system.
	maxSocketPath = 103
)

// Socket is the path by which a task reaches one of its sockets. Where the real one is too
// long for a socket's address, or cannot stand in a URL, it goes through a shortcut.
func (d Dir) Socket(task, socket string) string { return d.shortPath(task) + "/" + socket }

// shortPath is the task's folder, or a symlink to it.
func (d Dir) shortPath(task string) string {
	direct := d.Path(task)
	if len(direct+"/"+ConsulSocket) <= maxSocketPath && (&url.URL{Path: direct}).EscapedPath() == direct {
		return direct
	}
	sum := sha256.Sum256([]byte(direct))
	return shortcuts() + "/" + hex.EncodeToString(sum[:16])
}

// shortcuts is not under TMPDIR, which may be long itself.
func shortcuts() string {
	if uid := os.Geteuid(); uid != 0 {
		return "/tmp/muster-" + strconv.Itoa(uid)
	}
	return "/var/run/muster"
}

// Listen makes one of a task's sockets, in place of any older one.
func (d Dir) Listen(task, socketName string) (_ net.Listener, err error) {
	short, s := d.shortPath(task), new(socket)
	if short != d.Path(task) {
		if err := makeShortcut(short, d.Path(task)); err != nil {
			return nil, fmt.Errorf("its path is too long, and there can be no shortcut: %w", err)
		}
		s.shortcut = short
	}
	if s.UnixListener, err = d.bind(task, socketName); err != nil {
		_ = os.Remove(s.shortcut) // or else it is swept
		return nil, err
	}
	return s, nil
}

// bind goes through the open folder where it can, as binding follows the symlinks that a task may plant.
func (d Dir) bind(task, socketName string) (*net.UnixListener, error) {
	secrets, err := d.openDirectly(path.Join(task, path.Dir(socketName)))
	if err != nil {
		return nil, err
	}
	defer secrets.Close()
	folder := path.Dir(d.Socket(task, socketName))
	if runtime.GOOS == "linux" {
		folder = fmt.Sprintf("/proc/self/fd/%d", secrets.Fd())
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	draft := "." + rand.Text()[:7] // no longer than its final name
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: folder + "/" + draft})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	// The secrets folder says who may connect. In a container the task's user is not known here.
	if err := errors.Join(root.Chmod(draft, 0o666), root.Rename(draft, path.Base(socketName))); err != nil {
		_ = root.Remove(draft)
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// A socket takes its shortcut with it.
type socket struct {
	*net.UnixListener
	shortcut string
}

func (s *socket) Close() error {
	if s.shortcut != "" {
		_ = os.Remove(s.shortcut) // or else it is swept
	}
	return s.UnixListener.Close()
}

func makeShortcut(link, target string) error {
	dir := shortcuts()
	if err := os.Mkdir(dir, 0o711); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of the agent's user", dir)
	}
	if err := os.Chmod(dir, 0o711); err != nil {
		return err
	}
	sweepShortcuts()
	if err := os.Symlink(target, link); !errors.Is(err, fs.ErrExist) { // its name follows from its target
		return err
	}
	return nil
}

// sweepShortcuts removes those that a killed agent left, once their folders are gone.
var sweepShortcuts = sync.OnceFunc(func() {
	links, _ := os.ReadDir(shortcuts())
	for _, link := range links {
		name := path.Join(shortcuts(), link.Name())
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(name)
		}
	}
})
