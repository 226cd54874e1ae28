package store

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// Deployments holds the deployments by ID.
var Deployments = define("deployments", func(d *model.Deployment) model.ID { return d.ID }, model.ID.Compare)

// The indexes of Deployments.
var (
	DeploymentsByAge = table.By(Deployments, func(d *model.Deployment) uint64 { return d.CreateIndex }, cmp.Compare[uint64])
	DeploymentsByJob = table.By(Deployments, func(d *model.Deployment) model.JobKey { return d.JobKey }, model.JobKey.Compare)
	// ActiveDeployments holds those that are running or paused, of which a job has at most one.
	ActiveDeployments = table.Where(Deployments, func(d *model.Deployment) (model.JobKey, bool) { return d.JobKey, d.Active() }, model.JobKey.Compare)
)
