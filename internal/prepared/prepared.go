// Package prepared finds the prepared query that a name stands for, and the instances that it chooses.
package prepared

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// maxName is as long as a name in DNS.
const maxName = 255

// ErrNotFound is for a name that no query stands for.
var ErrNotFound = model.NotFoundf("Query not found")

// Resolve returns the query with that ID or name, or else the template whose name is its
// longest prefix, filled in. A blocking query comes to depend on any that would fit better.
func Resolve(s *store.Snapshot, name string) (*model.PreparedQuery, error) {
	if len(name) > maxName {
		return nil, ErrNotFound
	}
	if id, err := model.ParseID(name); err == nil {
		switch q := store.Queries.Get(s, id); {
		case q == nil:
		case q.IsTemplate():
			return nil, model.Invalidf("prepared query templates can only be resolved up by name, not by ID")
		default:
			return q, nil
		}
	}
	for end := len(name); end >= 0; end-- {
		switch q := store.QueriesByHandle.First(s, model.Fold(name[:end])); {
		case q == nil:
		case q.IsTemplate():
			return render(q, name, end)
		case end == len(name):
			return q, nil
		}
	}
	return nil, ErrNotFound
}

// Choose keeps, in place, the instances that are healthy and as the query wants them.
func Choose(q *model.ServiceQuery, instances []catalog.Instance) []catalog.Instance {
	return slices.DeleteFunc(instances, func(i catalog.Instance) bool {
		status := Status(q, i)
		wrongTag := func(tag string) bool {
			tag, unwanted := strings.CutPrefix(tag, "!")
			return i.Service.HasTags(tag) == unwanted
		}
		return status == model.Critical || q.OnlyPassing && status != model.Passing ||
			slices.ContainsFunc(q.Tags, wrongTag) || !hasAll(i.Node.Meta, q.NodeMeta) || !hasAll(i.Service.Meta, q.ServiceMeta)
	})
}

// Status is an instance's health by the checks that the query heeds.
func Status(q *model.ServiceQuery, i catalog.Instance) model.CheckStatus {
	status := model.Passing
	for _, check := range i.Checks {
		if !slices.Contains(q.IgnoreCheckIDs, check.ID) {
			status = status.Worse(check.Status)
		}
	}
	return status
}

func hasAll(meta model.Labels, wanted map[string]string) bool {
	for key, want := range wanted {
		if value, ok := meta.Lookup(key); !ok || value != want {
			return false
		}
	}
	return true
}

// Fallbacks returns the datacenters to try in turn, out of the others that are known, which come nearest first.
func Fallbacks(f *model.QueryFailover, others []string) []string {
	order, named := slices.Clone(others[:min(f.NearestN, len(others))]), slices.Clone(f.Datacenters)
	for _, target := range f.Targets {
		named = append(named, target.Datacenter)
	}
	for _, dc := range named {
		if dc = strings.ToLower(dc); slices.Contains(others, dc) && !slices.Contains(order, dc) {
			order = append(order, dc)
		}
	}
	return order
}
