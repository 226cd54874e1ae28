package route

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"github.com/muster/muster/internal/transport"
)

type connKey struct{}

// WithConn is the ConnContext of a server whose handlers ask for the Peer.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// Peer is who the certificate behind a request says has sent it. Of a forwarded
// request, that is the last agent on its way.
func Peer(r *http.Request) transport.Peer {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	if https, ok := conn.(*tls.Conn); ok {
		if chains := https.ConnectionState().VerifiedChains; len(chains) > 0 {
			return transport.Identify(chains[0][0], "")
		}
	}
	return transport.PeerOf(conn)
}
