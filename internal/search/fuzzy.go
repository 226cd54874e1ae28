package search

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// Limits bound a fuzzy search.
type Limits struct {
	Rows    int // to look at in each context
	Results int // to give for each
	MinText int // in characters
}

// A name is a text that a row can be found by, under the row's context or one for its parts.
type name struct {
	context Context
	api.FuzzyMatch
}

func named(context Context, text string, scope ...string) name {
	return name{context, api.FuzzyMatch{ID: text, Scope: scope}}
}

// Fuzzy finds the names that hold the text in any letter case. What has no name is found by its ID's prefix.
func (q Query) Fuzzy(limits Limits) (Result[api.FuzzyMatch], error) {
	result := newResult[api.FuzzyMatch]()
	if length := utf8.RuneCountInString(q.Text); length < limits.MinText {
		return result, model.Invalidf("fuzzy search query must be at least %d characters, got %d", limits.MinText, length)
	}
	sources, err := q.sources()
	for _, s := range sources {
		if s.names != nil {
			q.matchNames(s, limits, result)
			continue
		}
		var ids []string
		result.Matches[s.context], result.Truncations[s.context] = []api.FuzzyMatch{}, false
		if found := s.ids(q); found != nil {
			ids, result.Truncations[s.context] = first(found, min(prefixLimit, limits.Results))
		}
		for _, id := range ids {
			result.Matches[s.context] = append(result.Matches[s.context], api.FuzzyMatch{ID: id})
		}
	}
	return result, err
}

// matchNames gives first the names that have the text earliest, and among those the shortest.
func (q Query) matchNames(s source, limits Limits, result Result[api.FuzzyMatch]) {
	type hit struct {
		name
		at int
	}
	var hits []hit
	text, rows, truncated := strings.ToLower(q.Text), 0, false
	for names := range s.names(q) {
		if rows++; rows > limits.Rows {
			truncated = true
			break
		}
		for _, n := range names {
			if at := strings.Index(strings.ToLower(n.ID), text); at >= 0 {
				hits = append(hits, hit{n, at})
			}
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(len(a.ID), len(b.ID)), strings.Compare(a.ID, b.ID))
	})
	for _, h := range hits {
		if len(result.Matches[h.context]) < limits.Results {
			result.Matches[h.context] = append(result.Matches[h.context], h.FuzzyMatch)
		} else {
			truncated = true
		}
	}
	result.Truncations[s.context] = truncated
}

func namesOf[R any](rows func(Query) iter.Seq[R], names func(R) []name) func(Query) iter.Seq[[]name] {
	return func(q Query) iter.Seq[[]name] {
		return func(yield func([]name) bool) {
			for row := range rows(q) {
				if !yield(names(row)) {
					return
				}
			}
		}
	}
}

// among yields the rows that the query may see, so that others count against no limit.
func among[R any](q Query, rows iter.Seq[R], seen func(Query, R) bool) iter.Seq[R] {
	return func(yield func(R) bool) {
		for row := range rows {
			if seen(q, row) && !yield(row) {
				return
			}
		}
	}
}

func whole[K comparable, R table.Row](t *table.Table[K, R], seen func(Query, R) bool) func(Query) iter.Seq[R] {
	return func(q Query) iter.Seq[R] { return among(q, t.All(q.State), seen) }
}

func jobs(q Query) iter.Seq[*model.Job] {
	return among(q, store.Jobs.Range(q.State, q.jobSpan("")), func(q Query, job *model.Job) bool { return q.sees(job.Namespace) })
}

func allocs(q Query) iter.Seq[*model.Alloc] {
	return among(q, store.AllocsByJob.Range(q.State, q.jobSpan("")), func(q Query, a *model.Alloc) bool { return q.sees(a.Job.Namespace) })
}

func jobNames(job *model.Job) []name {
	names := []name{named("jobs", job.Name, job.Namespace, job.ID)}
	services := func(services []*api.Service, scope []string) {
		for _, service := range services {
			names = append(names, named("services", service.Name, scope...))
		}
	}
	for _, group := range job.TaskGroups {
		inGroup := []string{job.Namespace, job.ID, group.Name}
		names = append(names, named("groups", group.Name, job.Namespace, job.ID))
		services(group.Services, inGroup)
		for _, task := range group.Tasks {
			inTask := []string{job.Namespace, job.ID, group.Name, task.Name}
			names = append(names, named("tasks", task.Name, inGroup...))
			services(task.Services, inTask)
			if setting, ok := driverSettings[task.Driver]; ok {
				if text, ok := task.Config[setting.key].(string); ok {
					names = append(names, named(setting.context, text, inTask...))
				}
			}
		}
	}
	return names
}

// driverSettings says which setting of each driver names what it runs.
var driverSettings = map[string]struct {
	key     string
	context Context
}{
	"docker": {"image", "images"}, "exec": {"command", "commands"}, "raw_exec": {"command", "commands"}, "java": {"class", "classes"},
}

func allocNames(a *model.Alloc) []name {
	return []name{named("allocs", a.Name(), a.Job.Namespace, a.ID.String())}
}

func nodeNames(n *model.Node) []name { return []name{named("nodes", n.Name, n.ID.String())} }

func poolNames(p *model.NodePool) []name { return []name{named("node_pools", p.Name, p.Name)} }

func namespaceNames(n *model.Namespace) []name { return []name{named("namespaces", n.Name)} }
