package model

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

//go:generate go tool msgp -io=false -tests=false

// Annotations count what an evaluation set out to do to each group.
type Annotations []GroupUpdates

// GroupUpdates are the counts for one group.
type GroupUpdates struct {
	Group             string `json:"-"`
	Ignore            uint32 `msg:",omitempty"`
	Place             uint32 `msg:",omitempty"`
	Migrate           uint32 `msg:",omitempty"`
	Stop              uint32 `msg:",omitempty"`
	InPlaceUpdate     uint32 `msg:",omitempty"`
	DestructiveUpdate uint32 `msg:",omitempty"`
	Canary            uint32 `msg:",omitempty"`
	Preemptions       uint32 `msg:",omitempty"`
	Disconnect        uint32 `msg:",omitempty"`
	Reconnect         uint32 `msg:",omitempty"`
	RescheduleNow     uint32 `msg:",omitempty"`
	RescheduleLater   uint32 `msg:",omitempty"`
}

// ByGroup is the form that the API shows. Every evaluation keeps the other, which is smaller.
func (a Annotations) ByGroup() map[string]GroupUpdates {
	groups := make(map[string]GroupUpdates, len(a))
	for _, updates := range a {
		groups[updates.Group] = updates
	}
	return groups
}

// MarshalJSONTo writes Nomad's PlanAnnotations, where evictions show only in the counts.
func (a Annotations) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, struct {
		DesiredTGUpdates map[string]GroupUpdates
		PreemptedAllocs  []ID
	}{DesiredTGUpdates: a.ByGroup()})
}
