package validate

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/cronexpr"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

func (c *checker) job() {
	job := c.spec
	c.must(job.ID != "", &job.ID, "Missing job ID")
	c.must(!strings.Contains(job.ID, " "), &job.ID, "Job ID contains a space")
	c.must(!strings.Contains(job.ID, "\x00"), &job.ID, "Job ID contains a null character")
	c.must(job.Name != "", &job.Name, "Missing job name")
	c.must(!strings.Contains(job.Name, "\x00"), &job.Name, "Job Name contains a null character")
	c.must(isName(job.Namespace, "-"), &job.Namespace, "Invalid namespace %q: use 1 to 128 letters, digits and -", job.Namespace)
	c.oneOf((*string)(&job.Type), "Invalid job type:", "service", "batch", "system", "sysbatch")
	c.must(job.Priority >= 1 && job.Priority <= model.MaxPriority, &job.Priority, "job priority must be between [1, %d]", model.MaxPriority)
	c.must(!slices.Contains(job.Datacenters, ""), &job.Datacenters, "Job datacenter must be non-empty string")
	if err := model.ValidatePoolName(job.NodePool); err != nil {
		c.fail(&job.NodePool, "%v", err)
	}
	c.must(len(job.Payload) == 0, &job.Payload, "job can't be submitted with a payload, only dispatched")
	c.placement(job.Constraints, job.Affinities, job.Spreads)
	c.dependencies()
	if job.Periodic != nil {
		c.periodic(job.Periodic)
	}
	if job.ParameterizedJob != nil {
		c.parameterized(job.ParameterizedJob)
		c.queue(job.ParameterizedJob)
	}
	if job.Multiregion != nil {
		c.multiregion(job.Multiregion)
	}
	if job.UI != nil {
		c.must(len(job.UI.Description) <= 1000, &job.UI.Description, "UI description must be under 1000 characters")
	}

	c.must(len(job.TaskGroups) > 0, job, "Missing job task groups")
	var names set[string]
	total := 0
	for _, group := range job.TaskGroups {
		c.must(names.add(group.Name), group, "the job redefines a task group of this name")
		total += min(max(group.Count, 0), maxCount+1)
		c.group(group)
	}
	if total > maxCount {
		largest := slices.MaxFunc(job.TaskGroups, func(a, b *model.TaskGroup) int { return max(a.Count, 0) - max(b.Count, 0) })
		c.fail(&largest.Count, "total count was greater than the limit of %d for a job", maxCount)
	}
}

func (c *checker) periodic(p *model.Periodic) {
	c.must(c.spec.Type.Finite(), p, `Periodic can only be used with "batch" or "sysbatch" scheduler`)
	if !p.Enabled {
		return
	}
	c.must(p.Spec != "" || len(p.Specs) > 0, p, "Must specify a spec: set crons")
	c.must(p.Spec == "" || len(p.Specs) == 0, p, "Only cron or crons may be used")
	c.oneOf(&p.SpecType, "Unknown periodic specification type", api.PeriodicSpecCron)
	c.timeZone(&p.TimeZone)
	cron := func(spec *string) {
		if _, err := cronexpr.Parse(*spec); err != nil {
			c.fail(spec, "Invalid cron spec %q: %v", *spec, err)
		}
	}
	if p.Spec != "" {
		cron(&p.Spec)
	}
	for i := range p.Specs {
		cron(&p.Specs[i])
	}
}

func (c *checker) timeZone(name *string) {
	if _, err := time.LoadLocation(*name); err != nil {
		c.fail(name, `Invalid time zone %q: use a name such as "Europe/Paris"`, *name)
	}
}

func (c *checker) parameterized(p *model.Parameterized) {
	c.must(c.spec.Type.Finite(), p, `Parameterized job can only be used with "batch" or "sysbatch" scheduler`)
	c.oneOf(&p.Payload, "Unknown payload requirement:", "optional", "required", "forbidden")
	required := slices.Sorted(slices.Values(p.MetaRequired))
	for _, key := range p.MetaOptional {
		_, both := slices.BinarySearch(required, key)
		c.must(!both, &p.MetaOptional, "Required and optional meta keys should be disjoint, but both have %q", key)
	}
}

func (c *checker) multiregion(m *api.Multiregion) {
	c.oneOf(m.Strategy.OnFailure, "Invalid on_failure", "", "fail_all", "fail_local")
	var names set[string]
	for _, region := range m.Regions {
		c.must(names.add(region.Name), region, "Multiregion region %q can't be listed twice", region.Name)
		c.must(*region.Count >= 0, region, "Multiregion region %q can't have a negative count", region.Name)
	}
}
