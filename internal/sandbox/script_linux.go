package sandbox

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A script is the system calls that a child makes between fork and exec.
//
// The standard library's child cannot mount /proc, which only a member of the new PID namespace
// can, nor join a group of version 1. The usual answer is to run this binary again in between,
// which costs more than all the rest. So the parent writes down every call with its arguments,
// and the child, in which Go's runtime is dead, only reads them out.
type script struct {
	clone cloneArgs
	steps []step
	err   error // the first in writing it

	failures, report *os.File         // a pipe, on which the child names the step that failed
	files            []*os.File       // open until the fork
	memory           []unsafe.Pointer // what the steps' arguments point at
}

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags, pidfd, childTID, parentTID, exitSignal, stack, stackSize, tls, setTID, setTIDSize, cgroup uint64
}

type step struct {
	purpose   string // to follow "cannot"
	trap      uintptr
	args      [6]uintptr
	tolerated syscall.Errno
}

func newScript() (s *script, err error) {
	// Go's signal handlers must not run in the child.
	s = &script{clone: cloneArgs{flags: unix.CLONE_CLEAR_SIGHAND, exitSignal: uint64(unix.SIGCHLD)}}
	s.failures, s.report, err = os.Pipe()
	s.files = []*os.File{s.failures, s.report}
	return s, err
}

func (s *script) close() {
	for _, file := range s.files {
		_ = file.Close()
	}
}

// call adds a step, and returns it to be amended before the next.
func (s *script) call(purpose string, trap uintptr, args ...uintptr) *step {
	next := step{purpose: purpose, trap: trap}
	copy(next.args[:], args)
	s.steps = append(s.steps, next)
	return &s.steps[len(s.steps)-1]
}

// pointer makes an argument of an address. Keeping it also puts its object on the heap, where it does not move.
func (s *script) pointer(to unsafe.Pointer) uintptr {
	s.memory = append(s.memory, to)
	return uintptr(to)
}

func (s *script) text(text string) uintptr { return s.pointer(unsafe.Pointer(s.texts(text)[0])) }

func (s *script) list(texts []string) uintptr {
	return s.pointer(unsafe.Pointer(&s.texts(texts...)[0]))
}

func (s *script) texts(texts ...string) []*byte {
	pointers, err := syscall.SlicePtrFromStrings(texts)
	if err != nil {
		s.err = fmt.Errorf("its command, folder or environment has a null character: %w", err)
		return []*byte{nil}
	}
	return pointers
}

// run forks, and returns once the child has become its program or failed.
func (s *script) run(reaper Reaper) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	pid, err := reaper(func() (int, error) {
		pid, errno := fork(&s.clone, s.steps, s.report.Fd())
		if runtime.KeepAlive(s); errno != 0 {
			return 0, os.NewSyscallError("clone3", errno)
		}
		return int(pid), nil
	})
	if err != nil {
		return 0, err
	}
	_ = s.report.Close()
	var failure [2]uint32
	if binary.Read(s.failures, binary.NativeEndian, &failure) != nil { // the exec closed the pipe
		return pid, nil
	}
	return 0, fmt.Errorf("cannot %s: %w", s.steps[failure[0]].purpose, syscall.Errno(failure[1]))
}

// fork returns only in the parent. The child may not allocate, lock or grow its stack.
//
//go:nosplit
//go:norace
//go:nocheckptr
func fork(args *cloneArgs, steps []step, report uintptr) (pid uintptr, errno syscall.Errno) {
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE3, uintptr(unsafe.Pointer(args)), unsafe.Sizeof(*args), 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	var failure [2]uint32
	for i := range steps {
		s := &steps[i]
		_, _, errno = syscall.RawSyscall6(s.trap, s.args[0], s.args[1], s.args[2], s.args[3], s.args[4], s.args[5])
		if errno != 0 && errno != s.tolerated {
			failure[0], failure[1] = uint32(i), uint32(errno)
			break
		}
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, report, uintptr(unsafe.Pointer(&failure)), unsafe.Sizeof(failure), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 127, 0, 0, 0, 0, 0)
	}
}
