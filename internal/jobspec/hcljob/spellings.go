package hcljob

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec/diag"
	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/jobspec/lang"
)

// block decodes into target. The cases are the blocks that a file spells
// differently from the submitted form, or whose defaults are part of that form.
func (d *decoder) block(target any, block lang.Block) *diag.Origin {
	switch target := target.(type) {
	case *form.Job:
		return d.job(target, block)
	case *form.Group:
		return d.group(target, block)
	case *api.Task:
		return d.task(target, block)
	case *api.NetworkResource:
		return d.network(target, block)
	case *api.Constraint:
		return d.constraint(target, block)
	case *api.Affinity:
		return d.affinity(target, block)
	case *api.PeriodicConfig:
		origin := d.fields(target, block)
		if target.Spec != nil || target.Specs != nil {
			target.SpecType = new(api.PeriodicSpecCron)
		}
		return origin
	case *api.ScalingPolicy:
		target.Type = api.ScalingPolicyTypeHorizontal
		d.require(block, "max")
	case *api.Vault:
		*target = api.Vault{Env: new(true), DisableFile: new(false), ChangeMode: new("restart")}
	case *api.Template:
		*target = api.Template{ChangeMode: new("restart"), Perms: new("0644"), Splay: new(5 * time.Second), ErrMissingKey: new(false)}
	case *api.ChangeScript:
		*target = api.ChangeScript{Command: new(""), Args: []string{}, Timeout: new(5 * time.Second), FailOnError: new(false)}
	}
	return d.fields(target, block)
}

// forTasks is what a job or a group may say on behalf of its tasks.
type forTasks struct {
	Vault   *api.Vault    `hcl:"vault,block"`
	Secrets []*api.Secret `hcl:"secret,block"`
}

func (d *decoder) handDown(shared forTasks, tasks []*api.Task, block lang.Block) {
	if shared.Vault == nil && shared.Secrets == nil {
		return
	}
	// Each task gets a copy once the job is encoded.
	encoded, err := json.Marshal(shared)
	if err != nil {
		d.report.Errorf(block.TypeRange, "%v", err)
	}
	if !d.scope.Spend(block, len(tasks)*len(encoded)) {
		return
	}
	for _, task := range tasks {
		task.Vault = cmp.Or(task.Vault, shared.Vault)
		task.Secrets = append(task.Secrets, shared.Secrets...)
	}
}

func (d *decoder) job(job *form.Job, block lang.Block) *diag.Origin {
	var written struct {
		form.Job
		forTasks
		Label string      `hcl:",label"`
		Tasks []*api.Task `hcl:"task,block"`
	}
	origin := d.fields(&written, block)
	*job = written.Job
	job.ID, job.Name = cmp.Or(job.ID, new(written.Label)), cmp.Or(job.Name, new(written.Label))

	// A task outside any group is a group of its own.
	groups, groupOrigins := job.TaskGroups, origin.Take("TaskGroups")
	job.TaskGroups = nil
	for i, taskOrigin := range origin.Take("Tasks") {
		job.TaskGroups = append(job.TaskGroups, &form.Group{TaskGroup: api.TaskGroup{Name: new(written.Tasks[i].Name), Tasks: []*api.Task{written.Tasks[i]}}})
		groupOrigin := diag.NewOrigin(taskOrigin.Range)
		groupOrigin.Add("Tasks", taskOrigin)
		origin.Add("TaskGroups", groupOrigin)
	}
	job.TaskGroups = append(job.TaskGroups, groups...)
	origin.Add("TaskGroups", groupOrigins...)

	var tasks []*api.Task
	for _, group := range job.TaskGroups {
		tasks = append(tasks, group.Tasks...)
	}
	d.handDown(written.forTasks, tasks, block)
	return origin
}

func (d *decoder) group(group *form.Group, block lang.Block) *diag.Origin {
	var written struct {
		form.Group
		forTasks
	}
	origin := d.fields(&written, block)
	*group = written.Group
	d.handDown(written.forTasks, group.Tasks, block)
	return origin
}

func (d *decoder) task(task *api.Task, block lang.Block) *diag.Origin {
	var written struct {
		api.Task
		ScalingPolicies []*struct {
			api.ScalingPolicy
			Resource string `hcl:",label"`
		} `hcl:"scaling,block"`
	}
	origin := d.fields(&written, block)
	*task = written.Task

	unused := []string{"cpu", "mem"}
	for i, policy := range written.ScalingPolicies {
		if at := slices.Index(unused, policy.Resource); at >= 0 {
			unused = slices.Delete(unused, at, at+1)
		} else {
			d.report.Errorf(origin.Parts["ScalingPolicies"][i].Range, `a task may have one scaling "cpu" block and one scaling "mem" block`)
		}
		policy.Type = cmp.Or(policy.Type, "vertical_"+policy.Resource)
		task.ScalingPolicies = append(task.ScalingPolicies, &policy.ScalingPolicy)
	}

	task.Identities = nil
	for i, identityOrigin := range origin.Take("Identities") {
		identity := written.Identities[i]
		if task.Identity == nil && cmp.Or(identity.Name, "default") == "default" {
			task.Identity = identity
			origin.Add("Identity", identityOrigin)
		} else {
			task.Identities = append(task.Identities, identity)
			origin.Add("Identities", identityOrigin)
		}
	}
	return origin
}

// network sorts the port blocks into static and dynamic.
func (d *decoder) network(network *api.NetworkResource, block lang.Block) *diag.Origin {
	origin := d.fields(network, block)
	ports := network.DynamicPorts
	network.DynamicPorts = nil
	for i, portOrigin := range origin.Take("DynamicPorts") {
		if ports[i].Value > 0 {
			network.ReservedPorts = append(network.ReservedPorts, ports[i])
			origin.Add("ReservedPorts", portOrigin)
		} else {
			network.DynamicPorts = append(network.DynamicPorts, ports[i])
			origin.Add("DynamicPorts", portOrigin)
		}
	}
	return origin
}

// shorthands name an operator and its value in one argument.
type shorthands struct {
	Version        string `hcl:"version,optional"`
	Semver         string `hcl:"semver,optional"`
	Regexp         string `hcl:"regexp,optional"`
	SetContainsAny string `hcl:"set_contains_any,optional"`
	SetContainsAll string `hcl:"set_contains_all,optional"`
	SetContains    string `hcl:"set_contains,optional"`
}

func (d *decoder) expand(s shorthands, operator, value *string, block lang.Block) {
	used := ""
	for _, short := range [][2]string{
		{"version", s.Version}, {"semver", s.Semver}, {"regexp", s.Regexp},
		{"set_contains_any", s.SetContainsAny}, {"set_contains_all", s.SetContainsAll}, {"set_contains", s.SetContains},
	} {
		if short[1] == "" {
			continue
		}
		if used != "" {
			d.report.Warnf(block.TypeRange, "%s replaces %s; write one %s for each", short[0], used, block.Type)
		}
		used, *operator, *value = short[0], short[0], short[1]
	}
	*operator = cmp.Or(*operator, "=")
}

func (d *decoder) constraint(c *api.Constraint, block lang.Block) *diag.Origin {
	var written struct {
		api.Constraint
		shorthands
		DistinctHosts    *bool  `hcl:"distinct_hosts,optional"`
		DistinctProperty string `hcl:"distinct_property,optional"`
		IsSet            *bool  `hcl:"is_set,optional"`
		IsNotSet         *bool  `hcl:"is_not_set,optional"`
	}
	origin := d.fields(&written, block)
	*c = written.Constraint
	d.expand(written.shorthands, &c.Operand, &c.RTarget, block)
	if written.IsSet != nil || written.IsNotSet != nil {
		d.report.Warnf(block.TypeRange, `is_set and is_not_set have no effect as arguments; write operator = "is_set" or "is_not_set"`)
	}
	if written.DistinctHosts != nil {
		c.Operand, c.RTarget = api.ConstraintDistinctHosts, strconv.FormatBool(*written.DistinctHosts)
	}
	if written.DistinctProperty != "" {
		c.Operand, c.LTarget = api.ConstraintDistinctProperty, written.DistinctProperty
	}
	return origin
}

func (d *decoder) affinity(a *api.Affinity, block lang.Block) *diag.Origin {
	var written struct {
		api.Affinity
		shorthands
	}
	origin := d.fields(&written, block)
	*a = written.Affinity
	d.expand(written.shorthands, &a.Operand, &a.RTarget, block)
	return origin
}
