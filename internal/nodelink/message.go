// Package nodelink is the protocol between a node and the leading server.
//
// A node holds one stream. It opens with Hello, which lists the allocations that
// the node holds; from then on the server sends only what changed. Requests to
// the node, such as for logs, travel on further connections that the node dials
// when it is asked to, so that they cannot delay a heartbeat and a node needs no
// open port. A server that does not lead sends the node on to the one that does.
package nodelink

import (
	"time"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:limit arrays:1000000
//msgp:tuple Held
//msgp:replace model.Secret with:string

// Protocol rises when a message gains something that an older peer must not be sent.
const Protocol = 1

// Up is a message from a node. An empty one is a heartbeat.
type Up struct {
	Hello *Hello `msg:",omitempty"`
	// Lookout opens a connection to another server, which answers with Leader once there is one of a later term than this.
	Lookout uint64 `msg:",omitempty"`
	// Answer opens a connection in reply to the Call of that ID. HTTP follows.
	Answer      model.ID            `msg:",omitzero"`
	Fingerprint *model.Fingerprint  `msg:",omitempty"` // it has changed
	Reports     []model.AllocReport `msg:",omitempty"`
}

// Hello opens a stream, and ends any older one of the same node.
type Hello struct {
	Protocol    int
	Region      string // empty for the server's own
	Secret      model.Secret
	Fingerprint model.Fingerprint
	Held        []Held
	IntroToken  model.Secret `msg:",omitempty"`
	// Member is set by an agent that takes no work. Its fingerprint has only its ID.
	Member *model.Introduction `msg:",omitempty"`
}

// Held names an allocation that the node has, and its AllocModifyIndex.
type Held struct {
	ID    model.ID
	Index uint64
}

// Down is a message from a server. An empty one answers a heartbeat.
type Down struct {
	Welcome *Welcome     `msg:",omitempty"`
	Refusal string       `msg:",omitempty"` // instead of Welcome; the stream ends
	Leader  string       `msg:",omitempty"` // instead of Welcome: the RPC address to go to
	Servers []string     `msg:",omitempty"` // the region's servers have changed
	Allocs  model.Allocs // new or changed
	Removed []model.ID   `msg:",omitempty"` // no longer known to the servers
	Stored  bool         `msg:",omitempty"` // the last Reports are in the log
	Call    model.ID     `msg:",omitzero"`  // dial again, and Answer with this
	// Ineligible says, in every message but a Call, that the node is given no new work.
	Ineligible bool `msg:",omitempty"`
}

// Welcome says that the node is registered and ready.
type Welcome struct {
	Protocol  int
	Term      uint64        // the leader's
	Heartbeat time.Duration // how often to send one
	Servers   []string      // the RPC addresses of the region's servers
	// Restored is the index at which the servers' state was last replaced by an older one.
	Restored uint64
	// Guarded says that the servers ask for tokens, so the node has to, whatever its own configuration.
	Guarded bool `msg:",omitempty"`
	// DiscoveryGuarded says the same of the Consul face.
	DiscoveryGuarded bool `msg:",omitempty"`
	// Stagger is the time over which nodes spread their return when they lose this link.
	Stagger time.Duration `msg:",omitempty"`
}
