package route

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// An order walks an index. Rows that share a key have tokens that sort as they do.
type order[K comparable, R table.Row] struct {
	index *table.Index[K, R]
	span  func(*Request) table.Span[K]
	token func(R) string
	key   func(token string) (K, bool)
}

func (o order[K, R]) rows(r *Request, state *store.Snapshot) (Rows[R], error) {
	span, token, reverse := o.span(r), r.Query.Get("next_token"), r.Flag("reverse")
	walk, direction := o.index.Range, 1
	if reverse {
		direction = -1
		walk = func(r table.Reader, span table.Span[K]) iter.Seq[R] { return table.Reverse(o.index, r, span) }
	}
	if token == "" {
		return Rows[R]{walk(state, span), o.token}, nil
	}
	key, ok := o.key(token)
	switch within := span.Within; {
	case !ok:
		return Rows[R]{}, model.Invalidf("Invalid next_token: %q", token)
	case reverse:
		span.Within = func(k K) bool { return table.Compare(o.index, k, key) <= 0 && (within == nil || within(k)) }
	case table.Compare(o.index, key, span.From) > 0:
		span.From = key
	}
	rows := walk(state, span)
	return Rows[R]{Token: o.token, Seq: func(yield func(R) bool) {
		resumed := false
		for row := range rows {
			if !resumed {
				at := o.token(row)
				rowKey, _ := o.key(at)
				resumed = rowKey != key || direction*strings.Compare(at, token) >= 0
			}
			if resumed && !yield(row) {
				return
			}
		}
	}}, nil
}

// ByName lists a table whose key is a name.
func ByName[R table.Row](t *table.Table[string, R], name func(R) string) Source[R] {
	return order[string, R]{
		index: &t.Index, token: name,
		key: func(token string) (string, bool) { return token, true },
		span: func(r *Request) table.Span[string] {
			prefix := r.Query.Get("prefix")
			return table.Span[string]{From: prefix, Within: func(k string) bool { return strings.HasPrefix(k, prefix) }}
		},
	}.rows
}

// ByJob lists a table whose key is a job's. Across namespaces, the prefix is for Keep to apply.
func ByJob[R table.Row](t *table.Table[model.JobKey, R], key func(R) model.JobKey) Source[R] {
	return order[model.JobKey, R]{
		index: &t.Index, span: JobSpan,
		token: func(row R) string { return key(row).Namespace + "." + key(row).JobID },
		key: func(token string) (model.JobKey, bool) {
			namespace, id, ok := strings.Cut(token, ".")
			return model.JobKey{Namespace: namespace, JobID: id}, ok
		},
	}.rows
}

// JobSpan is the jobs that a request's namespace and prefix may select.
func JobSpan(r *Request) table.Span[model.JobKey] {
	from := model.JobKey{Namespace: r.Namespace(), JobID: r.Query.Get("prefix")}
	if from.Namespace == AllNamespaces {
		return table.Span[model.JobKey]{}
	}
	return table.Span[model.JobKey]{From: from, Within: func(k model.JobKey) bool {
		return k.Namespace == from.Namespace && strings.HasPrefix(k.JobID, from.JobID)
	}}
}

// ByPath lists variables. Across namespaces, the prefix is for Keep to apply.
func ByPath(t *table.Table[model.VariableKey, *model.Variable]) Source[*model.Variable] {
	return order[model.VariableKey, *model.Variable]{
		index: &t.Index,
		token: func(v *model.Variable) string { return v.Namespace + "." + v.Path },
		key: func(token string) (model.VariableKey, bool) {
			namespace, path, ok := strings.Cut(token, ".")
			return model.VariableKey{Namespace: namespace, Path: path}, ok
		},
		span: func(r *Request) table.Span[model.VariableKey] {
			if r.Namespace() == AllNamespaces {
				return table.Span[model.VariableKey]{}
			}
			return store.UnderPath(r.Namespace(), r.Query.Get("prefix"))
		},
	}.rows
}

// ByID lists a table whose key is an ID.
func ByID[R table.Row](t *table.Table[model.ID, R], id func(R) model.ID) Source[R] {
	return order[model.ID, R]{
		index: &t.Index,
		token: func(row R) string { return id(row).String() },
		key:   model.IDPrefix,
		span: func(r *Request) table.Span[model.ID] {
			prefix := r.Query.Get("prefix")
			if prefix == "" {
				return table.Span[model.ID]{}
			}
			from, _ := model.IDPrefix(prefix)
			return table.Span[model.ID]{From: from, Within: func(k model.ID) bool { return k.HasPrefix(prefix) }}
		},
	}.rows
}

// ByAge lists a table oldest first, or by ID if the request has a prefix.
func ByAge[R table.Row](t *table.Table[model.ID, R], age *table.Index[uint64, R], id func(R) model.ID) Source[R] {
	byID, byAge := ByID(t, id), order[uint64, R]{
		index: age,
		span:  func(*Request) table.Span[uint64] { return table.Span[uint64]{} },
		token: func(row R) string {
			created, _ := row.Indexes()
			return strconv.FormatUint(*created, 10) + "." + id(row).String()
		},
		key: func(token string) (uint64, bool) {
			digits, _, _ := strings.Cut(token, ".")
			created, err := strconv.ParseUint(digits, 10, 64)
			return created, err == nil
		},
	}
	return func(r *Request, state *store.Snapshot) (Rows[R], error) {
		if r.Query.Get("prefix") != "" {
			return byID(r, state)
		}
		return byAge.rows(r, state)
	}
}

// Among lists the few rows that belong to something, in order of the names that prefix and token apply to.
func Among[R any](find func(*Request, *store.Snapshot) ([]R, error), name func(R) string) Source[R] {
	return func(r *Request, state *store.Snapshot) (Rows[R], error) {
		found, err := find(r, state)
		prefix, token, direction := r.Query.Get("prefix"), r.Query.Get("next_token"), 1
		if r.Flag("reverse") {
			direction = -1
		}
		return Rows[R]{Token: name, Seq: func(yield func(R) bool) {
			type named struct {
				name string
				row  R
			}
			var rows []named
			for _, row := range found {
				if n := name(row); strings.HasPrefix(n, prefix) && (token == "" || direction*cmp.Compare(n, token) >= 0) {
					rows = append(rows, named{n, row})
				}
			}
			slices.SortFunc(rows, func(a, b named) int { return direction * cmp.Compare(a.name, b.name) })
			for _, n := range rows {
				if !yield(n.row) {
					return
				}
			}
		}}, err
	}
}
