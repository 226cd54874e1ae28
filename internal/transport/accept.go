package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

// Under TLS the server answers the protocol's byte with one of these. A refusal's reason follows it.
const (
	admitted byte = iota
	refused
)

// accept learns who has called and for which protocol. Even with an error it returns
// the connection, to be closed.
func (c *Credentials) accept(raw net.Conn) (net.Conn, Protocol, error) {
	if c == nil {
		protocol, err := readProtocol(raw)
		return raw, protocol, err
	}
	g := c.current.Load()
	conn := &secureConn{tls.Server(g.watch(raw), g.serverConfig(tls.VerifyClientCertIfGiven)), Peer{Role: Stranger}}
	protocol, err := readProtocol(conn)
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		err = errors.New("the caller does not speak TLS")
	}
	if err != nil {
		return conn, 0, err
	}
	if chains := conn.ConnectionState().VerifiedChains; len(chains) > 0 {
		conn.peer = g.Identify(chains[0][0], c.region)
	}
	if protocol == Enroll && !g.Enrolls {
		err = errors.New("this server issues no certificates")
	} else if !conn.peer.mayUse(protocol, c.region) {
		err = fmt.Errorf("the certificate of %v gives no right to %v in region %q", conn.peer, protocol, c.region)
	}
	if err != nil {
		_, _ = conn.Write(append([]byte{refused}, err.Error()...))
		return conn, 0, err
	}
	_, err = conn.Write([]byte{admitted})
	return conn, protocol, err
}

func readProtocol(conn net.Conn) (Protocol, error) {
	var first [1]byte
	_, err := io.ReadFull(conn, first[:])
	return Protocol(first[0]), err
}
