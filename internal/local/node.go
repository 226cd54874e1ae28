package local

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/model"
)

// A Description is what an agent's configuration says of its node.
type Description struct{ Meta, TaggedAddresses model.Labels }

// redescribe returns the write that gives the node its description, unless the catalog has that.
func (s *State) redescribe(m *mirror) []*write {
	if m.node == nil {
		return nil
	}
	tagged := model.TagAddress(m.node.Address)
	maps.Insert(tagged, s.node.TaggedAddresses.All())
	want := Description{s.node.Meta, model.NewLabels(tagged)}
	if slices.Equal(want.Meta, m.node.Meta) && slices.Equal(want.TaggedAddresses, m.node.TaggedAddresses) {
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
