package docker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/moby/moby/api/types/container"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/engine"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/model"
)

const (
	nomadLabel = "com.hashicorp.nomad."
	allocLabel = nomadLabel + "alloc_id"
	// ownerLabel keeps a driver to its own containers where several agents, or Nomad, share an engine.
	ownerLabel = "muster.owner"
	runLabel   = "muster.run"
)

func (d *Driver) owner() string    { return d.NodeID.String() + "." + d.Name }
func (d *Driver) ownLabel() string { return ownerLabel + "=" + d.owner() }

func (d *Driver) owns(labels map[string]string) bool { return labels[ownerLabel] == d.owner() }

// A plan is a container in the making: the job's config block, with what the node adds and allows.
type plan struct {
	*Driver
	task   driver.Task
	config *taskconfig.Config
	spec   *engine.Spec
	host   *container.HostConfig
}

func (d *Driver) plan(ctx context.Context, task driver.Task, c *taskconfig.Config) (*engine.Spec, error) {
	spec, err := c.Spec()
	if err != nil {
		return nil, err
	}
	p := plan{d, task, c, spec, &spec.HostConfig}
	p.describe()
	p.keepLogs()
	for _, step := range []func() error{p.limit, p.confine, p.mount, func() error { return p.connect(ctx) }} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return spec, nil
}

// describe sets the user, the environment and the labels.
func (p plan) describe() {
	p.spec.User = p.task.Alloc.TaskGroup().Task(p.task.Name).User
	env := maps.Clone(p.task.Env)
	for label, port := range p.config.PortMap {
		if _, ok := env["NOMAD_PORT_"+label]; ok {
			env["NOMAD_PORT_"+label] = strconv.Itoa(port)
		}
	}
	maps.Copy(env, p.config.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		p.spec.Env = append(p.spec.Env, name+"="+env[name])
	}
	p.spec.Labels = map[string]string{}
	maps.Copy(p.spec.Labels, p.config.Labels)
	maps.Copy(p.spec.Labels, p.labels(p.task.Alloc, p.task.Name))
	p.spec.Labels[runLabel] = p.task.RunID
}

func (d *Driver) labels(alloc *model.Alloc, task string) map[string]string {
	labels := map[string]string{allocLabel: alloc.ID.String(), ownerLabel: d.owner()}
	for name, value := range map[string]string{
		"job_name": alloc.Job.Name, "job_id": alloc.Job.ID, "parent_job_id": alloc.Job.ParentID, "namespace": alloc.Job.Namespace,
		"task_group_name": alloc.Group, "task_name": task, "node_name": d.Node().Name, "node_id": d.NodeID.String(),
	} {
		if value != "" && matchesAny(d.Plugin.ExtraLabels, name) {
			labels[nomadLabel+name] = value
		}
	}
	return labels
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok })
}

// keepLogs has the engine keep as much as the task's own files do, for when the agent is away. It
// takes two large files, since an engine's follower skips a file that is rotated away while it reads another.
func (p plan) keepLogs() {
	logging := &p.host.LogConfig
	if logging.Type == "" && len(logging.Config) == 0 {
		*logging = container.LogConfig{Type: p.Plugin.Logging.Type, Config: p.Plugin.Logging.Config}
	}
	if logging.Type == "" || logging.Type == "nomad" { // as Podman's jobs call the default
		logging.Type = "json-file"
	}
	if limits := p.task.Logs.Limits; logging.Type == "json-file" && len(logging.Config) == 0 {
		half := min(max(limits.FileSize*int64(min(limits.Files, 1000))/2, 16<<20), 1<<30)
		logging.Config = map[string]string{"max-size": strconv.FormatInt(half, 10), "max-file": "2"}
	}
}

// limit turns the task's resources into those of a cgroup.
func (p plan) limit() error {
	host, c, asked := p.host, p.config, p.task.Resources
	perCore, mhz := max(1, p.Node().NodeResources.CPU.SharesOf(1)), int64(asked.CPU)
	if cores := p.task.Cores; len(cores) > 0 {
		if c.CpusetCPUs != "" {
			return driver.BadConfig(fmt.Errorf("a task that reserves cores cannot also set cpuset_cpus, here %q", c.CpusetCPUs))
		}
		host.CpusetCpus, mhz = cores.String(), perCore*int64(len(cores))
	}
	host.CPUShares = min(max(mhz, 2), 262144) // the kernel's bounds
	if c.CPUHardLimit {
		host.CPUPeriod = cmp.Or(c.CPUCFSPeriod, 100000)
		host.CPUQuota = max(host.CPUPeriod*mhz/perCore, 1000)
	}

	soft, hard := int64(asked.MemoryMB), c.MemoryHardLimit
	if p.task.Alloc.Oversubscribed {
		hard = max(hard, int64(asked.MemoryMaxMB))
	}
	if host.Memory = max(soft, hard) << 20; p.task.Alloc.Oversubscribed && asked.MemoryMaxMB < 0 {
		host.Memory = 0
	}
	if host.Memory != soft<<20 {
		host.MemoryReservation = cmp.Or(host.MemoryReservation, soft<<20)
	}
	host.MemorySwap = cmp.Or(host.MemorySwap, host.Memory) // which includes the memory, and so is no swap

	if most := p.Plugin.PidsLimit; most > 0 && c.PidsLimit > most {
		return fmt.Errorf("pids_limit is %d, and this node allows at most %d", c.PidsLimit, most)
	} else if limit := cmp.Or(c.PidsLimit, most); limit > 0 {
		host.PidsLimit = &limit
	}
	host.OomScoreAdj = cmp.Or(host.OomScoreAdj, p.Plugin.OOMScoreAdj)
	host.CgroupParent = p.Plugin.CgroupParent
	return nil
}
