package consulapi

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/configentry"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/trust"
)

func (a *API) configEntryRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/config/{kind}", Allow: filtered, Do: route.Read(listEntries)},
		{Get: "/v1/config/{kind}/{name...}", Allow: onEntry(consulacl.Read), Do: route.Read(readEntry)},
		{Put: "/v1/config", At: route.AuthoritativeRegion, Allow: filtered, Do: route.Do(a.putEntry)},
		{Delete: "/v1/config/{kind}/{name...}", At: route.AuthoritativeRegion, Allow: onEntry(consulacl.Write), Do: a.deleteEntry},
		{Delete: "/v1/config/{kind}", At: route.Local, Allow: route.Public, Do: func(*route.Request) (any, error) {
			return nil, model.NotFoundf("Must provide both a kind and name to delete")
		}},
		{Get: replicate.ConfigEntries.Path(), Allow: route.If(mayCopyEntries), Do: copyOf(replicate.ConfigEntries)},
	}
}

func entryKey(r *route.Request) model.ConfigKey {
	return model.ConfigKey{Kind: r.PathValue("kind"), Name: r.PathValue("name")}
}

func onEntry(level consulacl.Level) route.Gate {
	return route.If(func(r *route.Request, g *consulacl.Grant) error {
		return cmp.Or(configentry.CheckKind(entryKey(r).Kind), configentry.Require(g, level, entryKey(r)))
	})
}

// mayCopyEntries lets in one who may read them all, or could give themselves a token that may.
func mayCopyEntries(_ *route.Request, g *consulacl.Grant) error {
	if g.May(consulacl.Read, consulacl.Mesh, "") && g.MayAll(consulacl.Read, consulacl.Service) && g.MayAll(consulacl.Read, consulacl.Intention) {
		return nil
	}
	return g.Require(consulacl.Write, consulacl.ACL, "")
}

func listEntries(r *route.Request, s *store.Snapshot) (entries []api.ConfigEntry, _ error) {
	kind := entryKey(r).Kind
	if err := configentry.CheckKind(kind); err != nil {
		return nil, err
	}
	rows := slices.Collect(store.ConfigEntriesOf(s, kind))
	for _, row := range readable(r, rows, func(row *model.ConfigEntry) bool {
		return configentry.Require(grant(r), consulacl.Read, row.Key()) == nil
	}) {
		entry, err := configentry.FromRow(row)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return filter(r, entries)
}

func readEntry(r *route.Request, s *store.Snapshot) (api.ConfigEntry, error) {
	key := entryKey(r)
	if row := store.ConfigEntries.Get(s, key); row != nil {
		return configentry.FromRow(row)
	}
	return nil, model.NotFoundf("Config entry not found for %q / %q", key.Kind, key.Name)
}

func (a *API) putEntry(r *route.Request) (bool, error) {
	text, errBody := r.Bytes()
	cas, errCAS := r.CAS()
	if err := cmp.Or(errBody, errCAS); err != nil {
		return false, err
	}
	entry, err := configentry.Parse("the request", text)
	if err != nil {
		return false, err
	}
	key := configentry.KeyOf(entry)
	if err := configentry.Require(grant(r), consulacl.Write, key); err != nil {
		return false, err
	}
	return a.changeEntry(r, key, cas, func(configentry.Set) (api.ConfigEntry, error) { return entry, nil })
}

func (a *API) deleteEntry(r *route.Request) (any, error) {
	cas, err := r.CAS()
	if err != nil {
		return nil, err
	}
	deleted, err := a.changeEntry(r, entryKey(r), cas, func(configentry.Set) (api.ConfigEntry, error) { return nil, nil })
	if cas == nil {
		return struct{}{}, err
	}
	return deleted, err
}

// changeEntry replaces an entry with what change returns, which is nil for none, and reports whether cas allowed it.
// Entries are judged against each other, so the leader makes one change at a time.
func (a *API) changeEntry(r *route.Request, key model.ConfigKey, cas *uint64, change func(configentry.Set) (api.ConfigEntry, error)) (bool, error) {
	a.changingEntries.Lock()
	defer a.changingEntries.Unlock()
	set := trust.Entries(r.State())
	var seen uint64
	if old := set.Get(key); old != nil {
		seen = old.ModifyIndex
	}
	entry, err := change(set)
	if err != nil {
		return false, err
	}
	// The index guards against a write whose sender gave up, and which is still on its way.
	var command store.Command = &store.DeleteConfigEntries{Keys: []model.ConfigKey{key}, CAS: &seen}
	if set = set.With(key, nil); entry != nil {
		row, err := configentry.Row(entry)
		if err != nil {
			return false, err
		}
		set, command = set.With(key, &row), &store.PutConfigEntries{Entries: []model.ConfigEntry{row}, CAS: &seen}
	}
	if err := set.Check(key); err != nil || cas != nil && *cas != seen {
		return false, err
	}
	if _, err = r.Write(command); errors.Is(err, store.ErrStale) {
		err = model.Unavailablef("the entry was changed at the same time; try again")
	}
	return err == nil, err
}
