package ui

import (
	"iter"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

func namespacePages() []page {
	return []page{
		{Path: "/ui/namespaces", Allow: onlyIf((*visit).seesNamespaces), Show: show("namespaces", listNamespaces)},
		alias(accessPath+"/namespaces", "/ui/namespaces"),
	}
}

func (v *visit) seesNamespaces() bool { return len(v.namespaces()) > 0 }

type namespaceRow struct {
	*model.Namespace
	Jobs   link // with no URL if the user may not list them
	Limits []limitRow
}

// A limitRow is one thing that a quota limits in this region.
type limitRow struct {
	Name, Detail string
	Bar          bar
}

func listNamespaces(v *visit) (listing[namespaceRow], error) {
	v.Head.Title = "Namespaces"
	f := v.filters("Filter by name or quota")
	found := slices.DeleteFunc(slices.Collect(store.Namespaces.All(v.State)), func(n *model.Namespace) bool {
		return !v.Grant.Sees(n.Name) || !f.match(n.Name, n.Description, n.Quota)
	})
	return list(v, f, found, func(n *model.Namespace) namespaceRow {
		row := namespaceRow{Namespace: n, Limits: limitsOf(store.AllowanceOf(v.State, n.Name))}
		if v.Grant.In(n.Name, acl.ListJobs) {
			row.Jobs = link{Label: number(table.Count(&store.Jobs.Index, v.State, store.InNamespace(n.Name))), URL: "/ui/jobs?namespace=" + escape(n.Name)}
		}
		return row
	}, empty{}), nil
}

func limitsOf(a *model.Allowance) (rows []limitRow) {
	if a == nil {
		return nil
	}
	add := func(name string, used, limit int64, words func(int64) string) {
		if limit != 0 { // below 0 it allows nothing
			rows = append(rows, limitRow{name, words(used) + " of " + words(max(limit, 0)), usage(used, max(limit, 0))})
		}
	}
	add("CPU", a.Used.CPU, a.Limit.CPU, megahertz)
	add("Cores", a.Used.Cores, a.Limit.Cores, humanize.Comma)
	add("Memory", a.Used.MemoryMB, a.Limit.MemoryMB, megabytes)
	add("Memory at most", a.Used.MemoryMaxMB, a.Limit.MemoryMaxMB, megabytes)
	add("Variables", a.Used.VariableBytes, a.Limit.VariableBytes, func(n int64) string { return humanize.IBytes(uint64(n)) })
	return rows
}

func findNamespaces(v *visit, f *filters) iter.Seq[hit] {
	return hitsAmong(true, slices.Values(v.namespaces()), func(name string) (hit, bool) {
		return hit{"users", name, "namespace", "/ui/namespaces?q=" + escape(name)}, f.match(name)
	})
}
