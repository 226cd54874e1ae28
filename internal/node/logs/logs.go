// Package logs reads a task's log as one stream, across its rotated files.
package logs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/muster/muster/internal/supervisor/logfile"
)

// Emit takes the next part of a log. The data is valid only during the call.
type Emit func(file string, offset int64, data []byte) error

// A Reader is a position in a log.
type Reader struct {
	root   *os.Root
	series logfile.Series
	buffer []byte

	file   *os.File // nil before the first
	number int
	offset int64
}

// NewReader starts at a number of bytes from the start, or from the end, of the files that are kept.
func NewReader(root *os.Root, series logfile.Series, offset int64, fromEnd bool) (*Reader, error) {
	r := &Reader{root: root, series: series, number: -1, buffer: make([]byte, 64<<10)}
	numbers, err := r.numbers()
	if fromEnd {
		slices.Reverse(numbers)
	}
	for _, number := range numbers {
		info, err := root.Stat(series.File(number))
		if err != nil {
			continue // rotated away
		}
		skipped := min(offset, info.Size())
		if r.number, r.offset = number, skipped; fromEnd {
			r.offset = info.Size() - skipped
		}
		if offset -= skipped; offset == 0 {
			break
		}
	}
	if r.number >= 0 {
		err = r.open(r.number, r.offset)
	}
	return r, err
}

func (r *Reader) numbers() ([]int, error) {
	numbers, err := r.series.Numbers(r.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return numbers, err
}

func (r *Reader) open(number int, offset int64) (err error) {
	r.Close()
	r.number, r.offset = number, offset
	if r.file, err = r.series.Open(r.root, number, os.O_RDONLY); errors.Is(err, fs.ErrNotExist) {
		return nil // rotated away
	}
	return err
}

// CatchUp emits at least all that had been written when it was called.
func (r *Reader) CatchUp(ctx context.Context, emit Emit) error {
	// Listing comes first: a file is complete once its successor exists.
	numbers, err := r.numbers()
	if err == nil {
		err = r.finishFile(ctx, emit)
	}
	for _, number := range numbers {
		if err == nil && number > r.number {
			if err = r.open(number, 0); err == nil {
				err = r.finishFile(ctx, emit)
			}
		}
	}
	return err
}

func (r *Reader) finishFile(ctx context.Context, emit Emit) error {
	for r.file != nil && ctx.Err() == nil {
		n, err := r.file.ReadAt(r.buffer, r.offset)
		if n > 0 {
			if err := emit(r.series.File(r.number), r.offset, r.buffer[:n]); err != nil {
				return err
			}
			r.offset += int64(n)
		}
		if err == io.EOF {
			if info, err := r.file.Stat(); err == nil && info.Size() < r.offset {
				r.offset = 0 // someone has truncated it
				continue
			}
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Close closes the current file.
func (r *Reader) Close() {
	if r.file != nil {
		_ = r.file.Close()
		r.file = nil
	}
}
