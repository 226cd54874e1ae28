package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

var _ = command[*DeleteRegistration]("registration.delete", Operator)

// followServices derives the catalog's rows of jobs' services from their allocations, so that none
// outlives its allocation. Whatever else wrote such a row, such as a restore, has it put right too.
func followServices(tx *Tx) {
	var touched []model.ID
	for _, change := range Allocs.Written(tx) {
		if change.Old != nil && len(change.Old.Services) > 0 || change.New != nil && len(change.New.Services) > 0 {
			touched = append(touched, change.Row().ID)
		}
	}
	for _, change := range Nodes.Written(tx) {
		if change.Old == nil || change.New == nil || change.Old.Status != change.New.Status { // a purged node may come back
			for alloc := range AllocsByNode.Of(tx, change.Row().ID) {
				if len(alloc.Services) > 0 {
					touched = append(touched, alloc.ID)
				}
			}
		}
	}
	for _, change := range CatalogServices.Written(tx) {
		for service := range sides(change) {
			if service.Job != nil {
				touched = append(touched, service.Job.AllocID)
			}
		}
	}
	for _, change := range CatalogChecks.Written(tx) {
		for check := range sides(change) {
			if check.Job != nil {
				touched = append(touched, check.Job.AllocID)
			}
		}
	}
	slices.SortFunc(touched, model.ID.Compare)
	for _, id := range slices.Compact(touched) {
		listServices(tx, id)
	}
}

// listServices makes the catalog show exactly what an allocation offers.
func listServices(tx *Tx, id model.ID) {
	alloc := Allocs.Get(tx, id)
	offered, node := offeredBy(tx, alloc), ""
	if len(offered) > 0 {
		node = Nodes.Get(tx, alloc.NodeID).Name
	}
	for _, row := range CatalogServicesByAlloc.List(tx, id) {
		if offered[row.ID] == nil || model.Fold(row.Node) != model.Fold(node) {
			deleteCatalogService(tx, row.Node, row.ID)
		}
	}
	for _, serviceID := range slices.Sorted(maps.Keys(offered)) {
		// Neither put can fail, since listAgents has seen to the node.
		service, checks := rowsOf(alloc, offered[serviceID], node, serviceID)
		if old := CatalogServices.Get(tx, model.On(node, serviceID)); service.EnableTagOverride && old != nil && old.Job != nil && *old.Job == *service.Job {
			service.Tags = old.Tags
		}
		_ = putCatalogService(tx, service)
		stale := CatalogChecksByService.List(tx, model.On(node, serviceID))
		for _, row := range checks {
			_ = putCatalogCheck(tx, row)
			stale = slices.DeleteFunc(stale, func(old *model.CatalogCheck) bool { return old.ID == row.ID })
		}
		for _, check := range stale {
			deleteCatalogCheck(tx, node, check.ID)
		}
	}
}

// offeredBy returns the registrations that should get traffic, by their IDs and their sidecars'. An allocation
// that was out of reach has none until the scheduler has chosen to keep it, since it may have been replaced.
func offeredBy(tx *Tx, alloc *model.Alloc) map[string]*model.Registration {
	if alloc == nil || !alloc.Live() || alloc.UnknownSince != 0 {
		return nil
	}
	if node := Nodes.Get(tx, alloc.NodeID); node == nil || node.Status != model.NodeReady {
		return nil
	}
	offered := map[string]*model.Registration{}
	for i := range alloc.Services {
		r := &alloc.Services[i]
		if r.External {
			continue
		}
		// Nomad's API shows no health, so its clients would send requests to a task that has not opened its port yet.
		starting := func(check model.CheckState) bool { return check.Pending() && !check.Readiness }
		if r.Provider != model.NomadProvider || !slices.ContainsFunc(r.Checks, starting) {
			offered[r.ID(alloc)] = r
		}
		if r.Sidecar != nil {
			offered[r.ID(alloc)+model.SidecarSuffix] = r
		}
	}
	return offered
}

// rowsOf returns the instance that has an ID, which is the registration's or else its sidecar's, with its checks.
func rowsOf(alloc *model.Alloc, r *model.Registration, node, id string) (service model.CatalogService, checks []model.CatalogCheck) {
	service, health := instanceOf(alloc, r, node), model.Passing
	for _, check := range r.Checks {
		health = health.Worse(check.Status)
		checks = append(checks, model.CatalogCheck{
			Node: node, ID: check.ID(alloc), ServiceID: id, Name: check.Name, Status: check.Status, Notes: check.Notes,
			Output: check.Output, Type: check.Type, Interval: check.Interval.String(), Timeout: check.Timeout.String(),
		})
	}
	if id == service.ID {
		return service, checks
	}
	proxy := *r
	proxy.EnableTagOverride = false
	proxy.Kind, proxy.Address, proxy.Port, proxy.TaggedAddresses = string(model.ConnectProxy), r.Sidecar.Address, r.Sidecar.Port, nil
	if len(r.Sidecar.Tags) > 0 {
		proxy.Tags, proxy.CanaryTags = r.Sidecar.Tags, nil
	}
	if len(r.Sidecar.Meta) > 0 {
		proxy.Meta, proxy.CanaryMeta = r.Sidecar.Meta, nil
	}
	sidecar := instanceOf(alloc, &proxy, node)
	sidecar.ID, sidecar.Name, sidecar.Proxy = id, r.Name+model.SidecarSuffix, &model.Proxy{Destination: r.Name, Definition: r.Sidecar.Definition}
	return sidecar, []model.CatalogCheck{{
		Node: node, ID: "service:" + id, ServiceID: id, Name: "Connect Sidecar Aliasing " + service.ID, Type: "alias",
		Status: health, Output: "The service is " + string(health) + ".",
	}}
}

func instanceOf(alloc *model.Alloc, r *model.Registration, node string) model.CatalogService {
	tags, meta := r.Face(alloc)
	service := model.CatalogService{
		Node: node, ID: r.ID(alloc), Name: r.Name, Kind: model.ServiceKind(r.Kind), Address: r.Address, Port: r.Port, Native: r.Native,
		Tags: tags, Meta: model.NewLabels(meta), TaggedAddresses: r.Endpoints(), Weights: model.Weights{Passing: r.PassingWeight, Warning: r.WarningWeight},
		Job: &model.JobOrigin{Provider: r.Provider, Namespace: alloc.Job.Namespace, JobID: alloc.Job.ID, AllocID: alloc.ID},
	}
	if r.EnableTagOverride && r.Provider == model.ConsulProvider {
		service.EnableTagOverride, service.Job.Tagged = true, fmt.Sprintf("%q", tags)
	}
	for _, spec := range alloc.TaskGroup().Services {
		if spec.Connect != nil && spec.Connect.Native && r.Task == "" && spec.PortLabel == r.PortLabel {
			service.Native = service.Native || knownName(&alloc.Job.JobSpec, alloc.TaskGroup(), nil, spec.Name) == r.Name
		}
	}
	return service
}

// register keeps those of a node's registrations that the allocation's job declares, and may have.
func register(tx *Tx, alloc *model.Alloc, reported []model.Registration) {
	held := alloc.Services
	if alloc.Services = nil; !alloc.Live() {
		return
	}
	alloc.DesiredDescription = "" // a live one has none but a refusal from below
	for _, r := range reported {
		invalid := func(check model.CheckState) bool { return !check.Status.Valid() }
		if !model.IsServiceName(r.Name) || !alloc.TaskGroup().Declares(&r) || slices.ContainsFunc(r.Checks, invalid) {
			continue
		}
		// A name that only the node can resolve was not judged when the job was submitted.
		known := slices.ContainsFunc(held, func(h model.Registration) bool { return h.Name == r.Name && h.Provider == r.Provider && !h.External })
		if !known && r.Provider == model.ConsulProvider && !r.External {
			if err := admitServiceName(tx, alloc.Job.Namespace, r.Name); err != nil {
				alloc.DesiredDescription = err.Error()
				continue
			}
		}
		alloc.Services = append(alloc.Services, r)
	}
}

// DeleteRegistration removes an instance of a service of the nomad provider, until its node next reports its allocation.
type DeleteRegistration struct{ Namespace, Name, ID string }

func (c *DeleteRegistration) apply(tx *Tx) error {
	for _, row := range NomadServicesByName.List(tx, model.Fold(c.Name)) {
		if row.ID == c.ID && row.Job.Namespace == c.Namespace {
			editAlloc(tx, row.Job.AllocID, func(alloc *model.Alloc) {
				alloc.Services = slices.DeleteFunc(slices.Clone(alloc.Services), func(r model.Registration) bool { return r.ID(alloc) == c.ID })
			})
			return nil
		}
	}
	return model.NotFoundf("service registration not found")
}
