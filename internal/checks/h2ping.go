package checks

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"slices"
)

// H2Ping passes if an HTTP/2 server answers a PING frame.
type H2Ping struct {
	Address string
	TLS     *tls.Config // plain HTTP/2 if nil
}

// The little of HTTP/2 (RFC 9113) that a ping needs.
const (
	clientPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	frameSettings = 0x4
	framePing     = 0x6
	frameGoAway   = 0x7
	flagAck       = 0x1
	maxFrameBytes = 1 << 14
)

// frame encodes a short frame of the connection as a whole.
func frame(kind byte, payload string) []byte {
	return append([]byte{0, 0, byte(len(payload)), kind, 0, 0, 0, 0, 0}, payload...)
}

// Probe connects and pings once.
func (h H2Ping) Probe(ctx context.Context, _ int) Result {
	if err := h.ping(ctx); err != nil {
		return failed("HTTP2 ping failed: %v", err)
	}
	return passed("HTTP2 ping was successful")
}

func (h H2Ping) ping(ctx context.Context) error {
	config := h.TLS.Clone()
	if config != nil {
		config.NextProtos = []string{"h2"}
	}
	conn, err := dial(ctx, "tcp", h.Address, config)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Write(slices.Concat([]byte(clientPreface), frame(frameSettings, ""), frame(framePing, "all well"))); err != nil {
		return err
	}
	for {
		var header [9]byte
		if _, err := io.ReadFull(conn, header[:]); err != nil {
			return err
		}
		length, kind, flags := int64(header[0])<<16|int64(header[1])<<8|int64(header[2]), header[3], header[4]
		switch {
		case length > maxFrameBytes:
			return errors.New("the answer is not HTTP/2")
		case kind == frameGoAway:
			return errors.New("the server is going away")
		case kind == framePing && flags&flagAck != 0:
			return nil
		}
		if _, err := io.CopyN(io.Discard, conn, length); err != nil {
			return err
		}
	}
}
