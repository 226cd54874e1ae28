package nodelink

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
)

const (
	// MaxMessage bounds one message, so that a peer cannot exhaust memory.
	MaxMessage = 64 << 20
	// Patience is how long a peer may take over a greeting or a write.
	Patience = 15 * time.Second
)

// A Conn carries messages, each behind its length. It buffers nothing, so an idle
// one costs little and HTTP can take it over. One goroutine may send while another receives.
type Conn struct{ net.Conn }

// Send writes a message.
func (c Conn) Send(message msgp.Marshaler) error {
	frame, err := AppendFrame(nil, message)
	if err != nil {
		return err
	}
	return c.WriteFrames(frame)
}

// AppendFrame encodes a message after others.
func AppendFrame(frames []byte, message msgp.Marshaler) ([]byte, error) {
	start := len(frames)
	frames, err := message.MarshalMsg(append(frames, 0, 0, 0, 0))
	if err == nil {
		binary.BigEndian.PutUint32(frames[start:], uint32(len(frames)-start-4))
	}
	return frames, err
}

// WriteFrames sends what AppendFrame made.
func (c Conn) WriteFrames(frames []byte) error {
	if err := c.SetWriteDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	_, err := c.Write(frames)
	return err
}

// Receive reads a message, which has to arrive within the timeout.
func (c Conn) Receive(message msgp.Unmarshaler, timeout time.Duration) error {
	body, err := c.ReadFrame(timeout)
	if err != nil {
		return err
	}
	return model.Unpack(body, message)
}

// ReadFrame is Receive without the decoding.
func (c Conn) ReadFrame(timeout time.Duration) ([]byte, error) {
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	var header [4]byte
	if _, err := io.ReadFull(c, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if string(header[:]) == "HTTP" {
		return nil, errors.New("that is an HTTP port, not a server's RPC port")
	}
	if size > MaxMessage {
		return nil, fmt.Errorf("a message of %d bytes is over the limit of %d", size, MaxMessage)
	}
	body := make([]byte, size)
	_, err := io.ReadFull(c, body)
	return body, err
}
