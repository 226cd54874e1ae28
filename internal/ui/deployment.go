package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A rollout is a deployment as it is shown.
type rollout struct {
	*model.Deployment
	Buttons []*button
}

type rolloutGroup struct {
	model.DeploymentGroup
	Name string
}

func (r rollout) Mark() mark {
	switch {
	case r.Status != model.DeploymentRunning:
		return markOf(r.Status)
	case r.AwaitsOperator():
		return mark{warn, "awaits promotion"}
	}
	return mark{busy, "deploying"}
}

func (r rollout) Began() model.Instant { return model.Instant(r.CreateTime) }

func (r rollout) Groups() (groups []rolloutGroup) {
	for _, name := range slices.Sorted(maps.Keys(r.TaskGroups)) {
		groups = append(groups, rolloutGroup{r.TaskGroups[name], name})
	}
	return groups
}

// Total adds up the groups.
func (r rollout) Total() (total rolloutGroup) {
	for _, g := range r.TaskGroups {
		total.DesiredTotal, total.PlacedAllocs = total.DesiredTotal+g.DesiredTotal, total.PlacedAllocs+g.PlacedAllocs
		total.HealthyAllocs, total.UnhealthyAllocs = total.HealthyAllocs+g.HealthyAllocs, total.UnhealthyAllocs+g.UnhealthyAllocs
	}
	return total
}

func (g rolloutGroup) Bar() bar {
	return newBar(fmt.Sprintf("%d of %d healthy", g.HealthyAllocs, g.DesiredTotal), int64(g.DesiredTotal),
		share{good, int64(g.HealthyAllocs)}, share{busy.faint(), int64(g.PlacedAllocs - g.HealthyAllocs - g.UnhealthyAllocs)}, share{bad, int64(g.UnhealthyAllocs)})
}

// rollout adds what can be done about a job's current deployment.
func (v *visit) rollout(job *model.Job, d *model.Deployment) *rollout {
	r := &rollout{Deployment: d}
	add := func(b button) { r.Buttons = append(r.Buttons, v.allowed(b)) }
	awaited, ready, reverts := false, true, false
	for _, g := range d.TaskGroups {
		awaited, ready, reverts = awaited || g.AwaitsPromotion(), ready && (!g.AwaitsPromotion() || g.Promotable()), reverts || g.AutoRevert
	}
	if d.Active() && awaited && ready {
		add(button{
			Label: "Promote", Icon: "check", Primary: true, Call: nomad("PUT /v1/deployment/promote/%s", d.ID), Body: struct{ All bool }{true},
			Confirm: fmt.Sprintf("The canaries are healthy. This rolls version %d out to the rest of %s.", d.JobVersion, d.JobID), Done: "Promoted",
		})
	}
	if d.Active() {
		pause := button{Label: "Pause", Icon: "pause", Call: nomad("PUT /v1/deployment/pause/%s", d.ID), Body: struct{ Pause bool }{d.Status == model.DeploymentRunning}}
		if d.Status == model.DeploymentPaused {
			pause.Label, pause.Icon = "Resume", "play"
		}
		add(pause)
	}
	stable := v.earlier(job, func(version *model.Job) bool { return version.Stable })
	if stable != nil {
		add(revertTo(job, stable))
	}
	if d.Active() {
		then := "What runs now stays as it is."
		if awaited {
			then = "Its canaries stop, and the rest stays as it is."
		}
		if reverts && stable != nil {
			then = fmt.Sprintf("The job goes back to version %d.", stable.Version)
		}
		add(button{
			Label: "Fail", Icon: "x", Danger: true, Call: nomad("PUT /v1/deployment/fail/%s", d.ID), Done: "The deployment has failed",
			Confirm: fmt.Sprintf("This ends the deployment of version %d. %s", d.JobVersion, then),
		})
	}
	return r
}

func readDeployments(v *visit, j jobState) (listing[rollout], error) {
	found := slices.DeleteFunc(store.DeploymentsByJob.List(v.State, j.Key()), func(d *model.Deployment) bool { return d.JobCreateIndex != j.CreateIndex })
	slices.SortFunc(found, func(a, b *model.Deployment) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	return list(v, nil, found, func(d *model.Deployment) rollout { return rollout{Deployment: d} },
		empty{Icon: "layers", Title: "No deployments", Text: "A deployment takes a job to a new version, a few allocations at a time."}), nil
}
