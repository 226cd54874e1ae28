package validate

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

func (c *checker) group(g *model.TaskGroup) {
	c.must(g.Name != "", g, "Missing task group name")
	c.must(!strings.Contains(g.Name, "\x00"), g, "Task group name contains null character")
	c.must(g.Count >= 0, &g.Count, "Task group count can't be negative")
	c.must(g.ShutdownDelay == nil || *g.ShutdownDelay >= 0, &g.ShutdownDelay, "ShutdownDelay must be a positive value")
	c.must(g.MaxRunDuration == nil || *g.MaxRunDuration > 0, &g.MaxRunDuration, "max_run_duration must be greater than zero")
	c.amount(&g.EphemeralDisk.SizeMB, "DiskMB", 10)
	c.placement(g.Constraints, g.Affinities, g.Spreads)
	c.policies(g)
	if len(g.Volumes) > 0 {
		for _, name := range slices.Sorted(maps.Keys(g.Volumes)) {
			c.volume(g, name, g.Volumes[name])
		}
	}
	c.services(g, c.networks(g))

	c.must(len(g.Tasks) > 0, g, "Missing tasks for task group")
	var names set[string]
	leaders := 0
	for _, task := range g.Tasks {
		c.must(names.add(task.Name), task, "the group redefines a task of this name")
		if task.Leader {
			leaders++
			c.must(leaders == 1, &task.Leader, "Only one task may be marked as leader")
		}
		c.task(g, task)
	}
}

func (c *checker) amount(n *int, name string, least int) {
	if *n < least {
		c.fail(n, "minimum %s value is %d; got %d", name, least, *n)
	} else if *n > maxAmount {
		c.fail(n, "maximum %s value is %d; got %d", name, maxAmount, *n)
	}
}

// networks checks the group's networks and its tasks', and returns their port labels.
func (c *checker) networks(g *model.TaskGroup) (labels map[string]bool) {
	type binding struct {
		network string
		number  int
	}
	type label struct {
		name string
		task *model.Task
	}
	var (
		taken   map[binding]string
		defined map[label]bool
	)
	check := func(networks []model.Network, task *model.Task) {
		for i := range networks {
			network := &networks[i]
			c.network(network)
			if labels == nil {
				labels, taken, defined = map[string]bool{}, map[binding]string{}, map[label]bool{}
			}
			for kind, ports := range [][]model.Port{network.ReservedPorts, network.DynamicPorts} {
				for j := range ports {
					port := &ports[j]
					c.port(network, port, kind == 0)
					// Two tasks may each have a port of one name, since each sees only its own.
					c.must(!defined[label{port.Label, nil}] && !defined[label{port.Label, task}], port, "Port label %s already in use", port.Label)
					labels[port.Label], defined[label{port.Label, task}] = true, true
					if at := (binding{port.HostNetwork, port.Value}); port.Value > 0 {
						holder, held := taken[at]
						c.must(!held || port.IgnoreCollision, port, "Static port %d already reserved by port %q", port.Value, holder)
						taken[at] = port.Label
					}
				}
			}
		}
	}
	for i := 1; i < len(g.Networks); i++ {
		later := &g.Networks[i]
		c.must((later.Mode == "" || later.Mode == g.Network().Mode) && later.Hostname == "" && later.DNS == nil && later.CNI == nil, later,
			"a group is in one network, so only its first network block can have a mode, a hostname, dns or cni")
	}
	check(g.Networks, nil)
	for _, task := range g.Tasks {
		check(task.Resources.Networks, task)
	}
	return labels
}

func (c *checker) network(n *model.Network) {
	if !strings.HasPrefix(n.Mode, "cni/") && !slices.Contains([]string{"", "host", "bridge", "none"}, n.Mode) {
		c.warn(&n.Mode, "network mode %q is none of host, bridge, none and cni/NAME", n.Mode)
	}
	c.must(n.Hostname == "" || strings.Contains(n.Hostname, "${") || model.IsHostname(n.Hostname), &n.Hostname, "Hostname is not a valid DNS name: %.100q", n.Hostname)
	if n.CNI != nil {
		for _, key := range slices.Sorted(maps.Keys(n.CNI.Args)) {
			c.must(!strings.Contains(key+n.CNI.Args[key], ";"), n.CNI, "CNI argument %q cannot contain a semicolon", key)
		}
	}
}

func (c *checker) port(n *model.Network, p *model.Port, static bool) {
	c.must(p.Label != "" && !strings.ContainsAny(p.Label, "=\x00"), p, "Port label %q cannot be part of an environment variable's name", p.Label)
	c.must(p.Value >= 0, &p.Value, "Port %s (%d) cannot be negative", p.Label, p.Value)
	c.must(!static || p.Value != 0, p, "Port %s is static but has no number", p.Label)
	c.must(p.Value <= maxPort, &p.Value, "Port %s (%d) cannot be greater than %d", p.Label, p.Value, maxPort)
	c.must(p.To >= -1, &p.To, "Port %q cannot be mapped to negative value %d", p.Label, p.To)
	c.must(p.To <= maxPort, &p.To, "Port %q cannot be mapped to a port (%d) greater than %d", p.Label, p.To, maxPort)
	c.must(!p.IgnoreCollision || n.Mode == "" || n.Mode == "host", &p.IgnoreCollision, "Port %q collision may not be ignored on non-host network mode %q", p.Label, n.Mode)
}

func (c *checker) volume(g *model.TaskGroup, name string, v *api.VolumeRequest) {
	c.oneOf(&v.Type, "volume has unrecognized type", "", "host", "csi")
	c.must(v.Source != "", v, "volume %q has an empty source", name)
	c.advise(func() {
		c.oneOf(&v.AttachmentMode, "Invalid attachment mode", "", "file-system", "block-device")
		c.oneOf(&v.AccessMode, "Invalid access mode", "", "single-node-reader-only", "single-node-writer", "single-node-single-writer",
			"single-node-multi-writer", "multi-node-reader-only", "multi-node-single-writer", "multi-node-multi-writer")
	})
	if v.PerAlloc {
		c.must(g.Update == nil || g.Update.Canary == 0, v, "volume %q cannot be per_alloc when canaries are in use", name)
		c.must(c.spec.Type != model.System && c.spec.Type != model.SysBatch, v, "volume %q cannot be per_alloc for system or sysbatch jobs", name)
		c.must(!v.Sticky, v, "volume %q cannot be per_alloc and sticky at the same time", name)
	}
	if v.Type == "csi" { // which is refused as a whole
		return
	}
	c.must(!strings.HasPrefix(v.AccessMode, "multi-node"), &v.AccessMode, "host volumes cannot be mounted with %s access mode", v.AccessMode)
	c.must(v.MountOptions == nil, v, "host volumes cannot have mount options")
}
