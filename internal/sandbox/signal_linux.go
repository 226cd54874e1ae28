package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Immune reports whether a signal that would end any other process will be lost on this one:
// the kernel gives the first of a PID namespace only the signals that it is prepared for.
func Immune(pid int, signal syscall.Signal) bool {
	notFatal := []syscall.Signal{
		0, unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH, unix.SIGSTOP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU,
	}
	if signal == unix.SIGKILL || slices.Contains(notFatal, signal) || awaitsSignal(pid) {
		return false
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	first := false
	for line := range strings.Lines(string(status)) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case fields[0] == "NSpid:":
			first = fields[len(fields)-1] == "1"
		case fields[0] == "SigBlk:", fields[0] == "SigIgn:", fields[0] == "SigCgt:":
			if set, _ := strconv.ParseUint(fields[1], 16, 64); set&(1<<(signal-1)) != 0 {
				return false
			}
		}
	}
	return first && !awaitsSignal(pid)
}

// awaitsSignal reports whether a process is in sigwait, where it seems not to block what it waits for.
func awaitsSignal(pid int) bool {
	call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", pid))
	return strings.HasPrefix(string(call), strconv.Itoa(unix.SYS_RT_SIGTIMEDWAIT)+" ")
}
