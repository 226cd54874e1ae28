// Package catalog reads the service catalog for HTTP, DNS and templates.
//
// A function here makes a blocking query wait on the one topic that it reads, and
// on none of the rows: see store.CatalogMarks.
package catalog

import (
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// Watch makes a blocking query depend on a topic, and returns the topic's mark, or nil if
// it has had no rows. While the mark is the same pointer, so is every row of the topic.
func Watch(s *store.Snapshot, scope model.CatalogScope, name string, health bool) *model.CatalogMark {
	return store.CatalogMarks.Await(s, model.CatalogTopic{Scope: scope, Name: model.Fold(name), Health: health})
}

// An Instance is a service on its node.
type Instance struct {
	Node    *model.CatalogNode
	Service *model.CatalogService
	Checks  []*model.CatalogCheck // the node's own, then the instance's
}

// Status is the worst of the checks. An instance with none passes.
func (i Instance) Status() model.CheckStatus {
	status := model.Passing
	for _, check := range i.Checks {
		status = status.Worse(check.Status)
	}
	return status
}

// Address is where the instance is reached.
func (i Instance) Address() string {
	if i.Service.Address != "" {
		return i.Service.Address
	}
	return i.Node.Address
}

// Weight is the instance's share of traffic at its present health.
func (i Instance) Weight() int {
	switch i.Status() {
	case model.Passing:
		return i.Service.Weights.Passing
	case model.Warning:
		return i.Service.Weights.Warning
	}
	return 0
}

// Instances returns what a scope (ByService, ByNomadService or ByConnect) has under
// a name, in order of node and ID, without checks.
func Instances(s *store.Snapshot, scope model.CatalogScope, name string) []Instance {
	Watch(s, scope, name, false)
	return instances(s.Unwatched(), scope, name)
}

// Health is Instances with their checks.
func Health(s *store.Snapshot, scope model.CatalogScope, name string) []Instance {
	Watch(s, scope, name, true)
	s = s.Unwatched()
	found := instances(s, scope, name)
	for n := range found {
		i := &found[n]
		i.Checks = store.CatalogChecksByService.List(s, model.On(i.Node.Name, ""))
		i.Checks = slices.AppendSeq(i.Checks, store.CatalogChecksByService.Of(s, model.On(i.Node.Name, i.Service.ID)))
	}
	return found
}

func instances(s *store.Snapshot, scope model.CatalogScope, name string) (found []Instance) {
	for service := range store.CatalogServicesBy(scope).Of(s, model.Fold(name)) {
		found = append(found, Instance{Node: store.CatalogNodes.Get(s, model.Fold(service.Node)), Service: service})
	}
	return found
}

// Node returns the node with a name, or else with that ID, and the instances on it
// that Consul's API shows. The node is nil if there is none.
func Node(s *store.Snapshot, name string) (node *model.CatalogNode, services []*model.CatalogService) {
	Watch(s, model.ByNode, name, false)
	node = store.CatalogNodes.Get(s.Unwatched(), model.Fold(name))
	if _, err := model.ParseID(name); node == nil && err == nil {
		if node = store.CatalogNodesByID.First(s, model.Fold(name)); node != nil {
			return Node(s, node.Name)
		}
	}
	for service := range store.ServicesOn(s.Unwatched(), name) {
		if !service.Job.Hidden() {
			services = append(services, service)
		}
	}
	return node, services
}

// NodeChecks returns the checks of a node and its instances that Consul's API shows.
func NodeChecks(s *store.Snapshot, name string) (checks []*model.CatalogCheck) {
	Watch(s, model.ByNode, name, true)
	for check := range store.ChecksOn(s.Unwatched(), name) {
		if !check.Job.Hidden() {
			checks = append(checks, check)
		}
	}
	return checks
}

// ChecksIn returns the checks that Consul's API shows with a verdict.
func ChecksIn(s *store.Snapshot, status model.CheckStatus) []*model.CatalogCheck {
	Watch(s, model.ByStatus, string(status), true)
	return store.CatalogChecksByStatus.List(s.Unwatched(), string(status))
}

// ServiceChecks returns the checks of a service's instances, without those of their nodes.
func ServiceChecks(s *store.Snapshot, name string) (checks []*model.CatalogCheck) {
	for _, instance := range Health(s, model.ByService, name) {
		checks = append(checks, slices.DeleteFunc(instance.Checks, func(c *model.CatalogCheck) bool { return c.ServiceID == "" })...)
	}
	return checks
}

// All returns every instance that Consul's API shows, in order of name, without checks and
// perhaps without nodes. It is no topic: a query waits on any change to what it asked for.
func All(s *store.Snapshot, withNodes bool) (found []Instance) {
	if withNodes {
		store.CatalogNodes.Watch(s, nil)
	}
	unwatched := s.Unwatched()
	for service := range store.CatalogServicesByName.All(s) {
		instance := Instance{Service: service}
		if withNodes {
			instance.Node = store.CatalogNodes.Get(unwatched, model.Fold(service.Node))
		}
		found = append(found, instance)
	}
	return found
}
