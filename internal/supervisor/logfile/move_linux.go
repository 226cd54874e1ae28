package logfile

import (
	"os"

	"golang.org/x/sys/unix"
)

const bytesInPipe = unix.TIOCINQ

// move splices, so that each byte is either still in the pipe or in the file, whenever this process dies.
func move(pipe int, file *os.File, n int) (int, error) {
	moved, err := unix.Splice(pipe, nil, int(file.Fd()), nil, n, unix.SPLICE_F_NONBLOCK)
	switch err {
	case nil:
		return int(moved), nil
	case unix.EINTR:
		return move(pipe, file, n)
	case unix.EAGAIN:
		return 0, nil
	case unix.EINVAL: // not every file system can
		return relay(pipe, file, n)
	}
	return 0, err
}
