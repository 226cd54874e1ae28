// Package deploy fails the deployments that miss their progress deadlines.
// All else that moves a deployment happens in the store, as its allocations change.
package deploy

import (
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// Step is the controller's workload.Step.
func Step(state *store.Snapshot, now model.Instant) (store.Command, model.Instant) {
	for first := range store.DeploymentsByDeadline.All(state) {
		if deadline, _ := first.Deadline(); deadline > now {
			return nil, deadline
		}
		return &store.FailDeployment{ID: first.ID, Overdue: true}, 0
	}
	return nil, 0
}
