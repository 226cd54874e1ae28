package supervisor

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

// name is the supervisor's argv[0], by which it knows itself under any file name.
const name = "muster-supervisor"

// The descriptors that the supervisor inherits.
const (
	lockFD = 3 + iota
	listenerFD
)

// Main turns this process into the supervisor, and never returns, if it was
// started as one. Otherwise it returns at once. main and TestMain call it first.
func Main() {
	if len(os.Args) != 2 || os.Args[0] != name {
		return
	}
	if err := supervise(journal(os.Args[1])); err != nil {
		fmt.Fprintln(os.Stderr, name+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func supervise(j journal) error {
	// The work is in the kernel, so memory matters more than Go's speed.
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(25)
	// Tasks would inherit an ignored signal, but not a caught one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP)
	closeInheritedOnExec()
	prepareProcess()

	inherited := os.NewFile(listenerFD, "listener")
	listener, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	_ = inherited.Close()
	return newServer(j).serve(listener)
}

// closeInheritedOnExec keeps the lock, and whatever the agent's own parent left open, from tasks.
func closeInheritedOnExec() {
	syscall.CloseOnExec(lockFD)
	open, _ := os.ReadDir("/dev/fd")
	for _, file := range open {
		var fd int
		if _, err := fmt.Sscan(file.Name(), &fd); err == nil && fd > lockFD {
			syscall.CloseOnExec(fd)
		}
	}
}

// dial connects to the folder's supervisor. If none holds the lock it starts
// one, and then ended is closed once that process is gone.
func dial(j journal) (conn *net.UnixConn, ended <-chan struct{}, err error) {
	lock, err := os.Open(string(j))
	if err != nil {
		return nil, nil, err
	}
	defer lock.Close()
	address := &net.UnixAddr{Net: "unix", Name: shortPath(lock, "socket")}
	if limit := len(syscall.RawSockaddrUnix{}.Path) - 1; len(address.Name) > limit { // only where shortPath has no way round
		return nil, nil, fmt.Errorf("%s is past this system's limit of %d bytes for a socket; choose a shorter data_dir", address.Name, limit)
	}
	switch err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err {
	case nil:
	case syscall.EWOULDBLOCK:
		conn, err := net.DialUnix("unix", nil, address)
		return conn, nil, err
	default:
		return nil, nil, fmt.Errorf("lock %s: %w", j, err)
	}

	// Listening and connecting come first, so that neither side has to wait for the other.
	_ = os.Remove(address.Name)
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	if conn, err = net.DialUnix("unix", nil, address); err != nil {
		return nil, nil, err
	}
	if ended, err = launch(j, lock, listener); err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, ended, nil
}

func launch(j journal, lock *os.File, listener *net.UnixListener) (ended <-chan struct{}, err error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	cmd := &exec.Cmd{
		Path: self, Args: []string{name, string(j)}, Dir: "/",
		ExtraFiles:  []*os.File{lock, socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of the terminal's Ctrl-C
	}
	// It writes only last words, and can do without if the disk is full.
	if log, err := os.OpenFile(j.path("crash.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer log.Close()
		cmd.Stderr = log
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() { // ends with the supervisor, which may outlive us
		_ = cmd.Wait()
		close(done)
	}()
	return done, nil
}
