package transport

import (
	"context"
	"net"
)

// Bind returns a connection that also closes when the context ends.
func Bind(ctx context.Context, conn net.Conn) net.Conn {
	return &bound{conn, context.AfterFunc(ctx, func() { _ = conn.Close() })}
}

type bound struct {
	net.Conn
	release func() bool
}

func (b *bound) Close() error {
	b.release()
	return b.Conn.Close()
}
