package cluster

import (
	"sync/atomic"

	"github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/types"
	"golang.org/x/sys/unix"
)

// Zeros are written this far ahead of writes that are no longer than smallWrite.
const zeroAhead, smallWrite = 512 << 10, 64 << 10

var zeros [zeroAhead]byte

// A quickSegment is a new segment whose syncs seldom wait for the file system's journal,
// which is two thirds of their time. Space that is only reserved goes through the journal
// when it is first written, so zeros are written ahead, and then only the data is synced.
type quickSegment struct {
	*fs.File
	size    int64
	written int64       // all after this is untouched
	named   atomic.Bool // its folder has been synced
}

func quicken(file types.WritableFile, size uint64) types.WritableFile {
	return &quickSegment{File: file.(*fs.File), size: int64(size)}
}

func (s *quickSegment) WriteAt(data []byte, offset int64) (int, error) {
	if end := offset + int64(len(data)); end > s.written {
		s.written = end
		if len(data) <= smallWrite && end < s.size {
			n, err := s.File.WriteAt(zeros[:min(zeroAhead, s.size-end)], end)
			if s.written += int64(n); err != nil {
				return 0, err
			}
		}
	}
	return s.File.WriteAt(data, offset)
}

func (s *quickSegment) Sync() error {
	if !s.named.Swap(true) {
		return s.File.Sync()
	}
	for {
		if err := unix.Fdatasync(int(s.Fd())); err != unix.EINTR {
			return err
		}
	}
}
