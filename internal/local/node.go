package local

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A Description is what an agent's configuration says of its node.
type Description struct{ Meta, TaggedAddresses model.Labels }

// redescribe returns the write that gives the node its description, unless the catalog has that.
func (s *State) redescribe(m *mirror) []*write {
	// A token that cannot see the node whole cannot write it either, and the refusal is worth a line in the log.
	held := cmp.Or(m.node, new(model.CatalogNode))
	tagged := map[string]string{}
	if m.node != nil {
		tagged = model.TagAddress(held.Address)
	}
	maps.Insert(tagged, s.node.TaggedAddresses.All())
	want := Description{s.node.Meta, model.NewLabels(tagged)}
	if slices.Equal(held.MetaWith(want.Meta), held.Meta) && slices.Equal(want.TaggedAddresses, held.TaggedAddresses) {
		return nil
	}
	return []*write{{Update: Update{Description: &want}, tokens: []model.Secret{s.config.AgentToken()}}}
}

func (s *State) describe(node Description) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.node = node
	s.syncer.wake()
}

// Node is the description as last loaded.
func (s *State) Node() Description {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.node
}
