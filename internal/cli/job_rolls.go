package cli

import (
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// rollingRestarts shows the groups whose templates' changes are on their way, or have halted.
func (v jobView) rollingRestarts(job *api.Job) error {
	if !slices.ContainsFunc(job.TaskGroups, restartsInTurns) {
		return nil
	}
	var rolls []model.Roll
	if _, err := v.api.Raw().Query("/v1/job/"+url.PathEscape(*job.ID)+"/rolling-restarts", &rolls, inNamespace(orZero(job.Namespace))); err != nil || len(rolls) == 0 {
		return err
	}
	v.Out.Heading("Rolling Restarts")
	for _, roll := range rolls {
		v.Out.Linef("Task Group %q is %s: %s", roll.Group, roll.Status, roll)
	}
	return nil
}

func restartsInTurns(group *api.TaskGroup) bool {
	return slices.ContainsFunc(group.Tasks, func(task *api.Task) bool {
		return slices.ContainsFunc(task.Templates, func(t *api.Template) bool { return orZero(t.ChangeMode) == model.RollingRestart })
	})
}
