package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
)

// Trust is an agent's certificate, and what it asks of the certificates of others.
type Trust struct {
	Certificate tls.Certificate
	CAs         []*x509.Certificate
	// AnyName drops the check of regions, and takes a certificate that names no role for a server's.
	AnyName bool
	// Datacenter, if set, has certificates read by Consul's names in place of Nomad's.
	// It turns a region's name into its datacenter's, and back.
	Datacenter func(string) string
	// Enrolls opens the Enroll protocol, to callers without a certificate too.
	Enrolls      bool
	MinVersion   uint16
	CipherSuites []uint16
}

// Identify reads whom a verified certificate stands for, to an agent that expects a region.
func (t *Trust) Identify(cert *x509.Certificate, region string) Peer {
	if t.Datacenter != nil {
		cert = t.fromConsul(cert)
	}
	peer := Identify(cert, region)
	if t.AnyName {
		if _, isCommand := namedRegion(cert, commandPrefix, region); peer.Role == Stranger && !isCommand {
			peer.Role = Server
		}
		peer.Region = region
	}
	return peer
}

// Credentials are how an agent proves itself to other agents and checks them.
// Every connection between agents is made through them. Nil ones speak plain TCP.
type Credentials struct {
	region  string
	logger  *slog.Logger
	current atomic.Pointer[generation]
}

// A generation is one Trust, ready for use.
type generation struct {
	Trust
	roots *x509.CertPool
	// trusted ends when one of the CAs is withdrawn, and takes the open connections with it.
	trusted  context.Context
	withdraw context.CancelFunc
}

// NewCredentials returns those of an agent in a region. They log whom they refuse.
func NewCredentials(region string, trust Trust, logger *slog.Logger) *Credentials {
	c := &Credentials{region: region, logger: logger}
	c.Replace(trust)
	return c
}

// Replace changes what new connections use. Open ones stay, unless a CA has been
// dropped: they may rest on it. It is for one goroutine at a time.
func (c *Credentials) Replace(trust Trust) {
	next := &generation{Trust: trust, roots: x509.NewCertPool()}
	for _, ca := range trust.CAs {
		next.roots.AddCert(ca)
	}
	dropped := func(ca *x509.Certificate) bool { return !slices.ContainsFunc(trust.CAs, ca.Equal) }
	old := c.current.Load()
	if old != nil && !slices.ContainsFunc(old.CAs, dropped) && old.AnyName == trust.AnyName {
		next.trusted, next.withdraw = old.trusted, old.withdraw
	} else if next.trusted, next.withdraw = context.WithCancel(context.Background()); old != nil {
		defer old.withdraw()
	}
	c.current.Store(next)
}

func (g *generation) serverConfig(clients tls.ClientAuthType) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{g.Certificate}, ClientCAs: g.roots, ClientAuth: clients,
		MinVersion: g.MinVersion, CipherSuites: g.CipherSuites, SessionTicketsDisabled: true,
	}
}

// watch ties a connection's life to the trust in the CAs.
func (g *generation) watch(conn net.Conn) net.Conn { return Bind(g.trusted, conn) }

// A secureConn is a connection between agents.
type secureConn struct {
	*tls.Conn
	peer Peer
}

// Close sends no closing alert, which could wait seconds for a peer that has stopped
// reading. Each protocol frames its own messages, so it notices one that is cut short.
func (c *secureConn) Close() error { return c.NetConn().Close() }

// HTTPS serves TLS on a listener, and if asked requires a certificate of each client.
func (c *Credentials) HTTPS(listener net.Listener, verifyClients bool) net.Listener {
	if verifyClients {
		return httpsListener{listener, c, tls.RequireAndVerifyClientCert}
	}
	return httpsListener{listener, c, tls.NoClientCert}
}

type httpsListener struct {
	net.Listener
	credentials *Credentials
	clients     tls.ClientAuthType
}

func (l httpsListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	g := l.credentials.current.Load()
	return tls.Server(g.watch(conn), g.serverConfig(l.clients)), nil
}
