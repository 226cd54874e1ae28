package why

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// deployment explains a version that has not been rolled out. Mere slowness is left unsaid if it is explained already.
func (q Inquiry) deployment(explained bool) []Finding {
	d := store.CurrentDeployment(q.State, q.Job)
	if d == nil {
		return nil
	}
	var healthy, total int
	for _, group := range d.TaskGroups {
		healthy, total = healthy+min(group.HealthyAllocs, group.DesiredTotal), total+group.DesiredTotal
	}
	finding := Finding{Kind: Deployment}
	switch {
	case d.Status == model.DeploymentPaused:
		finding.Cause = fmt.Sprintf("The deployment of version %d is paused.", d.JobVersion)
		finding.Fix = fmt.Sprintf("Run `muster deployment resume %s`.", d.ID.Short())
	case d.Status == model.DeploymentFailed:
		finding.Cause = fmt.Sprintf("The deployment of version %d has stopped: %s.", d.JobVersion, d.StatusDescription)
		finding.Fix = "Run a mended version, or go back with `muster job revert`."
	case d.AwaitsOperator():
		finding.Cause = fmt.Sprintf("The canaries of version %d are healthy, and wait to be promoted.", d.JobVersion)
		finding.Fix = "Run " + q.command("job promote") + "."
	case !d.Active() || explained:
		return q.rollback(d)
	default:
		finding.Cause = fmt.Sprintf("Version %d is being deployed: %d of %d are healthy.", d.JobVersion, healthy, total)
	}
	return append([]Finding{finding}, q.rollback(d)...)
}

// rolls explains the rolling restarts for changed templates.
func (q Inquiry) rolls() (findings []Finding) {
	for _, roll := range store.RollsOf(q.State, q.Job.Key()) {
		finding := Finding{Kind: Restart, Group: roll.Group, Cause: fmt.Sprintf("Its rolling restart is %s: %s.", roll.Status, roll)}
		if roll.Status == model.RollHalted {
			finding.Fix = "Correct the value that its templates read."
		}
		findings = append(findings, finding)
	}
	return findings
}

// rollback explains a job that runs well only because its last change was undone.
func (q Inquiry) rollback(current *model.Deployment) []Finding {
	for failed := range store.DeploymentsByJob.Of(q.State, q.Job.Key()) {
		if failed.Status != model.DeploymentFailed || failed.ModifyIndex != current.JobSpecModifyIndex {
			continue
		}
		allocs := slices.DeleteFunc(store.AllocsByJob.List(q.State, q.Job.Key()), func(alloc *model.Alloc) bool {
			return alloc.Deployment != failed.ID || alloc.Live()
		})
		cause := fmt.Sprintf("Version %d was undone: %s.", failed.JobVersion, failed.StatusDescription)
		return append([]Finding{{Kind: Deployment, Cause: cause, Fix: "Run a mended version."}}, q.merge(allocs)...)
	}
	return nil
}
