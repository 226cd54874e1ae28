package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// maxMessage is the length at which the engine divides a line.
const maxMessage = 16 << 10

// A Message is a line of a container's output, or a part of a long one.
type Message struct {
	Stream int // 0 for standard output and 1 for standard error
	Time   time.Time
	Text   []byte // good until the next message
}

// A LogQuery selects output.
type LogQuery struct {
	Container string
	Since     time.Time
	Follow    bool
	Terminal  bool // the container has one
}

// A LogSink takes messages. It is flushed whenever the next may be a while.
type LogSink interface {
	Add(Message)
	Flush()
}

// Logs reads what the engine has kept of a container's output, and if it follows, what comes until the container ends.
func (c *Client) Logs(ctx context.Context, q LogQuery, sink LogSink) error {
	body, err := c.stream(ctx, http.MethodGet, "/containers/"+q.Container+"/logs", url.Values{
		"stdout": {"1"}, "stderr": {"1"}, "timestamps": {"1"},
		"follow": {strconv.FormatBool(q.Follow)}, "since": {strconv.FormatInt(max(0, q.Since.Unix()), 10)},
	}, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	defer sink.Flush()
	in, next := bufio.NewReader(flusher{body, sink}), readFrame
	if q.Terminal {
		next = readLine
	}
	for raw, stream := []byte(nil), 0; ; {
		if stream, raw, err = next(in, raw[:0]); err == io.EOF { //nolint:errorlint // only a bare one is a clean end
			return nil
		} else if err != nil {
			return err
		}
		stamp, text, _ := bytes.Cut(raw, []byte{' '})
		message := Message{Stream: stream, Text: text}
		if err := message.Time.UnmarshalText(stamp); err != nil {
			return fmt.Errorf("the engine sent a line with no time: %.200s", raw)
		}
		sink.Add(message)
	}
}

type flusher struct {
	io.Reader
	sink LogSink
}

func (f flusher) Read(p []byte) (int, error) {
	f.sink.Flush()
	return f.Reader.Read(p)
}

// readFrame reads a message that comes after its stream's number and its length.
func readFrame(in *bufio.Reader, buffer []byte) (stream int, _ []byte, _ error) {
	header := slices.Grow(buffer, 8)[:8]
	if _, err := io.ReadFull(in, header); err != nil {
		return 0, nil, err
	}
	kind, size := int(header[0]), int(binary.BigEndian.Uint32(header[4:]))
	if size > 16<<20 {
		return 0, nil, fmt.Errorf("the engine sent a line of %d bytes", size)
	}
	buffer = slices.Grow(header[:0], size)[:size]
	if _, err := io.ReadFull(in, buffer); err != nil {
		return 0, nil, fmt.Errorf("the engine's line broke off: %w", err)
	}
	if kind != 1 && kind != 2 {
		return 0, nil, fmt.Errorf("the engine cannot read the log: %.200s", buffer)
	}
	return kind - 1, buffer, nil
}

// readLine reads a message of a terminal's, which has no frame. The parts of a long line have no line end between them.
func readLine(in *bufio.Reader, buffer []byte) (stream int, _ []byte, _ error) {
	stamp, err := in.ReadSlice(' ')
	buffer = append(buffer, stamp...)
	for limit := len(stamp) + maxMessage; err == nil && len(buffer) < limit && buffer[len(buffer)-1] != '\n'; {
		var b byte
		if b, err = in.ReadByte(); err == nil {
			buffer = append(buffer, b)
		} else if err == io.EOF {
			return 0, buffer, nil
		}
	}
	return 0, buffer, err
}
