package validate

import (
	"strings"

	"github.com/muster/muster/internal/model"
)

const maxDependencies = 100

func (c *checker) dependencies() {
	job := c.spec
	c.must(len(job.DependsOn) <= maxDependencies, &job.DependsOn, "a job can have at most %d depends_on blocks", maxDependencies)
	var names set[string]
	for i := range job.DependsOn {
		d := &job.DependsOn[i]
		c.must(d.Job != "" && !strings.ContainsAny(d.Job, " \x00"), d, "depends_on %q: that cannot be the ID of a job", d.Job)
		c.must(d.Job != job.ID, d, "depends_on would make a cycle: %s -> %[1]s", job.ID)
		c.must(names.add(d.Job), d, "depends_on names job %q twice", d.Job)
		if d.Condition == "" {
			c.fail(d, "depends_on %q needs a condition: %q or %q", d.Job, model.WhenComplete, model.WhenHealthy)
		} else {
			c.oneOf(&d.Condition, "Unknown depends_on condition", model.WhenComplete, model.WhenHealthy)
		}
	}
}

func (c *checker) queue(p *model.Parameterized) {
	c.must(p.MaxRunning >= 0, &p.MaxRunning, "max_running cannot be negative; 0 is no limit")
	c.must(p.MaxRunning <= 0 || c.spec.Periodic == nil, &p.MaxRunning,
		"max_running cannot be used with periodic, since each dispatch is then a schedule that never ends")
}
