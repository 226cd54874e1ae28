package transport

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

// A Role is what a certificate lets its holder be.
type Role int

// The roles.
const (
	// Unverified is the other end of a plain connection, which is taken at its word.
	Unverified Role = iota
	// Stranger has shown no certificate of an agent.
	Stranger
	Node
	Server
)

// A Peer is the other end of a connection.
type Peer struct {
	Role   Role
	Region string
	// NodeID is set if the certificate is one node's alone.
	NodeID string
}

// PeerOf returns who made a connection that a Mux has accepted.
func PeerOf(conn net.Conn) Peer {
	if accepted, ok := conn.(*secureConn); ok {
		return accepted.peer
	}
	return Peer{}
}

func (p Peer) String() string {
	switch p.Role {
	case Server:
		return fmt.Sprintf("a server of region %q", p.Region)
	case Node:
		return fmt.Sprintf("a node of region %q", p.Region)
	}
	return "no agent"
}

// MayBeNode reports whether the certificate leaves it to the secret ID to say that the peer is that node.
func (p Peer) MayBeNode(id string) bool { return p.NodeID == "" || p.NodeID == id }

// mayUse reports whether a server of the region lets the peer speak a protocol.
func (p Peer) mayUse(protocol Protocol, region string) bool {
	local := p.Region == region
	switch protocol {
	case Enroll:
		return true
	case Raft, Status:
		return p.Role == Server && local
	case NodeLink:
		return p.Role >= Node && local
	case HTTP:
		return p.Role == Server || p.Role == Node && local
	}
	return p.Role == Server
}

// The names in certificates are Nomad's, such as server.global.nomad.
const (
	serverPrefix, nodePrefix, commandPrefix = "server.", "client.", "cli."
	nameSuffix                              = ".nomad"
	nodeURIPrefix                           = "muster:node:"
)

// Names returns what a certificate must hold to stand for the peer.
func (p Peer) Names() (dns string, uris []*url.URL) {
	if p.NodeID != "" {
		uri, _ := url.Parse(nodeURIPrefix + p.NodeID) // an ID has nothing to escape
		uris = append(uris, uri)
	}
	if p.Role == Server {
		return serverPrefix + p.Region + nameSuffix, uris
	}
	return nodePrefix + p.Region + nameSuffix, uris
}

// Identify reads whom a certificate stands for. Of several names it prefers the
// stronger role, and then the region given.
func Identify(cert *x509.Certificate, region string) Peer {
	peer := Peer{Role: Stranger}
	if named, ok := namedRegion(cert, serverPrefix, region); ok {
		peer = Peer{Role: Server, Region: named}
	} else if named, ok := namedRegion(cert, nodePrefix, region); ok {
		peer = Peer{Role: Node, Region: named}
	}
	for _, uri := range cert.URIs {
		if id, ok := strings.CutPrefix(uri.String(), nodeURIPrefix); ok {
			peer.NodeID = id
		}
	}
	return peer
}

func namedRegion(cert *x509.Certificate, prefix, preferred string) (region string, found bool) {
	if name := prefix + preferred + nameSuffix; cert.VerifyHostname(name) == nil || cert.Subject.CommonName == name {
		return preferred, true
	}
	for _, name := range slices.Concat(cert.DNSNames, []string{cert.Subject.CommonName}) {
		if rest, ok := strings.CutPrefix(name, prefix); ok && strings.HasSuffix(rest, nameSuffix) {
			return strings.TrimSuffix(rest, nameSuffix), true
		}
	}
	return "", false
}
