package ui

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func allocListPages() []page {
	return []page{{Path: "/ui/allocations", Allow: like(nomad("GET /v1/allocations?namespace=*")), Show: show("allocs", listAllocs)}}
}

func listAllocs(v *visit) (listing[allocRow], error) {
	v.Head.Title = "Allocations"
	f := v.filters(allocHint)
	readable, inNamespace := v.Grant.Permitted(acl.ReadJob), v.choose(f, "namespace", "All namespaces", v.namespaces()...)
	var allocs []*model.Alloc
	for a := range store.AllocsByAge.All(v.State) {
		if readable(a.Job.Namespace) && inNamespace(a.Job.Namespace) {
			allocs = append(allocs, a)
		}
	}
	return v.filteredAllocs(f, allocs), nil
}

const allocHint = "Filter by name, ID or node"

// allocTable lists allocations that the user may read, for the template "allocs". It reorders them.
func (v *visit) allocTable(allocs []*model.Alloc) listing[allocRow] {
	return v.filteredAllocs(v.filters(allocHint), allocs)
}

func (v *visit) filteredAllocs(f *filters, allocs []*model.Alloc) listing[allocRow] {
	inState := v.choose(f, "status", "All statuses", "running", "pending", "restarting", "unhealthy", "unknown", "stopping", "complete", "failed", "lost")
	if s := v.State.Unwatched(); f.Narrowed() {
		allocs = slices.DeleteFunc(allocs, func(a *model.Alloc) bool {
			return !inState(allocMark(a).Text) || f.Text != "" && !f.match(a.Name(), a.ID.String(), nodeName(s, a.NodeID))
		})
	}
	slices.SortFunc(allocs, compareAllocs)
	return list(v, f, allocs, v.allocRows(), empty{Icon: "box", Title: "No allocations", Text: "An allocation is one instance of a job's group, on one node."})
}

// compareAllocs puts the live first, and then the newest.
func compareAllocs(a, b *model.Alloc) int {
	switch live := a.Live(); {
	case live == b.Live():
		return cmp.Or(cmp.Compare(b.CreateIndex, a.CreateIndex), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Index, b.Index), a.ID.Compare(b.ID))
	case live:
		return -1
	}
	return 1
}

type allocRow struct {
	*model.Alloc
	Mark     mark
	Node     link // with no URL if the user may not see nodes
	Restarts uint64
}

func (v *visit) allocRows() func(*model.Alloc) allocRow {
	s, seesNodes := v.State.Unwatched(), v.May(nodesCall())
	return func(a *model.Alloc) allocRow {
		row := allocRow{Alloc: a, Mark: allocMark(a), Node: link{Label: nodeName(s, a.NodeID)}}
		if seesNodes {
			row.Node.URL = nodeURL(a.NodeID)
		}
		for _, task := range a.Tasks {
			row.Restarts += task.Restarts
		}
		return row
	}
}

const allocsOnOverview = 10

// firstAllocs are the few that an overview shows. It reorders them.
func (v *visit) firstAllocs(allocs []*model.Alloc) (rows []allocRow) {
	slices.SortFunc(allocs, compareAllocs)
	row := v.allocRows()
	for _, a := range allocs[:min(len(allocs), allocsOnOverview)] {
		rows = append(rows, row(a))
	}
	return rows
}

func nodeName(s *store.Snapshot, id model.ID) string {
	if node := store.Nodes.Get(s, id); node != nil {
		return node.Name
	}
	return id.Short()
}

// allocMark tells more than the node's status, which hides a task that keeps failing and a check that does.
func allocMark(a *model.Alloc) mark {
	switch {
	case a.Status.Terminal() || a.Status == model.AllocUnknown:
	case a.Desired != model.DesiredRun:
		return mark{idle, "stopping"}
	case slices.ContainsFunc(a.Tasks, model.TaskState.Restarting):
		return mark{warn, "restarting"}
	case a.Health == model.Unhealthy || slices.ContainsFunc(a.Services, failsCheck):
		return mark{bad, "unhealthy"}
	}
	return markOfWord(a.Status.String())
}

// ailment says in a few words what is wrong with an allocation that has a troubled mark.
func ailment(a *model.Alloc) string {
	if i := slices.IndexFunc(a.Services, failsCheck); i >= 0 && a.Live() {
		return "its service " + a.Services[i].Name + " fails a check"
	}
	for _, task := range a.Tasks {
		for _, event := range slices.Backward(task.Events) {
			verdict := event.Type == "Restarting" || event.Type == "Not Restarting" || event.Type == "Alloc Unhealthy" // the cause came before
			if !verdict && (mark{Tone: toneOf(event)}).troubled() {
				return task.Name + ": " + cmp.Or(event.Message, event.Type)
			}
		}
	}
	return allocMark(a).Text
}

func failsCheck(service model.Registration) bool {
	for _, check := range service.Checks {
		if check.Status == model.Critical && !check.Pending() {
			return true
		}
	}
	return false
}
