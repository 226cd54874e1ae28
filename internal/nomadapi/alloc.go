package nomadapi

import (
	"errors"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var allocRoutes = []route.Route{
	{Get: "/v1/allocations", Allow: listing(acl.ReadJob), Do: allocList.Serve},
	{Get: "/v1/allocation/{alloc}", Allow: onRow(allocNamespace, acl.ReadJob), Do: route.Read(readAlloc)},
}

var allocList = route.List[*model.Alloc, allocStub]{
	From: route.ByAge(store.Allocs, store.AllocsByAge, func(alloc *model.Alloc) model.ID { return alloc.ID }),
	Keep: func(r *route.Request) func(*model.Alloc) bool {
		inNamespace := visible(r, acl.ReadJob)
		return func(alloc *model.Alloc) bool { return inNamespace(alloc.Job.Namespace) }
	},
	View:    allocStubs,
	Subject: allocSubject,
}

// allocsAmong lists the allocations of something.
func allocsAmong(find func(*route.Request, *store.Snapshot) ([]*model.Alloc, error)) route.List[*model.Alloc, allocStub] {
	return route.List[*model.Alloc, allocStub]{From: route.Among(find, allocID), View: allocStubs, Subject: allocSubject}
}

func allocID(alloc *model.Alloc) string { return alloc.ID.String() }

func allocSubject(s *store.Snapshot, fields route.Fields) func(*model.Alloc) any {
	view, fill := new(allocView), partialAllocViews(s, fields)
	return func(alloc *model.Alloc) any { *view = fill(alloc); return view }
}

func allocStubs(r *route.Request, s *store.Snapshot) (func(*model.Alloc) allocStub, error) {
	resources, errResources := r.Bool("resources", false)
	tasks, errTasks := r.Bool("task_states", true)
	return func(alloc *model.Alloc) allocStub { return newAllocStub(s, alloc, resources, tasks) }, errors.Join(errResources, errTasks)
}

func readAlloc(r *route.Request, s *store.Snapshot) (allocView, error) {
	alloc, err := find(r, s, store.Allocs, "alloc")
	if err != nil {
		return allocView{}, err
	}
	return newAllocView(s.Unwatched(), alloc), nil
}
