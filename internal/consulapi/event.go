package consulapi

import (
	"encoding/binary"
	"strconv"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/kv"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

const listEventsPath = "/v1/event/list"

func eventRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/event/fire/{name...}", Allow: onPath(consulacl.Write, consulacl.Event, "name"), Do: route.Do(fireEvent)},
		{Get: listEventsPath, At: route.AnyServer, Allow: filtered, Do: route.Do(listEvents)},
	}
}

func fireEvent(r *route.Request) (_ *model.UserEvent, err error) {
	fire := &store.FireEvent{Event: model.UserEvent{
		Name: r.PathValue("name"), Version: 1,
		NodeFilter: r.Query.Get("node"), ServiceFilter: r.Query.Get("service"), TagFilter: r.Query.Get("tag"),
	}}
	if fire.Event.Payload, err = r.Raw(route.MaxBody); err != nil {
		return nil, err
	}
	if err := kv.CheckEvent(&fire.Event); err != nil {
		return nil, err
	}
	_, err = r.Write(fire)
	return &fire.Event, err
}

// eventIndex is what Consul's clients expect for a list's index: a digest of the last event's ID.
func eventIndex(events []*model.UserEvent) uint64 {
	if len(events) == 0 {
		return 1
	}
	id := events[len(events)-1].ID
	return binary.BigEndian.Uint64(id[:8]) ^ binary.BigEndian.Uint64(id[8:])
}

// listEvents gives what has reached the agent since it started, so that a restart runs no handler again.
func listEvents(r *route.Request) ([]*model.UserEvent, error) {
	name, since := r.Query.Get("name"), model.Now().Add(-askedUptime(r))
	read := func(r *route.Request, s *store.Snapshot) ([]*model.UserEvent, error) {
		return kv.Events(s, askedAgent(r), since, func(event *model.UserEvent) bool {
			return (name == "" || event.Name == name) && grant(r).May(consulacl.Read, consulacl.Event, event.Name)
		}), nil
	}
	if seen := r.Query.Get("index"); seen != "" {
		// The wait is in the log's terms: for anything after now, if the caller has seen all so far.
		state, after := r.State(), uint64(0)
		if events, _ := read(r, state); seen == strconv.FormatUint(eventIndex(events), 10) {
			after = max(state.Index, 1)
		}
		r.Query.Set("index", strconv.FormatUint(after, 10))
		defer r.Query.Set("index", seen)
	}
	events, err := route.Block(r, read)
	r.SetIndex(eventIndex(events))
	return append([]*model.UserEvent{}, events...), err
}
