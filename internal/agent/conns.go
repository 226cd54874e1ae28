package agent

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"

	metrics "github.com/hashicorp/go-metrics/compat"

	"github.com/muster/muster/internal/transport"
)

// limitConns turns away a client's connections beyond the limit, and those that are slow to shake hands.
func (a *Agent) limitConns(limit func() int) func(net.Conn, http.ConnState) {
	var open transport.Tally
	return func(conn net.Conn, state http.ConnState) {
		switch secure, isSecure := conn.(*tls.Conn); {
		case state == http.StateClosed, state == http.StateHijacked:
			open.Remove(conn)
		case state != http.StateNew:
		case !open.Add(conn, limit()):
			metrics.IncrCounter([]string{"agent", "http", "exceeded"}, 1)
			if !isSecure { // or a handshake would hold up the listener
				_, _ = io.WriteString(conn, "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\n\r\nthis address is over http_max_conns_per_client")
			}
			_ = conn.Close()
		case isSecure && a.config.Limits.HTTPSHandshakeTimeout > 0:
			go func() { // the server has no timeout for this alone; it shares the outcome
				ctx, cancel := context.WithTimeout(context.Background(), a.config.Limits.HTTPSHandshakeTimeout)
				defer cancel()
				_ = secure.HandshakeContext(ctx)
			}()
		}
	}
}

func (a *Agent) maxHTTPConns() int { return a.loaded.Load().Limits.HTTPMaxConnsPerClient }
