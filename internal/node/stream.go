package node

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

var errShuttingDown = model.Unavailablef("the node is shutting down")

// A Span is a part of a file or log.
type Span struct {
	Follow, FromEnd bool
	Offset          int64 // in bytes from the start, or back from the end
}

// Stream calls emit with each part of an allocation's file; the data is valid only during the call.
// With Follow it tells of a truncation and starts over, and returns once the file has lost its name.
func (n *Node) Stream(ctx context.Context, alloc model.ID, name string, span Span, emit func(api.StreamFrame) error) error {
	file, err := n.Browse(alloc, name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return model.Invalidf("file %q is a directory", name)
	}
	t := tail{file: file, name: name, offset: min(span.Offset, info.Size()), buffer: make([]byte, 64<<10), emit: emit}
	if span.FromEnd {
		t.offset = info.Size() - t.offset
	}
	if !span.Follow {
		return t.catchUp(ctx)
	}
	changed, stop, err := n.watcher.Watch(file.Name())
	if err != nil {
		return err
	}
	defer stop()
	for {
		named, err := os.Lstat(file.Name()) // first, so that its last words are read
		gone := err != nil || !os.SameFile(info, named)
		if err := t.catchUp(ctx); err != nil {
			return err
		}
		if gone {
			return emit(api.StreamFrame{File: name, Offset: t.offset, FileEvent: "file deleted"})
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-n.ctx.Done():
			return errShuttingDown
		case <-changed:
		}
	}
}

// A tail is a position in a file that may grow or be cut.
type tail struct {
	file   *os.File
	name   string
	offset int64
	buffer []byte
	emit   func(api.StreamFrame) error
}

func (t *tail) catchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		n, err := t.file.ReadAt(t.buffer, t.offset)
		if t.offset += int64(n); n > 0 {
			err = t.emit(api.StreamFrame{File: t.name, Offset: t.offset, Data: t.buffer[:n]})
		} else if errors.Is(err, io.EOF) {
			var info os.FileInfo
			if info, err = t.file.Stat(); err != nil || info.Size() >= t.offset {
				return err
			}
			t.offset = 0
			err = t.emit(api.StreamFrame{File: t.name, FileEvent: "file truncated"})
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
