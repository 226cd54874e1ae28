package state

import (
	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"
	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore Definition

// A Service is a service block as the node has resolved it. It is stored, so
// that a restarted agent says the same of it as the last one did.
type Service struct {
	Registration model.Registration // without its checks
	Checks       []Check
	Version      uint64 // the JobModifyIndex of the spec that it comes from
	Fault        string // why it cannot be registered

	// Of an external one: whether Consul has answered for it as it now is, and why it said no.
	Heard   bool   `msg:"-"`
	Refusal string `msg:"-"`
}

// A Check is a check's public state and the node's own notes on it.
type Check struct {
	State      model.CheckState
	Definition Definition
	Address    string // the host and port that it probes

	Began     model.Instant // when its probes did; 0 while there is nothing to probe
	WellSince model.Instant // by its on_update; 0 if it is not
	IllSince  model.Instant // by its check_restart

	// Unseen says that the state is an earlier agent's, which this one has yet to bear out.
	Unseen bool `msg:"-"`
}

// A Definition is a check block with every ${...} resolved.
type Definition struct{ api.ServiceCheck }

// MarshalMsg stores the block as its JSON, as a job's spec is.
func (d *Definition) MarshalMsg(b []byte) ([]byte, error) {
	text, err := json.Marshal(d, model.JSON, json.OmitZeroStructFields(true), json.Deterministic(true))
	return msgp.AppendBytes(b, text), err
}

// UnmarshalMsg reads what MarshalMsg wrote.
func (d *Definition) UnmarshalMsg(b []byte) ([]byte, error) {
	text, rest, err := msgp.ReadBytesZC(b)
	if err != nil {
		return rest, err
	}
	return rest, json.Unmarshal(text, d, model.JSON)
}

// Msgsize estimates the encoded size.
func (d *Definition) Msgsize() int { return 256 }
