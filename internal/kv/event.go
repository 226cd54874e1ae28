package kv

import (
	"regexp"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// maxEventSize bounds an event's name, payload and filters together, as Consul's gossip does.
const maxEventSize = 512

// CheckEvent refuses an event that is too large, or whose filters cannot be applied.
func CheckEvent(event *model.UserEvent) error {
	size := len(event.Name) + len(event.Payload) + len(event.NodeFilter) + len(event.ServiceFilter) + len(event.TagFilter)
	switch {
	case event.Name == "":
		return model.Invalidf("Missing name")
	case size > maxEventSize:
		return model.Invalidf("user event exceeds configured limit of %d bytes before encoding", maxEventSize)
	case event.TagFilter != "" && event.ServiceFilter == "":
		return model.Invalidf("Cannot provide tag filter without service filter")
	}
	for _, filter := range [][2]string{{"node", event.NodeFilter}, {"service", event.ServiceFilter}, {"tag", event.TagFilter}} {
		if _, err := regexp.Compile(filter[1]); err != nil {
			return model.Invalidf("Invalid %s filter: %w", filter[0], err)
		}
	}
	return nil
}

// Events returns the events that have reached a node since a time and that keep accepts, oldest first.
func Events(s *store.Snapshot, node string, since model.Instant, keep func(*model.UserEvent) bool) (events []*model.UserEvent) {
	state, changed := s.Unwatched(), uint64(0)
	for event := range store.UserEvents.All(state) {
		if event.Time >= since && keep(event) && reaches(state, event, node) {
			events, changed = append(events, event), event.CreateIndex
		}
	}
	table.DependOnSpan(store.UserEvents, s, func(uint64) bool { return true }, changed)
	return events
}

func reaches(s *store.Snapshot, event *model.UserEvent, node string) bool {
	if !matcher(event.NodeFilter)(node) {
		return false
	}
	if event.ServiceFilter == "" {
		return true
	}
	isService, isTag := matcher(event.ServiceFilter), matcher(event.TagFilter)
	for service := range store.ServicesOn(s, node) {
		// An instance that came later was not among those meant.
		if service.CreateIndex < event.CreateIndex && isService(service.Name) && (event.TagFilter == "" || slices.ContainsFunc(service.Tags, isTag)) {
			return true
		}
	}
	return false
}

func matcher(filter string) func(string) bool {
	if filter == "" {
		return func(string) bool { return true }
	}
	return regexp.MustCompile(filter).MatchString // CheckEvent has compiled it
}
