package agent

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

// limitHandshake drops a connection that is slow to shake hands.
func (a *Agent) limitHandshake(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok && state == http.StateNew && a.config.Limits.HTTPSHandshakeTimeout > 0 {
		go func() { // the server has no timeout for this alone; it shares the outcome
			ctx, cancel := context.WithTimeout(context.Background(), a.config.Limits.HTTPSHandshakeTimeout)
			defer cancel()
			_ = secure.HandshakeContext(ctx)
		}()
	}
}

func (a *Agent) maxHTTPConns() int { return a.loaded.Load().Limits.HTTPMaxConnsPerClient }
