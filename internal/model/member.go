package model

import (
	"net"
	"net/netip"
)

//go:generate go tool msgp -io=false -tests=false

// A MemberStatus says whether an agent is heard from. The numbers are Serf's, which the API shows.
type MemberStatus int

// The statuses.
const (
	MemberAlive  MemberStatus = 1
	MemberLeft   MemberStatus = 3
	MemberFailed MemberStatus = 4
)

// An Introduction is what an agent says of itself to the catalog.
type Introduction struct {
	ID      ID
	Name    string
	Address string
	Port    uint16 // where it gossips, or would
	// NodeID is its ID in the catalog. The operator may choose that one, so nothing else rests on it.
	NodeID  string
	Version string // the release of Consul that it follows
}

// A Member is a server, or a client agent that takes no work. The agents that do are Nodes.
type Member struct {
	Introduction `msg:",flatten"`
	Server       bool     `msg:",omitempty"`
	NonVoter     bool     `msg:",omitempty"`
	RPCPort      uint16   `msg:",omitempty"` // a server's
	SecretHash   [32]byte `json:"-"`         // proves that a link is this client's
	Status       MemberStatus
	Since        Instant // when it got that status
	Stamp
}

// AsMember describes a node as the member list and the catalog see it.
func (n *Node) AsMember() *Member {
	m := &Member{Introduction: Introduction{ID: n.ID, Name: n.Name, NodeID: n.ID.String(), Address: n.CatalogAddress()}, Status: MemberAlive}
	if n.Status != NodeReady {
		m.Status = MemberFailed
	}
	return m
}

// agentMeta are the keys that the servers, and not its configuration, give an agent's catalog node.
var agentMeta = [...]string{"consul-network-segment", "consul-version"}

// MetaWith adds to a node's own meta what the catalog says of every agent.
func (i *Introduction) MetaWith(own Labels) Labels {
	meta := own.Map()
	meta[agentMeta[0]] = ""
	if i.Version != "" {
		meta[agentMeta[1]] = i.Version
	}
	return NewLabels(meta)
}

// MetaWith is the node's meta once its agent has described it: that, and what the servers had added.
func (n *CatalogNode) MetaWith(own Labels) Labels {
	meta := own.Map()
	for _, key := range agentMeta {
		if value, ok := n.Meta.Lookup(key); ok {
			meta[key] = value
		}
	}
	return NewLabels(meta)
}

// CatalogAddress is where other machines find the node.
func (f *Fingerprint) CatalogAddress() string {
	if address, ok := f.Address(""); ok {
		return address.Address
	}
	host, _, _ := net.SplitHostPort(f.HTTPAddr)
	return host
}

// TagAddress returns the tagged addresses that an agent has unless it is given others.
func TagAddress(address string) map[string]string {
	tagged := map[string]string{"lan": address, "wan": address}
	if ip, err := netip.ParseAddr(address); ip.Is4() {
		tagged["lan_ipv4"], tagged["wan_ipv4"] = address, address
	} else if err == nil {
		tagged["lan_ipv6"], tagged["wan_ipv6"] = address, address
	}
	return tagged
}
