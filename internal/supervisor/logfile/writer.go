package logfile

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Limits bound a series.
type Limits struct {
	Files    int
	FileSize int64
}

// A Writer moves what is in a pipe to the end of a series. It holds no buffer.
type Writer struct {
	Root   string // the folder that the series cannot leave
	Series Series

	file    *os.File
	number  int
	dropped int   // bytes, since the last write that worked
	cause   error // of the dropping
}

// Open opens the newest file, or makes the first.
func (w *Writer) Open(limits Limits) error { return w.open(limits, 0) }

// open opens the newest file numbered at least from, and removes those past the limit.
func (w *Writer) open(limits Limits, from int) error {
	root, err := os.OpenRoot(w.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	numbers, err := w.Series.Numbers(root)
	if err != nil {
		return err
	}
	if len(numbers) == 0 || numbers[len(numbers)-1] < from {
		numbers = append(numbers, from)
	}
	newest := numbers[len(numbers)-1]
	file, err := w.Series.Open(root, newest, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	w.Close()
	w.file, w.number = file, newest
	for _, old := range numbers[:max(0, len(numbers)-max(1, limits.Files))] {
		_ = root.Remove(w.Series.File(old)) // tried again at the next rotation
	}
	return nil
}

// Drain takes all that is in a non-blocking pipe now, and says how much that was.
// What cannot be written is dropped, since a full pipe would stall the task.
func (w *Writer) Drain(pipe int, limits Limits) int {
	pending, _ := unix.IoctlGetInt(pipe, bytesInPipe) // cannot fail on a pipe
	for left := pending; left > 0; {
		n, err := w.write(pipe, left, limits)
		if err != nil {
			n, _ = relay(pipe, io.Discard, left)
			w.dropped, w.cause = w.dropped+n, err
		}
		if n == 0 {
			break
		}
		left -= n
	}
	return pending
}

// Append writes what is in memory already. What cannot be written is dropped, as by Drain.
func (w *Writer) Append(data []byte, limits Limits) {
	for len(data) > 0 {
		n, err := w.room(len(data), limits)
		if err == nil {
			n, err = w.file.Write(data[:n])
		}
		if data = data[n:]; err != nil {
			w.dropped, w.cause = w.dropped+len(data), err
			return
		}
	}
}

// write moves up to n bytes.
func (w *Writer) write(pipe, n int, limits Limits) (int, error) {
	n, err := w.room(n, limits)
	if err != nil {
		return 0, err
	}
	return move(pipe, w.file, n)
}

// room says how many of n bytes the file takes next. It starts a new file early if that keeps a line whole.
func (w *Writer) room(n int, limits Limits) (int, error) {
	if w.file == nil {
		if err := w.Open(limits); err != nil {
			return 0, err
		}
	}
	size, err := w.file.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	if size >= limits.FileSize || size+int64(n) > limits.FileSize && w.endsLine(size) {
		if err := w.open(limits, w.number+1); err != nil {
			return 0, err
		}
		size = 0
	}
	if w.dropped > 0 {
		if _, err := fmt.Fprintf(w.file, "\nmuster: %d bytes of this log were lost: %v\n", w.dropped, w.cause); err != nil {
			_ = w.file.Truncate(size) // half a notice would only confuse
			return 0, err
		}
		w.dropped = 0
		return w.room(n, limits)
	}
	return int(min(int64(n), limits.FileSize-size)), nil
}

func (w *Writer) endsLine(size int64) bool {
	var last [1]byte
	_, err := w.file.ReadAt(last[:], size-1)
	return err == nil && last[0] == '\n'
}

// Close closes the current file.
func (w *Writer) Close() {
	if w.file != nil {
		_ = w.file.Close()
		w.file = nil
	}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// relay copies up to n bytes through memory.
func relay(pipe int, to io.Writer, n int) (int, error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	n, err := unix.Read(pipe, buffer[:min(n, len(buffer))])
	if err != nil {
		return 0, nil // the task holds the pipe too, and has emptied it
	}
	return to.Write(buffer[:n])
}
