package replicate

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// Uses lists, by key, what in one region depends on each of some rows.
type Uses map[string][]string

// UsesPath is where a region serves the Uses of the rows that the parameters "name" give.
func (k *Kind) UsesPath() string { return k.Path() + "/uses" }

// UsesOf reads them in this region.
func (k *Kind) UsesOf(r table.Reader, keys []string) Uses {
	uses := Uses{}
	for _, key := range keys {
		uses[key] = k.uses(r, key)
	}
	return uses
}

// CheckUnused refuses, naming the regions, if any uses one of the rows or cannot be asked.
// The authoritative region needs no token of its own, so without one it asks with the caller's.
func (r *Replicator) CheckUnused(ctx context.Context, kind *Kind, keys []string, caller model.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	regions := r.Regions()
	answers, refusals := make([]Uses, len(regions)), make([]error, len(regions))
	var asking sync.WaitGroup
	for i, region := range regions {
		if region == r.Region {
			answers[i] = kind.UsesOf(r.State.Snapshot(), keys)
			continue
		}
		asking.Go(func() {
			var err error
			if answers[i], _, err = ask[Uses](ctx, r, call{region: region, path: kind.UsesPath(), query: url.Values{"name": keys}, token: caller}); err != nil {
				refusals[i] = model.Unavailablef("cannot ask region %q whether it uses the %s: %w", region, kind.noun, err)
			}
		})
	}
	asking.Wait()
	for _, key := range keys {
		regionsByUse := map[string][]string{}
		for i, region := range regions {
			for _, use := range answers[i][key] {
				regionsByUse[use] = append(regionsByUse[use], region)
			}
		}
		for _, use := range slices.Sorted(maps.Keys(regionsByUse)) {
			refusals = append(refusals, model.Conflictf("%s %q has %s in regions: %v", kind.noun, key, use, regionsByUse[use]))
		}
	}
	return errors.Join(refusals...)
}

// Adopt returns the command that takes in the rows which another region has offered.
func (k *Kind) Adopt(offered []jsontext.Value) (store.Command, error) {
	some := make([]row, len(offered))
	for i, text := range offered {
		some[i] = k.blank()
		if err := json.Unmarshal(text, some[i], model.JSON); err != nil {
			return nil, model.Invalidf("Failed to parse the request: %w", err)
		}
	}
	return k.adopt(some), nil
}
