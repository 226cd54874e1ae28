package store

import (
	"cmp"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

var _ = []*kind{
	command[*ChangeCatalog]("catalog.change", Operator),
	command[*ReportChecks]("catalog.checks", CheckState),
	command[*DeregisterNode]("catalog.deregister", Operator),
}

// ChangeCatalog is what the API and anti-entropy do to one node and what is on it.
type ChangeCatalog struct {
	Node         *model.CatalogNode
	KeepNode     bool                   `msg:",omitempty"` // write the node only if it is absent
	AddressLater bool                   `msg:",omitempty"` // an absent node may be made without one
	DropServices []string               `msg:",omitempty"`
	DropChecks   []string               `msg:",omitempty"`
	Services     []model.CatalogService `msg:",omitempty"`
	Checks       []model.CatalogCheck   `msg:",omitempty"`
}

func (c *ChangeCatalog) apply(tx *Tx) error {
	name := c.Node.Name
	if err := c.applyToNode(tx); err != nil {
		return err
	}
	for _, id := range c.DropServices {
		if err := refuseJobsService(tx, name, id); err != nil {
			return err
		}
		deleteCatalogService(tx, name, id)
	}
	for _, id := range c.DropChecks {
		if err := refuseJobsCheck(tx, name, id); err != nil {
			return err
		}
		deleteCatalogCheck(tx, name, id)
	}
	for _, service := range c.Services {
		service.Node = name
		if err := registerService(tx, service); err != nil {
			return err
		}
	}
	return (&ReportChecks{name, c.Checks}).apply(tx)
}

func (c *ChangeCatalog) applyToNode(tx *Tx) error {
	if c.KeepNode && (CatalogNodes.Get(tx, model.Fold(c.Node.Name)) != nil || len(c.Services)+len(c.Checks) == 0 && c.Node.Address == "") {
		return nil
	}
	if c.Node.Address == "" && !c.AddressLater {
		return model.Invalidf("Must provide address if SkipNodeUpdate is not set")
	}
	return registerNode(tx, *c.Node)
}

// ReportChecks writes checks alone, so that flapping cannot hold up registrations.
type ReportChecks struct {
	Node   string
	Checks []model.CatalogCheck
}

func (c *ReportChecks) apply(tx *Tx) error {
	for _, check := range c.Checks {
		check.Node = c.Node
		if err := registerCheck(tx, check); err != nil {
			return err
		}
	}
	return nil
}

// DeregisterNode removes a node from the catalog, with all that is on it.
type DeregisterNode struct{ Name string }

func (c *DeregisterNode) apply(tx *Tx) error {
	if err := refuseJobsNode(tx, c.Name); err != nil {
		return err
	}
	deleteCatalogNode(tx, c.Name)
	return nil
}

// registerNode is putCatalogNode for what comes from the API.
func registerNode(tx *Tx, node model.CatalogNode) error {
	if err := node.Validate(); err != nil {
		return err
	}
	if renamed := CatalogNodesByID.First(tx, model.Fold(node.ID)); renamed != nil && model.Fold(renamed.Name) != model.Fold(node.Name) {
		if err := refuseJobsNode(tx, renamed.Name); err != nil {
			return err
		}
	}
	return putCatalogNode(tx, node)
}

// registerService is putCatalogService for what comes from the API.
func registerService(tx *Tx, service model.CatalogService) error {
	service.Job, service.ID = nil, cmp.Or(service.ID, service.Name)
	if err := service.Validate(); err != nil {
		return err
	}
	if old := CatalogServices.Get(tx, model.On(service.Node, service.ID)); old != nil && old.Job != nil && old.EnableTagOverride {
		retagged := *old // all else is the job's
		retagged.Tags = service.Tags
		return putCatalogService(tx, retagged)
	}
	if err := refuseJobsService(tx, service.Node, service.ID); err != nil {
		return err
	}
	return putCatalogService(tx, service)
}

// registerCheck is putCatalogCheck for what comes from the API.
func registerCheck(tx *Tx, check model.CatalogCheck) error {
	err := cmp.Or(check.Validate(), refuseJobsCheck(tx, check.Node, check.ID), refuseJobsService(tx, check.Node, check.ServiceID))
	if err != nil {
		return err
	}
	return putCatalogCheck(tx, check)
}
