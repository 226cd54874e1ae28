package nomadapi

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// serviceRoutes show the services of the nomad provider, and the checks of either.
func (a *API) serviceRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/services", Allow: listingServices, Do: route.Read(listServices)},
		{Get: "/v1/service/{service}", Allow: readingServices, Do: instancesAmong(serviceInstances).Serve},
		{Delete: "/v1/service/{service}/{id}", Allow: inNamespace(acl.SubmitJob), Do: route.Do(deleteInstance)},
		{Get: "/v1/job/{job}/services", Allow: inNamespace(acl.ReadJob), Do: instancesAmong(jobInstances).Serve},
		{Get: "/v1/allocation/{alloc}/services", Allow: a.onAlloc(acl.ReadJob), Do: instancesAmong(allocInstances).Serve},
		{Get: "/v1/allocation/{alloc}/checks", Allow: a.onAlloc(acl.ReadJob), Do: route.Read(readChecks)},
		{Get: "/v1/client/allocation/{alloc}/checks", Allow: a.onAlloc(acl.ReadJob), Do: route.Read(readChecks)},
	}
}

var (
	readingServices = when(func(r *route.Request, g *acl.Grant) bool { return g.Services(r.Namespace()) })
	listingServices = when(func(r *route.Request, g *acl.Grant) bool {
		return r.Namespace() == route.AllNamespaces || g.Services(r.Namespace())
	})
)

type namespaceServices struct {
	Namespace string
	Services  []serviceStub
}

type serviceStub struct {
	ServiceName string
	Tags        []string // of all its instances
}

func listServices(r *route.Request, s *store.Snapshot) ([]namespaceServices, error) {
	asked, tags := r.InNamespace(), map[string]map[string][]string{}
	for row := range store.NomadServicesByName.All(s) {
		if namespace := row.Job.Namespace; asked(namespace) {
			if tags[namespace] == nil {
				tags[namespace] = map[string][]string{}
			}
			tags[namespace][row.Name] = append(tags[namespace][row.Name], row.Tags...)
		}
	}
	list := []namespaceServices{}
	for _, namespace := range slices.Sorted(maps.Keys(tags)) {
		if !grant(r).Services(namespace) {
			continue
		}
		entry := namespaceServices{Namespace: namespace}
		for _, name := range slices.Sorted(maps.Keys(tags[namespace])) {
			all := append([]string{}, tags[namespace][name]...)
			slices.Sort(all)
			entry.Services = append(entry.Services, serviceStub{name, slices.Compact(all)})
		}
		list = append(list, entry)
	}
	return list, nil
}

type instanceView struct {
	ID, ServiceName, Namespace string
	NodeID                     model.ID
	Datacenter, JobID          string
	AllocID                    model.ID
	Tags                       []string
	Address                    string
	Port                       int
	model.Stamp
}

func newInstanceView(s *store.Snapshot, row *model.CatalogService) instanceView {
	view := instanceView{
		ID: row.ID, ServiceName: row.Name, Namespace: row.Job.Namespace, JobID: row.Job.JobID, AllocID: row.Job.AllocID,
		Tags: append([]string{}, row.Tags...), Address: row.Address, Port: row.Port, Stamp: row.Stamp,
	}
	if alloc := store.Allocs.Get(s, view.AllocID); alloc != nil { // an old event may have outlasted it
		view.NodeID = alloc.NodeID
		if node := store.Nodes.Get(s, alloc.NodeID); node != nil {
			view.Datacenter = node.Datacenter
		}
	}
	return view
}

func instancesAmong(find func(*route.Request, *store.Snapshot) ([]*model.CatalogService, error)) route.List[*model.CatalogService, instanceView] {
	return route.List[*model.CatalogService, instanceView]{
		From: route.Among(find, func(row *model.CatalogService) string { return row.ID }),
		View: inState(newInstanceView),
	}
}

func serviceInstances(r *route.Request, s *store.Snapshot) (rows []*model.CatalogService, _ error) {
	name := r.PathValue("service")
	for _, instance := range catalog.Instances(s, model.ByNomadService, name) {
		if row := instance.Service; row.Name == name && row.Job.Namespace == r.Namespace() {
			rows = append(rows, row)
		}
	}
	if r.Query.Get("choose") == "" {
		return rows, nil
	}
	return choose(rows, r.Query.Get("choose"))
}

// choose picks the instances that rank first for a key, by rendezvous hashing: callers with
// different keys spread out, and each keeps its choice for as long as those instances last.
func choose(rows []*model.CatalogService, parameter string) ([]*model.CatalogService, error) {
	digits, key, _ := strings.Cut(parameter, "|")
	count, err := strconv.Atoi(digits)
	if err != nil || count < 0 || key == "" {
		return nil, model.Invalidf("failed to choose services: Parameter for choose must be in form '<number>|<key>'")
	}
	ranks := make(map[*model.CatalogService][]byte, len(rows))
	for _, row := range rows {
		sum := sha256.Sum256([]byte(key + "|" + row.ID))
		ranks[row] = sum[:]
	}
	slices.SortFunc(rows, func(a, b *model.CatalogService) int { return bytes.Compare(ranks[a], ranks[b]) })
	return rows[:min(count, len(rows))], nil
}

func jobInstances(r *route.Request, s *store.Snapshot) (rows []*model.CatalogService, _ error) {
	if store.Jobs.Get(s, jobKey(r)) == nil {
		return nil, errNoJob
	}
	for alloc := range store.AllocsByJob.Of(s, jobKey(r)) {
		if len(alloc.Services) > 0 { // a query wakes for the report that brings the first
			rows = append(rows, instancesOf(s, alloc)...)
		}
	}
	return rows, nil
}

func allocInstances(r *route.Request, s *store.Snapshot) ([]*model.CatalogService, error) {
	alloc, err := find(r, s, store.Allocs, "alloc")
	if errors.Is(err, model.ErrNotFound) {
		err = model.NotFoundf("allocation not found")
	}
	if err != nil {
		return nil, err
	}
	return instancesOf(s, alloc), nil
}

func instancesOf(s *store.Snapshot, alloc *model.Alloc) []*model.CatalogService {
	return slices.DeleteFunc(store.CatalogServicesByAlloc.List(s, alloc.ID), func(row *model.CatalogService) bool {
		return row.Job.Provider != model.NomadProvider
	})
}

func deleteInstance(r *route.Request) (any, error) {
	_, err := r.Write(&store.DeleteRegistration{Namespace: r.Namespace(), Name: r.PathValue("service"), ID: r.PathValue("id")})
	return nil, err
}

type checkView struct {
	ID, Check, Group, Mode, Output, Service string
	Task                                    string `json:",omitzero"`
	Status                                  string
	StatusCode                              int `json:",omitzero"`
	Timestamp                               int64
}

func readChecks(r *route.Request, s *store.Snapshot) (map[string]checkView, error) {
	alloc, err := find(r, s, store.Allocs, "alloc")
	views := map[string]checkView{}
	if err != nil || !alloc.Live() {
		return views, err
	}
	for _, service := range alloc.Services {
		for _, check := range service.Checks {
			views[check.Key] = newCheckView(alloc, &service, &check)
		}
	}
	return views, nil
}

func newCheckView(alloc *model.Alloc, service *model.Registration, check *model.CheckState) checkView {
	view := checkView{
		ID: check.Key, Check: check.Name, Group: alloc.Name(), Service: service.Name, Task: service.Task, Mode: "healthiness",
		Status: "failure", Output: check.Output, StatusCode: check.Code, Timestamp: check.Time.Time().Unix(),
	}
	if check.Readiness {
		view.Mode = "readiness"
	}
	switch {
	case check.Pending():
		view.Status, view.Output, view.Timestamp = "pending", "nomad: waiting to run", alloc.ModifyTime.Time().Unix()
	case check.Status == model.Passing:
		if view.Status = "success"; service.Provider == model.NomadProvider {
			view.Output = "nomad: " + check.Type + " ok"
		}
	case check.Status == model.Warning:
		view.Status = string(model.Warning)
	}
	return view
}
