package store

import (
	"iter"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// ConfigEntries holds Consul's config entries, intentions among them.
var ConfigEntries = define("consul-config-entries", (*model.ConfigEntry).Key, model.ConfigKey.Compare)

// An inline certificate has its private key, and an extension's arguments may hold anything.
var _ = secretRows(ConfigEntries)

var _ = []*kind{
	command[*PutConfigEntries]("config-entry.put", Operator),
	command[*DeleteConfigEntries]("config-entry.delete", Operator),
}

// ConfigEntriesOf yields the entries of one kind, by name.
func ConfigEntriesOf(r table.Reader, kind string) iter.Seq[*model.ConfigEntry] {
	return ConfigEntries.Range(r, table.Span[model.ConfigKey]{
		From: model.ConfigKey{Kind: kind}, Within: func(key model.ConfigKey) bool { return key.Kind == kind },
	})
}

// PutConfigEntries creates or replaces entries, and leaves alone those that would not change.
type PutConfigEntries struct {
	Entries []model.ConfigEntry
	CAS     *uint64 // if set, the ModifyIndex that each must have, which is 0 for none
}

func (c *PutConfigEntries) apply(tx *Tx) error {
	for _, entry := range c.Entries {
		old := ConfigEntries.Get(tx, entry.Key())
		if configMoved(old, c.CAS) {
			return ErrStale
		}
		if old == nil || old.Body != entry.Body {
			ConfigEntries.Put(tx, &entry)
		}
	}
	return nil
}

// DeleteConfigEntries removes those that exist.
type DeleteConfigEntries struct {
	Keys []model.ConfigKey
	CAS  *uint64 // as in PutConfigEntries
}

func (c *DeleteConfigEntries) apply(tx *Tx) error {
	for _, key := range c.Keys {
		if configMoved(ConfigEntries.Get(tx, key), c.CAS) {
			return ErrStale
		}
		ConfigEntries.Delete(tx, key)
	}
	return nil
}

func configMoved(entry *model.ConfigEntry, cas *uint64) bool {
	return cas != nil && (entry == nil && *cas != 0 || entry != nil && entry.ModifyIndex != *cas)
}
