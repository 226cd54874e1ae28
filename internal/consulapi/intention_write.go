package consulapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/configentry"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

// changeSource replaces, in a destination's service-intentions entry, the source of one name.
// Change is given nil if there is none, and returns nil for none.
func (a *API) changeSource(r *route.Request, source, destination string, change func(*api.SourceIntention) (*api.SourceIntention, error)) (bool, error) {
	if err := grant(r).Require(consulacl.Write, consulacl.Intention, destination); err != nil {
		return false, err
	}
	key := model.ConfigKey{Kind: api.ServiceIntentions, Name: destination}
	return a.changeEntry(r, key, nil, func(set configentry.Set) (api.ConfigEntry, error) {
		entry, err := configentry.Find[*api.ServiceIntentionsConfigEntry](set, key.Kind, key.Name)
		if err != nil {
			return nil, err
		}
		entry = cmp.Or(entry, &api.ServiceIntentionsConfigEntry{Kind: key.Kind, Name: key.Name})
		i := slices.IndexFunc(entry.Sources, func(s *api.SourceIntention) bool { return s.Name == source && s.Peer == "" })
		if i < 0 {
			i, entry.Sources = len(entry.Sources), append(entry.Sources, nil)
		}
		if entry.Sources[i], err = change(entry.Sources[i]); entry.Sources[i] == nil {
			entry.Sources = slices.Delete(entry.Sources, i, i+1)
		}
		if err != nil || len(entry.Sources) == 0 {
			return nil, err
		}
		return entry, nil
	})
}

// sourceOf is an intention as its entry holds it. One with an ID keeps that, and its times and its own Meta.
func sourceOf(i *api.Intention, id string, created *time.Time) (*api.SourceIntention, error) {
	if cmp.Or(i.DestinationNS, "default") != "default" || cmp.Or(i.DestinationPartition, "default") != "default" || i.SourcePeer != "" {
		return nil, model.Invalidf("an intention across namespaces, partitions or peers is not supported")
	}
	source := &api.SourceIntention{
		Name: i.SourceName, Type: i.SourceType, Action: i.Action, Permissions: i.Permissions, Description: i.Description,
		SamenessGroup: i.SourceSamenessGroup,
	}
	if i.SourceNS != "default" || i.SourcePartition != "" {
		source.Namespace, source.Partition = i.SourceNS, i.SourcePartition // for validation to judge
	}
	if id == "" && len(i.Meta) > 0 {
		return nil, model.Invalidf("Meta belongs to the whole service-intentions entry, and cannot be set here")
	}
	if id != "" {
		now := new(time.Now().UTC())
		source.LegacyID, source.LegacyMeta, source.LegacyCreateTime, source.LegacyUpdateTime = id, i.Meta, cmp.Or(created, now), now
	}
	return source, nil
}

type intentionID struct{ ID string }

func (a *API) createIntention(r *route.Request, body *api.Intention) (intentionID, error) {
	if body.ID != "" {
		return intentionID{}, model.Invalidf("ID must be empty when creating a new intention")
	}
	id := model.NewID().String()
	_, err := a.changeSource(r, body.SourceName, body.DestinationName, func(old *api.SourceIntention) (*api.SourceIntention, error) {
		if old != nil {
			return nil, model.Conflictf("duplicate intention found: %s => %s", body.SourceName, body.DestinationName)
		}
		return sourceOf(body, id, nil)
	})
	return intentionID{id}, err
}

func (a *API) putIntention(r *route.Request, body *api.Intention) (_ bool, err error) {
	if body.SourceName, body.DestinationName, err = ends(r); err != nil {
		return false, err
	}
	return a.changeSource(r, body.SourceName, body.DestinationName, func(old *api.SourceIntention) (*api.SourceIntention, error) {
		old = cmp.Or(old, new(api.SourceIntention))
		return sourceOf(body, old.LegacyID, old.LegacyCreateTime)
	})
}

func (a *API) updateIntention(r *route.Request, body *api.Intention) (intentionID, error) {
	found, err := readIntention(r, r.State())
	if err != nil {
		return intentionID{}, err
	}
	if body.DestinationName != found.DestinationName {
		return intentionID{}, model.Invalidf("Cannot modify the destination of an intention once it exists")
	}
	_, err = a.changeSource(r, found.SourceName, found.DestinationName, func(old *api.SourceIntention) (*api.SourceIntention, error) {
		if old == nil || old.LegacyID != found.ID {
			return nil, errNoIntention
		}
		return sourceOf(body, old.LegacyID, old.LegacyCreateTime)
	})
	return intentionID{found.ID}, err
}

func (a *API) deleteIntention(r *route.Request) (bool, error) {
	source, destination, err := ends(r)
	if r.PathValue("id") != "" {
		var found *api.Intention
		if found, err = readIntention(r, r.State()); err == nil {
			source, destination = found.SourceName, found.DestinationName
		}
	}
	if err != nil {
		return false, err
	}
	return a.changeSource(r, source, destination, func(*api.SourceIntention) (*api.SourceIntention, error) { return nil, nil })
}
