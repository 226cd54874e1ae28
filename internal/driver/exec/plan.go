package exec

import (
	"cmp"
	"os"
	"path"
	"slices"

	"github.com/muster/muster/internal/cgroup"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/sandbox"
)

// plan reads a task's config block and describes its sandbox.
func (d *Driver) plan(task driver.Task) (config, *sandbox.Spec, error) {
	c, err := driver.Decode[config](Name, task.Config)
	if err != nil {
		return c, nil, err
	}
	privileges, err := c.privileges(d.allowed)
	if err = cmp.Or(c.validate(d.settings), err); err != nil {
		return c, nil, driver.BadConfig(err)
	}
	c.WorkDir = cmp.Or(c.WorkDir, "/")
	spec := &sandbox.Spec{
		Root: task.Dir, Untrusted: path.Dir(task.Dir), Hidden: d.hidden, Mounts: mounts(task),
		HostPID: cmp.Or(c.PIDMode, d.settings.PIDMode) == "host", HostIPC: cmp.Or(c.IPCMode, d.settings.IPCMode) == "host",
		Group: cgroup.Group(path.Join(d.settings.CgroupParent, task.RunID)), Limits: limits(task), Privileges: privileges,
	}
	spec.Limits.Processes = cmp.Or(c.PidsLimit, d.settings.PidsLimit)
	for source, target := range d.settings.ChrootEnv {
		spec.Views = append(spec.Views, sandbox.Mount{Source: path.Clean(source), Target: path.Join("/", target)})
	}
	return c, spec, nil
}

func mounts(task driver.Task) []sandbox.Mount {
	// What is mounted on cannot be replaced, so local and tmp are mounted on themselves.
	all := []sandbox.Mount{{Source: path.Join(task.Dir, "../alloc"), Target: "/alloc"}, {Target: "/private"}}
	for _, name := range []string{"/local", "/secrets", "/tmp"} {
		all = append(all, sandbox.Mount{Source: task.Dir + name, Target: name})
	}
	for _, m := range task.Mounts {
		propagation := map[string]sandbox.Propagation{"host-to-task": sandbox.FromHost, "bidirectional": sandbox.BothWays}[m.Propagation]
		all = append(all, sandbox.Mount{Source: path.Clean(m.Source), Target: path.Join("/", m.Target), ReadOnly: m.ReadOnly, Propagation: propagation})
	}
	slices.SortStableFunc(all, func(a, b sandbox.Mount) int { return cmp.Compare(a.Target, b.Target) }) // outer ones first
	return all
}

func limits(task driver.Task) cgroup.Limits {
	asked := task.Resources
	l := cgroup.Limits{CPUShares: uint64(asked.CPU), Memory: int64(asked.MemoryMB) << 20}
	if len(task.Cores) > 0 { // of a weight that ordinary tasks on them cannot rival
		l.Cores, l.CPUShares = task.Cores.String(), 1<<18
	}
	if task.Alloc.Oversubscribed && asked.MemoryMaxMB != 0 {
		l.Reservation, l.Memory = l.Memory, int64(max(asked.MemoryMaxMB, 0))<<20 // -1 is no limit
	}
	return l
}

// arguments puts the task's own file, if it has one of that name, in the place of a command.
func arguments(task driver.Task, args []string) ([]string, error) {
	own, err := task.OwnProgram(args[0])
	if own != "" {
		args = append([]string{"/" + own}, args[1:]...)
	}
	return args, err
}

func environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		if name == "TMPDIR" && value == os.Getenv(name) { // the agent's is out of sight
			value = "/tmp"
		}
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}
