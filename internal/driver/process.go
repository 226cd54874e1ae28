package driver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// straggle is how long output is awaited from what a command left running outside its session.
const straggle = time.Second

// largestPipe is Linux's default limit on the size of one.
const largestPipe = 1 << 20

// endOfInput is Ctrl-D. A terminal's input cannot be closed without its output.
const endOfInput = 4

// Run runs a process of the host on the command's streams, or on a terminal, and returns its exit code.
// Start starts the process, whose streams and session Run has set by then. When the process or
// the context ends, all that is left in that session is killed.
func (c Command) Run(ctx context.Context, process *exec.Cmd, start func() error) (int, error) {
	process.SysProcAttr = cmp.Or(process.SysProcAttr, &syscall.SysProcAttr{})
	process.SysProcAttr.Setsid = true
	ends := streams{exited: make(chan struct{})}
	defer ends.close()
	attach := ends.pipes
	if c.Terminal != nil {
		attach = ends.terminal
	}
	if err := attach(c, process); err != nil {
		return 0, err
	}
	if err := start(); err != nil {
		return 0, err
	}
	closeFiles(ends.theirs)
	if c.Stdin != nil {
		go ends.feed(c) // it ends with the input, which is the caller's to close
	}
	var copying sync.WaitGroup
	for file, to := range ends.outputs {
		copying.Go(func() { ends.drain(file, cmp.Or(to, io.Discard)) })
	}
	if c.Terminal != nil {
		copying.Go(func() { ends.resize(c.Terminal) })
	}

	kill := func() { killSession(process.Process.Pid) }
	stop := context.AfterFunc(ctx, kill)
	err := process.Wait()
	stop()
	kill()
	close(ends.exited)
	for file := range ends.outputs {
		_ = file.SetReadDeadline(time.Now().Add(straggle))
	}
	copying.Wait()
	if process.ProcessState == nil || ctx.Err() != nil {
		return 0, cmp.Or(ctx.Err(), err)
	}
	if status := process.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return process.ProcessState.ExitCode(), nil
}

// streams are the files between the agent and a process.
type streams struct {
	input        *os.File
	outputs      map[*os.File]io.Writer
	ours, theirs []*os.File
	exited       chan struct{}
}

func (s *streams) pipes(c Command, process *exec.Cmd) error {
	stdin, input, errIn := os.Pipe()
	output, stdout, errOut := os.Pipe()
	complaints, stderr, errErr := os.Pipe()
	s.input, s.outputs = input, map[*os.File]io.Writer{output: c.Stdout, complaints: c.Stderr}
	s.ours, s.theirs = []*os.File{input, output, complaints}, []*os.File{stdin, stdout, stderr}
	process.Stdin, process.Stdout, process.Stderr = stdin, stdout, stderr
	if c.Stdin == nil {
		_ = input.Close()
	}
	if c.Stdout == c.Stderr { // which keeps the order, and the writer to one goroutine
		process.Stderr = stdout
	}
	return errors.Join(errIn, errOut, errErr)
}

func (s *streams) terminal(c Command, process *exec.Cmd) error {
	blocking, tty, err := pty.Open()
	if err != nil {
		return err
	}
	defer blocking.Close()
	s.theirs = []*os.File{tty}
	// The library's file takes no deadline, so use a copy that does.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(fd, true)
	screen := os.NewFile(uintptr(fd), "terminal")
	s.input, s.outputs, s.ours = screen, map[*os.File]io.Writer{screen: c.Stdout}, []*os.File{screen}
	process.Stdin, process.Stdout, process.Stderr, process.SysProcAttr.Setctty = tty, tty, tty, true
	if user := process.SysProcAttr.Credential; user != nil {
		err = errors.Join(err, tty.Chown(int(user.Uid), -1))
	}
	select {
	case size := <-c.Terminal: // before the start, as many programs ask only once
		s.setSize(size)
	default:
	}
	return err
}

func (s *streams) feed(c Command) {
	_, _ = io.Copy(s.input, c.Stdin) // the process need not read it
	if c.Terminal != nil {
		_, _ = s.input.Write([]byte{endOfInput})
	} else {
		_ = s.input.Close()
	}
}

// drain copies output to its end. Once the process has exited, only the time spent waiting for
// more counts against straggle, so that a slow writer loses nothing of what a pipe can hold.
func (s *streams) drain(file *os.File, to io.Writer) {
	buffer := make([]byte, 32<<10)
	for patience, room := straggle, largestPipe; room > 0; {
		asked, late := time.Now(), s.hasExited()
		if late {
			_ = file.SetReadDeadline(asked.Add(patience))
		}
		n, err := file.Read(buffer)
		if late {
			patience, room = patience-time.Since(asked), room-n
		}
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				to = io.Discard
			}
		}
		if err != nil { // a terminal's end reads as an error
			return
		}
	}
}

func (s *streams) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *streams) resize(sizes <-chan WindowSize) {
	for {
		select {
		case <-s.exited:
			return
		case size, ok := <-sizes:
			if !ok {
				return
			}
			s.setSize(size)
		}
	}
}

func (s *streams) setSize(size WindowSize) {
	if raw, err := s.input.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

func (s *streams) close() { closeFiles(append(s.ours, s.theirs...)) }

func closeFiles(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// killSession kills a leader's group and, where there is a /proc, the other groups that a shell has made for its jobs.
func killSession(leader int) {
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if session, _ := unix.Getsid(pid); session == leader {
				if group, err := unix.Getpgid(pid); err == nil && group > 1 {
					_ = syscall.Kill(-group, syscall.SIGKILL)
				}
			}
		}
	}
}
