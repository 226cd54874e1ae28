package store

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// The catalog. Names in keys are folded (model.Fold, model.On). Write it with the
// functions below, and wait on it through package catalog.
var (
	CatalogNodes = define("consul-nodes",
		func(n *model.CatalogNode) string { return model.Fold(n.Name) }, strings.Compare)
	CatalogServices = define("consul-services",
		func(s *model.CatalogService) model.OnNode { return model.On(s.Node, s.ID) }, model.OnNode.Compare)
	CatalogChecks = define("consul-checks",
		func(c *model.CatalogCheck) model.OnNode { return model.On(c.Node, c.ID) }, model.OnNode.Compare)
)

// The catalog's indexes.
var (
	CatalogNodesByID = table.Where(CatalogNodes,
		func(n *model.CatalogNode) (string, bool) { return model.Fold(n.ID), n.ID != "" }, strings.Compare)

	// CatalogServicesByName has what Consul's API shows, and NomadServicesByName the rest.
	CatalogServicesByName = table.Where(CatalogServices,
		func(s *model.CatalogService) (string, bool) { return model.Fold(s.Name), !s.Job.Hidden() }, strings.Compare)
	NomadServicesByName = table.Where(CatalogServices,
		func(s *model.CatalogService) (string, bool) { return model.Fold(s.Name), s.Job.Hidden() }, strings.Compare)
	CatalogServicesByConnect = table.Where(CatalogServices,
		func(s *model.CatalogService) (string, bool) {
			return model.Fold(s.ConnectName()), s.ConnectName() != ""
		}, strings.Compare)
	CatalogServicesByAlloc = table.Where(CatalogServices,
		func(s *model.CatalogService) (id model.ID, ok bool) {
			if s.Job == nil {
				return id, false
			}
			return s.Job.AllocID, true
		}, model.ID.Compare)

	// CatalogChecksByService has a node's own checks under the empty ID.
	CatalogChecksByService = table.By(CatalogChecks,
		func(c *model.CatalogCheck) model.OnNode { return model.On(c.Node, c.ServiceID) }, model.OnNode.Compare)
	CatalogChecksByStatus = table.Where(CatalogChecks,
		func(c *model.CatalogCheck) (string, bool) { return string(c.Status), !c.Job.Hidden() }, strings.Compare)
)

// ServicesOn yields a node's instances, of either provider.
func ServicesOn(r table.Reader, node string) iter.Seq[*model.CatalogService] {
	return CatalogServices.Range(r, onNode(node))
}

// ChecksOn yields the checks of a node and of its instances, of either provider.
func ChecksOn(r table.Reader, node string) iter.Seq[*model.CatalogCheck] {
	return CatalogChecks.Range(r, onNode(node))
}

func onNode(node string) table.Span[model.OnNode] {
	from := model.On(node, "")
	return table.Span[model.OnNode]{From: from, Within: func(k model.OnNode) bool { return k.Node == from.Node }}
}

// putCatalogNode creates or updates a node, unless it is the same. One that comes
// with a known ID under a new name is renamed, and loses what it had under the old.
func putCatalogNode(tx *Tx, node model.CatalogNode) error {
	old := CatalogNodes.Get(tx, model.Fold(node.Name))
	if old != nil {
		node.ID = cmp.Or(node.ID, old.ID)
		if old.Same(&node) {
			return nil
		}
		alive := CatalogChecks.Get(tx, model.On(old.Name, model.SerfHealth))
		if old.ID != "" && !strings.EqualFold(old.ID, node.ID) && alive != nil && alive.Status != model.Critical {
			return model.Conflictf("Error while renaming Node ID: %q: Node name %s is reserved by node %s with name %s (%s)",
				node.ID, node.Name, old.ID, old.Name, old.Address)
		}
	}
	if renamed := CatalogNodesByID.First(tx, model.Fold(node.ID)); renamed != nil && renamed != old {
		deleteCatalogNode(tx, renamed.Name)
	}
	CatalogNodes.Put(tx, &node)
	return nil
}

// putCatalogService creates or updates an instance, unless it is the same. Its node must exist.
func putCatalogService(tx *Tx, service model.CatalogService) error {
	node := CatalogNodes.Get(tx, model.Fold(service.Node))
	if node == nil {
		return model.Invalidf("Missing node registration for %q", service.Node)
	}
	service.Node, service.ID = node.Name, cmp.Or(service.ID, service.Name)
	service.Weights = cmp.Or(service.Weights, model.Weights{Passing: 1, Warning: 1})
	key := model.On(service.Node, service.ID)
	if old := CatalogServices.Get(tx, key); old != nil && old.Same(&service) {
		return nil
	}
	CatalogServices.Put(tx, &service)
	for _, check := range CatalogChecksByService.List(tx, key) {
		if err := putCatalogCheck(tx, *check); err != nil {
			return err
		}
	}
	return nil
}

// putCatalogCheck creates or updates a check, unless it is the same. Its node and instance must exist.
func putCatalogCheck(tx *Tx, check model.CatalogCheck) error {
	node := CatalogNodes.Get(tx, model.Fold(check.Node))
	if node == nil {
		return model.Invalidf("Missing node registration for %q", check.Node)
	}
	check.Node, check.Status = node.Name, cmp.Or(check.Status, model.Critical)
	check.ServiceName, check.ServiceTags, check.Job = "", nil, nil
	if check.ServiceID != "" {
		service := CatalogServices.Get(tx, model.On(check.Node, check.ServiceID))
		if service == nil {
			return model.Invalidf("Missing service registration for %q", check.ServiceID)
		}
		check.ServiceID, check.ServiceName, check.ServiceTags, check.Job = service.ID, service.Name, service.Tags, service.Job
	}
	if old := CatalogChecks.Get(tx, model.On(check.Node, check.ID)); old == nil || !old.Same(&check) {
		CatalogChecks.Put(tx, &check)
	}
	return nil
}

// deleteCatalogNode removes a node with all that is on it, jobs' rows too.
func deleteCatalogNode(tx *Tx, name string) {
	for _, service := range slices.Collect(ServicesOn(tx, name)) {
		deleteCatalogService(tx, name, service.ID)
	}
	for _, check := range slices.Collect(ChecksOn(tx, name)) {
		deleteCatalogCheck(tx, name, check.ID)
	}
	CatalogNodes.Delete(tx, model.Fold(name))
}

// deleteCatalogService removes an instance with its checks.
func deleteCatalogService(tx *Tx, node, id string) {
	if key := model.On(node, id); CatalogServices.Delete(tx, key) {
		for _, check := range CatalogChecksByService.List(tx, key) {
			deleteCatalogCheck(tx, node, check.ID)
		}
	}
}

func deleteCatalogCheck(tx *Tx, node, id string) { CatalogChecks.Delete(tx, model.On(node, id)) }

// refuseJobsService refuses a change through the API to an instance that a job owns.
func refuseJobsService(r table.Reader, node, id string) error {
	if service := CatalogServices.Get(r, model.On(node, id)); service != nil && service.Job != nil {
		return ownedByJob("service", id, service.Job)
	}
	return nil
}

// refuseJobsCheck is the same for a check.
func refuseJobsCheck(r table.Reader, node, id string) error {
	if check := CatalogChecks.Get(r, model.On(node, id)); check != nil && check.Job != nil {
		return ownedByJob("check", id, check.Job)
	}
	return nil
}

// refuseJobsNode refuses to take a node from under a job's instances.
func refuseJobsNode(r table.Reader, node string) error {
	for service := range ServicesOn(r, node) {
		if service.Job != nil {
			return model.Conflictf("node %q has services of job %q; drain it first", node, service.Job.JobID)
		}
	}
	return nil
}

func ownedByJob(noun, id string, job *model.JobOrigin) error {
	return model.Conflictf("%s %q belongs to job %q; change the job instead", noun, id, job.JobID)
}
