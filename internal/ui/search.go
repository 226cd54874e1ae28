package ui

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A source yields what the user may see and the filters match.
type source func(*visit, *filters) iter.Seq[hit]

// sources are those of the palette, in the order of their hits.
func sources() []source {
	return []source{
		findPages,
		findJobs,
		findAllocs,
		findServices, findNodes, findPools, findCatalogNodes,
		findVariables, findKeys, findNamespaces, findPolicies,
	}
}

// A hit is a line of the palette.
type hit struct{ Icon, Label, Detail, URL string }

const hitsShown = 6 // of each source

func searchPages() []page {
	return []page{{Path: "/ui/search", Allow: anybody, Show: show("hits", search)}}
}

// search puts short names first, since those are the closest to what was typed.
func search(v *visit) (hits []hit, _ error) {
	v.Head.Title = "Search"
	f := v.filters("")
	if !f.Narrowed() {
		return slices.Collect(findPages(v, f)), nil
	}
	for _, find := range sources() {
		found := slices.SortedStableFunc(find(v, f), func(a, b hit) int { return cmp.Compare(len(a.Label), len(b.Label)) })
		hits = append(hits, found[:min(len(found), hitsShown)]...)
	}
	return hits, nil
}

func findPages(v *visit, f *filters) iter.Seq[hit] {
	return func(yield func(hit) bool) {
		for _, e := range v.entries() {
			if f.match(e.Label) && !yield(hit{e.Icon, e.Label, "g " + e.Key, e.Path}) {
				return
			}
		}
	}
}

func findJobs(v *visit, f *filters) iter.Seq[hit] {
	return func(yield func(hit) bool) {
		listed := v.Grant.Permitted(acl.ListJobs)
		for job := range store.Jobs.All(v.State) {
			if listed(job.Namespace) && f.match(job.ID, job.Name) && !yield(hit{"boxes", job.ID, "job in " + job.Namespace, jobURL(job.Key())}) {
				return
			}
		}
	}
}

func findAllocs(v *visit, f *filters) iter.Seq[hit] {
	return func(yield func(hit) bool) {
		const shortest = 3
		prefix, readable := strings.TrimSpace(f.Text), v.Grant.Permitted(acl.ReadJob)
		if len(prefix) < shortest {
			return
		}
		for a := range withPrefix(v.State, store.Allocs, prefix) {
			if readable(a.Job.Namespace) && !yield(hit{"box", a.ID.Short(), "allocation " + a.Name(), allocURL(a.ID)}) {
				return
			}
		}
	}
}

// hitsAmong yields those that find accepts, if the user may look at all.
func hitsAmong[Row any](allowed bool, rows iter.Seq[Row], find func(Row) (hit, bool)) iter.Seq[hit] {
	return func(yield func(hit) bool) {
		if !allowed {
			return
		}
		for row := range rows {
			if found, ok := find(row); ok && !yield(found) {
				return
			}
		}
	}
}

// withPrefix yields the rows whose IDs start so.
func withPrefix[R table.Row](s *store.Snapshot, t *table.Table[model.ID, R], prefix string) iter.Seq[R] {
	from, _ := model.IDPrefix(prefix) // no ID starts with a bad one
	return t.Range(s, table.Span[model.ID]{From: from, Within: func(id model.ID) bool { return id.HasPrefix(prefix) }})
}

// byPrefix returns the one row that an ID, or the start of one, names.
func byPrefix[R table.Row](s *store.Snapshot, t *table.Table[model.ID, R], noun, prefix string) (found R, err error) {
	err = model.NotFoundf("No %s has the ID %s. It may have been collected as garbage.", noun, prefix)
	for row := range withPrefix(s, t, prefix) {
		if err == nil {
			return found, model.Invalidf("More than one %s has an ID that starts with %s.", noun, prefix)
		}
		found, err = row, nil
	}
	return found, err
}
