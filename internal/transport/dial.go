package transport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
)

// ErrUntrusted marks a server whose certificate will not do.
var ErrUntrusted = errors.New("the server is not trusted")

// A Dialer connects to the RPC address of a server, as Credentials.Dial does.
type Dialer func(ctx context.Context, address string, protocol Protocol) (net.Conn, error)

// Dial connects to the RPC address of a server in the agent's own region.
func (c *Credentials) Dial(ctx context.Context, address string, protocol Protocol) (net.Conn, error) {
	return c.DialRegion(ctx, "", address, protocol)
}

// DialRegion connects to the RPC address of a server in a region; "" is the agent's own.
func (c *Credentials) DialRegion(ctx context.Context, region, address string, protocol Protocol) (net.Conn, error) {
	if c == nil {
		return dial(ctx, address, func(conn net.Conn) (net.Conn, error) {
			_, err := conn.Write([]byte{byte(protocol)})
			return conn, err
		})
	}
	g := c.current.Load()
	return dial(ctx, address, func(conn net.Conn) (net.Conn, error) {
		return g.greet(g.watch(conn), protocol, func(chain []*x509.Certificate) error {
			return g.checkServer(chain, cmp.Or(region, c.region))
		})
	})
}

// DialPinned opens the Enroll protocol for an agent that has no certificate yet, and
// knows of the cluster's CA only its SHA-256 sum.
func DialPinned(ctx context.Context, region, address string, pin [sha256.Size]byte) (net.Conn, error) {
	g := &generation{Trust: Trust{MinVersion: tls.VersionTLS13}, roots: x509.NewCertPool()}
	return dial(ctx, address, func(conn net.Conn) (net.Conn, error) {
		return g.greet(conn, Enroll, func(chain []*x509.Certificate) error {
			i := slices.IndexFunc(chain, func(cert *x509.Certificate) bool { return sha256.Sum256(cert.Raw) == pin })
			if i < 0 {
				return errors.New("its CA is not the one that the token names")
			}
			g.roots.AddCert(chain[i])
			return g.checkServer(chain, region)
		})
	})
}

func dial(ctx context.Context, address string, open func(net.Conn) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := open(raw)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// greet secures a connection, names the protocol and reads the server's verdict.
// Even with an error it returns the connection, to be closed.
func (g *generation) greet(raw net.Conn, protocol Protocol, check func([]*x509.Certificate) error) (net.Conn, error) {
	conn := &secureConn{Conn: tls.Client(raw, &tls.Config{
		MinVersion: g.MinVersion, CipherSuites: g.CipherSuites,
		// It is sent whatever CAs the server lists, so that a refusal names the real cause.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &g.Certificate, nil },
		InsecureSkipVerify:   true, // a server is known by its role, not its host, so VerifyConnection does it all
		VerifyConnection: func(state tls.ConnectionState) error {
			if err := check(state.PeerCertificates); err != nil {
				return fmt.Errorf("%w: %w", ErrUntrusted, err)
			}
			return nil
		},
	})}
	if err := conn.Handshake(); errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return conn, errors.New("the server hung up on TLS; is it running without?")
	} else if err != nil {
		return conn, err
	}
	_, unsent := conn.Write([]byte{byte(protocol)}) // if that fails, an alert may wait to say why
	var verdict [1]byte
	if _, err := io.ReadFull(conn, verdict[:]); err != nil || verdict[0] == admitted {
		return conn, cmp.Or(err, unsent)
	}
	reason, _ := io.ReadAll(io.LimitReader(conn, 1024))
	return conn, fmt.Errorf("the server refused: %s", reason)
}

func (g *generation) checkServer(chain []*x509.Certificate, region string) error {
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: g.roots, Intermediates: intermediates}); err != nil {
		return err
	}
	if peer := g.Identify(chain[0], region); peer.Role != Server || peer.Region != region {
		return fmt.Errorf("its certificate is that of %v, and lacks the name %s", peer, g.NameOf(Peer{Role: Server, Region: region}))
	}
	return nil
}
