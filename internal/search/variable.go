package search

import (
	"iter"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

func variablePaths(q Query) iter.Seq[string] {
	return pick(q.variables(q.Text), func(v *model.Variable) (string, bool) { return v.Path, true })
}

func allVariables(q Query) iter.Seq[*model.Variable] { return q.variables("") }

// variables yields those that the query sees and whose paths have the prefix.
func (q Query) variables(prefix string) iter.Seq[*model.Variable] {
	span := store.UnderPath(q.Namespace, prefix)
	if q.Namespace == everyNamespace {
		span = table.Span[model.VariableKey]{}
	}
	return among(q, store.Variables.Range(q.State, span), func(q Query, v *model.Variable) bool {
		return strings.HasPrefix(v.Path, prefix) && q.Grant.Variable(v.Namespace, v.Path, acl.VarList)
	})
}

func variableNames(v *model.Variable) []name {
	return []name{named("vars", v.Path, v.Namespace, v.Path)}
}
