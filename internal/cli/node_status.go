package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// A nodeView shows a node as the flags of `node status` direct.
type nodeView struct {
	view
	short *bool
	stats *bool
}

func nodeStatus(c *remoteCall) func() error {
	v := nodeView{
		view{c, c.formatFlags()}, c.Flags.Bool("short", false, "Leave out a node's events and resources."),
		c.Flags.Bool("stats", false, "Measure what a node's machine and allocations use."),
	}
	self := c.Flags.Bool("self", false, "Show the agent's own node.")
	allocs := c.Flags.Bool("allocs", false, "In the list, count each node's running allocations.")
	system := c.Flags.Bool("os", false, "In the list, show each node's operating system.")
	quiet := c.Flags.Bool("quiet", false, "List only IDs.")
	query := c.pageFlags()
	c.uiFlag("/ui/clients")
	c.verboseFlag()
	return func() (err error) {
		switch {
		case *self && len(c.Args) > 0:
			return errors.New("give either -self or a node, not both")
		case *self:
			return v.showSelf()
		case len(c.Args) > 0:
			return v.show(c.Args[0])
		case *quiet && v.format.Chosen():
			return errors.New("-quiet cannot be combined with -json or -t")
		case *quiet:
			return printPage(c, v.format, query, c.api.Nodes().List, func(p *output.Printer, nodes []*api.NodeListStub) {
				for _, node := range nodes {
					p.Linef("%s", node.ID)
				}
			})
		}
		table := nodeTable{remoteCall: c, os: *system}
		if *system {
			query.Params["os"] = "true"
		}
		if *allocs {
			if table.running, err = c.runningByNode(); err != nil {
				return err
			}
		}
		return printPage(c, v.format, query, c.api.Nodes().List, table.print)
	}
}

func (c *remoteCall) runningByNode() (map[string]int, error) {
	allocs, _, err := c.api.Allocations().List(&api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Filter:    `ClientStatus == "running"`,
		Params:    map[string]string{"task_states": "false"},
	})
	counts := map[string]int{}
	for _, alloc := range allocs {
		counts[alloc.NodeID]++
	}
	return counts, err
}

func (v nodeView) showSelf() error {
	id, err := v.ownNodeID()
	if err != nil {
		return err
	}
	return v.show(id)
}

func (v nodeView) show(prefix string) error {
	stub, err := v.findNode(prefix)
	if err != nil {
		return err
	}
	v.showPage("/ui/clients/" + stub.ID)
	node, _, err := v.api.Nodes().Info(stub.ID, nil)
	if err != nil {
		return err
	}
	if v.format.Chosen() {
		return v.format.Print(v.Out, node)
	}
	allocs, _, err := v.api.Nodes().Allocations(node.ID, nil)
	if err != nil {
		return err
	}

	v.Out.Fields(func(r *output.Record) { v.describe(r, node) })
	if !*v.short {
		if v.verbose {
			v.drivers(node.Drivers)
		}
		v.events(node.Events)
		v.allocated(node, allocs)
	}
	if *v.stats {
		v.utilization(node, allocs)
	}
	stubs := make([]*api.AllocationListStub, len(allocs))
	for i, alloc := range allocs {
		stubs[i] = alloc.Stub()
	}
	v.Out.Heading("Allocations")
	v.allocTable(v.Out, stubs)
	if v.verbose {
		v.Out.Heading("Attributes")
		v.Out.Map(node.Attributes)
		v.Out.Heading("Meta")
		v.Out.Map(node.Meta)
	}
	return nil
}

func (v nodeView) describe(r *output.Record, node *api.Node) {
	r.Add("ID", node.ID)
	r.Add("Name", node.Name)
	r.Add("Node Pool", node.NodePool)
	r.Add("Class", node.NodeClass)
	r.Add("DC", node.Datacenter)
	r.Add("Drain", drainState(node))
	r.Add("Eligibility", node.SchedulingEligibility)
	r.Add("Status", node.Status)
	r.Add("CSI Controllers", strings.Join(output.Keys(node.CSIControllerPlugins), ","))
	r.Add("CSI Drivers", strings.Join(output.Keys(node.CSINodePlugins), ","))
	r.Add("Host Volumes", strings.Join(output.Keys(node.HostVolumes), ","))
	r.Add("Host Networks", strings.Join(output.Keys(node.HostNetworks), ","))

	var drivers []string
	for _, name := range output.Keys(node.Drivers) {
		switch driver := node.Drivers[name]; {
		case driver.Detected && driver.Healthy:
			drivers = append(drivers, name)
		case driver.Detected:
			drivers = append(drivers, name+" (unhealthy)")
		}
	}
	if *v.short {
		r.Add("Drivers", strings.Join(drivers, ","))
	} else if !v.verbose {
		r.Add("Driver Status", strings.Join(drivers, ","))
	}
}

func (v nodeView) drivers(drivers map[string]*api.DriverInfo) {
	v.Out.Heading("Drivers")
	output.Table(v.Out, output.Keys(drivers), func(r *output.Record, name string) {
		r.Add("Driver", name)
		r.Add("Detected", drivers[name].Detected)
		r.Add("Healthy", drivers[name].Healthy)
		r.Add("Message", drivers[name].HealthDescription)
		r.Add("Time", output.Time(drivers[name].UpdateTime))
	})
}

func (v nodeView) events(events []*api.NodeEvent) {
	v.Out.Heading("Node Events")
	slices.Reverse(events)
	output.Table(v.Out, events, func(r *output.Record, event *api.NodeEvent) {
		r.Add("Time", output.Time(event.Timestamp))
		r.Add("Subsystem", event.Subsystem)
		r.Add("Message", event.Message)
		if v.verbose {
			r.Add("Details", output.Pairs(event.Details, "%s: %s", ", "))
		}
	})
}

func (v nodeView) allocated(node *api.Node, allocs []*api.Allocation) {
	var cpu, memory, disk, count int64
	for _, alloc := range allocs {
		if alloc.ClientTerminalStatus() || alloc.ServerTerminalStatus() {
			continue
		}
		resources := orZero(alloc.AllocatedResources)
		count++
		disk += resources.Shared.DiskMB
		for _, task := range resources.Tasks {
			cpu += task.Cpu.CpuShares
			memory += task.Memory.MemoryMB
		}
	}
	total, reserved := orZero(node.NodeResources), orZero(node.ReservedResources)
	v.Out.Heading("Allocated Resources")
	output.Row(v.Out, func(r *output.Record) {
		r.Add("CPU", fmt.Sprintf("%d/%d MHz", cpu, total.Cpu.CpuShares-int64(reserved.Cpu.CpuShares)))
		r.Add("Memory", output.Megabytes(memory)+"/"+output.Megabytes(total.Memory.MemoryMB-int64(reserved.Memory.MemoryMB)))
		r.Add("Disk", output.Megabytes(disk)+"/"+output.Megabytes(total.Disk.DiskMB-int64(reserved.Disk.DiskMB)))
		r.Add("Alloc Count", count)
	})
}
