package overload

import (
	"math"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// fileLimit is read once the runtime has raised it.
var fileLimit = sync.OnceValue(func() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, math.MaxInt32))
})

// callers counts the connections that every Door has let in.
var callers atomic.Int64

// CheckFiles refuses work that would open files or connections for a caller, once only the last eighth of
// the descriptors is left. A few callers are always served, or a large fleet would lock its operators out.
func CheckFiles() error {
	if short() {
		return Shed("files", "it is near its limit of open files")
	}
	return nil
}

func short() bool { return callers.Load() > int64(fileLimit()/64) && inLast(fileLimit()/8) }

// inLast reports whether the next descriptor would be one of the last so many. The kernel
// always gives the lowest that is free, so this counts whatever else the process has open.
func inLast(reserve int) bool {
	next, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return true
	}
	_ = unix.Close(next)
	return next >= fileLimit()-reserve
}

// Exhausted reports whether the descriptors that are left are needed for the log and the other servers.
func Exhausted() bool { return inLast(fileLimit() / 16) }

// Sparing hangs up on callers while descriptors are exhausted. It is for protocols that have no refusal.
func Sparing(listener net.Listener) net.Listener { return sparing{listener} }

type sparing struct{ net.Listener }

func (s sparing) Accept() (net.Conn, error) {
	for {
		conn, err := s.Listener.Accept()
		if err != nil || !Exhausted() {
			return conn, err
		}
		_ = conn.Close()
	}
}
