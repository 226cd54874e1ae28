package nomadapi

import "github.com/muster/muster/internal/model"

// checkLimits holds a job to what this server's configuration allows.
func (a *API) checkLimits(spec *model.JobSpec) error {
	limits, total := a.Config.Server.JobLimits, spec.TotalCount()
	switch {
	case spec.Priority > limits.JobMaxPriority:
		return model.Invalidf("job priority must be between [1, %d]", limits.JobMaxPriority)
	case total > limits.JobMaxCount && !spec.Type.PerNode():
		return model.Invalidf("total count was greater than configured job_max_count: %d > %d", total, limits.JobMaxCount)
	}
	return nil
}

func (a *API) checkEvalPriority(priority int) error {
	if limit := a.Config.Server.JobMaxPriority; priority < 0 || priority > limit {
		return model.Invalidf("Eval priority must be between 1 and %d inclusively", limit)
	}
	return nil
}
