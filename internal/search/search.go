// Package search finds things by the start of their ID, or by a part of their name.
package search

import (
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A Context is a kind of thing to look for, under Nomad's name for it.
type Context string

// All stands for every context.
const All Context = "all"

// everyNamespace stands for all of them in a Query.
const everyNamespace = "*"

// prefixLimit is the most IDs that a search by prefix gives for each context.
const prefixLimit = 20

// A Query is a text to look for, and where.
type Query struct {
	State     *store.Snapshot
	Grant     *acl.Grant
	Context   Context
	Namespace string
	Text      string
}

// A Result holds the matches in each context, and whether there may be more.
type Result[M any] struct {
	Matches     map[Context][]M
	Truncations map[Context]bool
}

func newResult[M any]() Result[M] { return Result[M]{map[Context][]M{}, map[Context]bool{}} }

// A source is the rows of one context.
type source struct {
	context Context
	// open reports whether the caller could find anything here.
	open func(Query) bool
	// ids yields in order those that start with the text. It is nil if none can.
	ids func(Query) iter.Seq[string]
	// names yields each row's names. It is nil for rows that have none.
	names func(Query) iter.Seq[[]name]
}

var sources = []source{
	{"jobs", withAny(acl.ListJobs | acl.ReadJob), jobIDs, namesOf(jobs, jobNames)},
	{"allocs", withAny(acl.ReadJob), byID(store.Allocs, func(a *model.Alloc) (model.ID, string) { return a.ID, a.Job.Namespace }), namesOf(allocs, allocNames)},
	{"evals", withAny(acl.ReadJob), byID(store.Evals, func(e *model.Eval) (model.ID, string) { return e.ID, e.Namespace }), nil},
	{"deployment", withAny(acl.ReadJob), byID(store.Deployments, func(d *model.Deployment) (model.ID, string) { return d.ID, d.Namespace }), nil},
	{"nodes", readsNodes, byID(store.Nodes, func(n *model.Node) (model.ID, string) { return n.ID, "" }), namesOf(whole(store.Nodes, func(Query, *model.Node) bool { return true }), nodeNames)},
	{"node_pools", readsPools, byName(store.Pools, seesPool, func(p *model.NodePool) string { return p.Name }), namesOf(whole(store.Pools, seesPool), poolNames)},
	{"namespaces", inNamespace, byName(store.Namespaces, seesNamespace, func(n *model.Namespace) string { return n.Name }), namesOf(whole(store.Namespaces, seesNamespace), namespaceNames)},
	{"quotas", readsQuotas, byName(store.Quotas, func(Query, *model.Quota) bool { return true }, func(q *model.Quota) string { return q.Name }), nil},
	{"scaling_policy", withAny(acl.ReadJob), policyIDs, nil},
	{"vars", inNamespace, variablePaths, namesOf(allVariables, variableNames)},
	{"host_volumes", withAny(acl.HostVolumeRead), volumeIDs, namesOf(whole(store.HostVolumes, seesVolume), volumeNames)},
	// muster stores none of these, so there is nothing to find.
	{"plugins", inNamespace, nothing, nil}, {"volumes", inNamespace, nothing, nil},
}

func (q Query) sources() ([]source, error) {
	if q.Context == All {
		return slices.DeleteFunc(slices.Clone(sources), func(s source) bool { return !s.open(q) }), nil
	}
	var known []Context
	for _, s := range sources {
		if s.context == q.Context && !s.open(q) {
			return nil, model.Forbiddenf("Permission denied")
		} else if s.context == q.Context {
			return []source{s}, nil
		}
		known = append(known, s.context)
	}
	return nil, model.Invalidf("context must be one of %v or 'all' for all contexts; got %q", known, q.Context)
}

// Prefix finds the IDs that start with the text.
func (q Query) Prefix() (Result[string], error) {
	result := newResult[string]()
	sources, err := q.sources()
	for _, s := range sources {
		if ids := s.ids(q); ids != nil {
			result.Matches[s.context], result.Truncations[s.context] = first(ids, prefixLimit)
		}
	}
	return result, err
}

func first[T any](items iter.Seq[T], limit int) (taken []T, more bool) {
	for item := range items {
		if len(taken) == limit {
			return taken, true
		}
		taken = append(taken, item)
	}
	return taken, false
}

func (q Query) sees(namespace string) bool {
	return namespace == "" || (q.Namespace == everyNamespace || q.Namespace == namespace) && q.Grant.In(namespace, acl.ReadJob)
}

func withAny(capabilities acl.Capability) func(Query) bool {
	return func(q Query) bool {
		return q.Grant.In(q.Namespace, capabilities) || q.Namespace == everyNamespace && q.Grant.Anywhere(capabilities)
	}
}

func readsNodes(q Query) bool { return q.Grant.Has(acl.NodeScope, acl.Read) }
func readsPools(q Query) bool { return q.Grant.AnyPool(acl.PoolRead) }

// readsQuotas leaves them out of a search of all contexts while there are none, as Nomad's free edition does.
func readsQuotas(q Query) bool {
	return q.Grant.Has(acl.QuotaScope, acl.Read) && (q.Context != All || store.Quotas.Len(q.State) > 0)
}

func inNamespace(q Query) bool { return q.Namespace == everyNamespace || q.Grant.Sees(q.Namespace) }

func seesPool(q Query, p *model.NodePool) bool       { return q.Grant.Pool(p.Name, acl.PoolRead) }
func seesNamespace(q Query, n *model.Namespace) bool { return q.Grant.Sees(n.Name) }

// pick yields the texts of the rows that are kept.
func pick[R any](rows iter.Seq[R], text func(R) (_ string, keep bool)) iter.Seq[string] {
	return func(yield func(string) bool) {
		for row := range rows {
			if id, keep := text(row); keep && !yield(id) {
				return
			}
		}
	}
}

func nothing(Query) iter.Seq[string] { return slices.Values([]string(nil)) }

func byID[R table.Row](t *table.Table[model.ID, R], of func(R) (id model.ID, namespace string)) func(Query) iter.Seq[string] {
	return func(q Query) iter.Seq[string] {
		from, ok := model.IDPrefix(q.Text)
		if !ok {
			return nil
		}
		span := table.Span[model.ID]{From: from, Within: func(id model.ID) bool { return id.HasPrefix(q.Text) }}
		return pick(t.Range(q.State, span), func(row R) (string, bool) {
			if id, namespace := of(row); q.sees(namespace) {
				text := id.String() // the span passes over hyphens, which a job's name may be full of
				return text, strings.HasPrefix(text, strings.ToLower(q.Text)) || !strings.Contains(q.Text, "-")
			}
			return "", false
		})
	}
}

func byName[R table.Row](t *table.Table[string, R], seen func(Query, R) bool, name func(R) string) func(Query) iter.Seq[string] {
	return func(q Query) iter.Seq[string] {
		return pick(t.Range(q.State, store.Under(q.Text)), func(row R) (string, bool) { return name(row), seen(q, row) })
	}
}

func policyIDs(q Query) iter.Seq[string] {
	return pick(store.ScalingPolicies.Range(q.State, store.Under(q.Text)), func(p *model.ScalingPolicy) (string, bool) { return p.ID, q.sees(p.Job.Namespace) })
}

func jobIDs(q Query) iter.Seq[string] {
	return pick(store.Jobs.Range(q.State, q.jobSpan(q.Text)), func(job *model.Job) (string, bool) {
		return job.ID, strings.HasPrefix(job.ID, q.Text) && q.Grant.In(job.Namespace, acl.ListJobs, acl.ReadJob)
	})
}

// jobSpan holds at least the keys of the jobs that the query sees and whose IDs have the prefix.
func (q Query) jobSpan(prefix string) table.Span[model.JobKey] {
	if q.Namespace == everyNamespace {
		return table.Span[model.JobKey]{}
	}
	return table.Span[model.JobKey]{
		From:   model.JobKey{Namespace: q.Namespace, JobID: prefix},
		Within: func(k model.JobKey) bool { return k.Namespace == q.Namespace && strings.HasPrefix(k.JobID, prefix) },
	}
}
