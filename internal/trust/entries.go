package trust

import (
	"context"
	"iter"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/configentry"
	"github.com/muster/muster/internal/intention"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// Entries is the config entries of a state.
func Entries(s *store.Snapshot) configentry.Set {
	return configentry.Set{
		Get: func(key model.ConfigKey) *model.ConfigEntry { return store.ConfigEntries.Get(s, key) },
		Of:  func(kind string) iter.Seq[*model.ConfigEntry] { return store.ConfigEntriesOf(s, kind) },
	}
}

// Intentions returns them all, in the order in which they are tried.
func Intentions(s *store.Snapshot) ([]*api.Intention, error) {
	return intentionsIn(store.ConfigEntriesOf(s, api.ServiceIntentions))
}

// IntentionsTo returns those about one destination. A query that calls it wakes for no other's.
func IntentionsTo(s *store.Snapshot, destination string) ([]*api.Intention, error) {
	return intentionsIn(func(yield func(*model.ConfigEntry) bool) {
		for _, name := range []string{destination, intention.Wildcard} {
			row := store.ConfigEntries.Get(s, model.ConfigKey{Kind: api.ServiceIntentions, Name: name})
			if row != nil && !yield(row) || name == intention.Wildcard {
				return
			}
		}
	})
}

func intentionsIn(rows iter.Seq[*model.ConfigEntry]) ([]*api.Intention, error) {
	intentions := []*api.Intention{}
	for row := range rows {
		entry, err := configentry.FromRow(row)
		if err != nil {
			return nil, err
		}
		intentions = append(intentions, intention.Of(entry.(*api.ServiceIntentionsConfigEntry))...)
	}
	intention.Sort(intentions)
	return intentions, nil
}

// AddEntries writes those of the configuration that do not exist. They are judged together, so their order does not matter.
func (k *Keeper) AddEntries(ctx context.Context, log store.Writer) error {
	if !k.primary {
		return nil
	}
	set := Entries(k.state.Snapshot())
	var absent []model.ConfigEntry
	for _, row := range *k.entries.Load() {
		if set.Get(row.Key()) == nil {
			set, absent = set.With(row.Key(), &row), append(absent, row)
		}
	}
	for _, row := range absent {
		if err := set.Check(row.Key()); err != nil { // another leader would fare no better
			k.logger.Error("none of config_entries.bootstrap is written", "kind", row.Kind, "name", row.Name, "error", err)
			return nil
		}
	}
	if absent == nil {
		return nil
	}
	_, err := log.Write(ctx, &store.PutConfigEntries{Entries: absent})
	return err
}
