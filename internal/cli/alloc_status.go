package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// An allocView shows an allocation as the flags of `alloc status` direct.
type allocView struct {
	view
	short *bool
	stats *bool
}

func allocStatus(c *remoteCall) func() error {
	v := allocView{
		view{c, c.formatFlags()}, c.Flags.Bool("short", false, "Show only the latest event of each task."),
		c.Flags.Bool("stats", false, "Show each running task's use of CPU and memory in detail."),
	}
	c.uiFlag("/ui/allocations")
	c.verboseFlag()
	return func() error {
		if len(c.Args) == 0 {
			return printList(c, v.format, c.api.Allocations().List)
		}
		return v.show(c.Args[0])
	}
}

func (v allocView) show(prefix string) error {
	alloc, err := v.findAlloc(prefix)
	if err != nil {
		return err
	}
	v.showPage("/ui/allocations/" + alloc.ID)
	switch {
	case v.format.Chosen():
		return v.format.Print(v.Out, alloc)
	case *v.short:
		v.brief(alloc)
		return nil
	}
	var followup *api.Evaluation
	if alloc.FollowupEvalID != "" && alloc.NextAllocation == "" {
		if followup, _, err = v.api.Evaluations().Info(alloc.FollowupEvalID, inNamespace(alloc.Namespace)); err != nil && !notFound(err) {
			return err
		}
	}
	v.Out.Fields(func(r *output.Record) { v.describe(r, alloc, orZero(followup).WaitUntil) })
	resources := orZero(alloc.AllocatedResources)
	if ports := resources.Shared.Ports; len(ports) > 0 {
		if networks := resources.Shared.Networks; len(networks) > 0 && networks[0].Mode != "" {
			v.Out.Heading("Allocation Addresses (mode = %q):", networks[0].Mode)
		} else {
			v.Out.Heading("Allocation Addresses:")
		}
		output.Table(v.Out, ports, func(r *output.Record, port api.PortMapping) {
			address := net.JoinHostPort(port.HostIP, strconv.Itoa(port.Value))
			if port.To > 0 {
				address += fmt.Sprintf(" -> %d", port.To)
			}
			r.Add("Label", "*"+port.Label)
			r.Add("Dynamic", "yes") // Nomad says so of static ports too
			r.Add("Address", address)
		})
	}
	if err := v.checkTable(alloc); err != nil {
		return err
	}
	usage := v.usageOf(alloc)
	for _, name := range output.Keys(alloc.TaskStates) {
		v.Out.Heading("Task %q is %q", name, alloc.TaskStates[name].State)
		used := orZero(usage.Tasks[name]).ResourceUsage
		v.taskResources(orZero(resources.Tasks[name]), resources.Shared.DiskMB, used)
		if *v.stats && used != nil {
			printUsage(v.Out, used)
		}
		v.taskEvents(alloc.TaskStates[name])
	}
	if scores := orZero(alloc.Metrics).ScoreMetaData; v.verbose && len(scores) > 0 {
		v.scores(scores)
	}
	return nil
}

func (v allocView) describe(r *output.Record, alloc *api.Allocation, rescheduleAt time.Time) {
	r.Add("ID", alloc.ID)
	r.Add("Eval ID", v.id(alloc.EvalID))
	r.Add("Name", alloc.Name)
	r.Add("Node ID", v.id(alloc.NodeID))
	r.Add("Node Name", alloc.NodeName)
	r.Add("Job ID", alloc.JobID)
	r.Add("Job Version", orZero(orZero(alloc.Job).Version))
	r.Add("Client Status", alloc.ClientStatus)
	r.Add("Client Description", alloc.ClientDescription)
	r.Add("Desired Status", alloc.DesiredStatus)
	r.Add("Desired Description", alloc.DesiredDescription)
	if network := orZero(alloc.NetworkStatus); network.Address+network.AddressIPv6 != "" {
		r.Add("Network Address", strings.TrimSpace(network.Address+" "+network.AddressIPv6))
	}
	r.Add("Created", v.age(alloc.CreateTime))
	r.Add("Modified", v.age(alloc.ModifyTime))
	if alloc.DeploymentID != "" {
		status := orZero(alloc.DeploymentStatus)
		r.Add("Deployment ID", v.id(alloc.DeploymentID))
		r.Add("Deployment Health", health(status))
		if status.Canary {
			r.Add("Canary", true)
		}
	}
	if len(orZero(alloc.RescheduleTracker).Events) > 0 {
		if used, allowed := alloc.RescheduleInfo(time.Unix(0, alloc.ModifyTime)); allowed > 0 {
			r.Add("Reschedule Attempts", fmt.Sprintf("%d/%d", used, allowed))
		}
	}
	if alloc.NextAllocation != "" {
		r.Add("Replacement Alloc ID", v.id(alloc.NextAllocation))
	}
	if rescheduleAt.After(time.Now()) {
		r.Add("Reschedule Eligibility", v.age(rescheduleAt.UnixNano()))
	}
	if metrics := alloc.Metrics; v.verbose && metrics != nil {
		r.Add("Evaluated Nodes", metrics.NodesEvaluated)
		r.Add("Filtered Nodes", metrics.NodesFiltered)
		r.Add("Exhausted Nodes", metrics.NodesExhausted)
		r.Add("Allocation Time", metrics.AllocationTime)
		r.Add("Failures", metrics.CoalescedFailures)
	}
}

func health(status api.AllocDeploymentStatus) string {
	switch {
	case status.Healthy == nil:
		return "unset"
	case *status.Healthy:
		return "healthy"
	}
	return "unhealthy"
}

func (v allocView) brief(alloc *api.Allocation) {
	v.Out.Fields(func(r *output.Record) {
		r.Add("ID", alloc.ID)
		r.Add("Name", alloc.Name)
		r.Add("Created", v.age(alloc.CreateTime))
		r.Add("Modified", v.age(alloc.ModifyTime))
	})
	v.Out.Heading("Tasks")
	output.Table(v.Out, tasksOf(alloc), func(r *output.Record, task *api.Task) {
		state, last := orZero(alloc.TaskStates[task.Name]), &api.TaskEvent{}
		if len(state.Events) > 0 {
			last = state.Events[len(state.Events)-1]
		}
		r.Add("Name", task.Name)
		r.Add("State", state.State)
		r.Add("Last Event", last.Type)
		r.Add("Time", output.Time(time.Unix(0, last.Time)))
		r.Add("Lifecycle", cmp.Or(orZero(task.Lifecycle).Hook, "main"))
	})
}

func (v allocView) taskResources(task api.AllocatedTaskResources, diskMB int64, used *api.ResourceUsage) {
	var addresses []string
	for _, network := range task.Networks {
		for _, port := range slices.Concat(network.DynamicPorts, network.ReservedPorts) {
			addresses = append(addresses, port.Label+": "+net.JoinHostPort(network.IP, strconv.Itoa(port.Value)))
		}
	}
	cpu, memory := fmt.Sprintf("%d MHz", task.Cpu.CpuShares), output.Megabytes(task.Memory.MemoryMB)
	if used != nil {
		cpu, memory = fmt.Sprintf("%.0f/%s", orZero(used.CpuStats).TotalTicks, cpu), humanize.IBytes(memoryIn(used))+"/"+memory
	}
	v.Out.Linef("Task Resources:")
	output.Row(v.Out, func(r *output.Record) {
		r.Add("CPU", cpu)
		r.Add("Memory", memory)
		r.Add("Disk", output.Megabytes(diskMB))
		r.Add("Addresses", strings.Join(addresses, ", "))
	})
}

func (v allocView) taskEvents(state *api.TaskState) {
	v.Out.Linef("\nTask Events:")
	v.Out.Fields(func(r *output.Record) {
		r.Add("Started At", output.Time(state.StartedAt))
		r.Add("Finished At", output.Time(state.FinishedAt))
		r.Add("Total Restarts", state.Restarts)
		r.Add("Last Restart", output.Time(state.LastRestart))
	})
	v.Out.Linef("\nRecent Events:")
	slices.Reverse(state.Events)
	output.Table(v.Out, state.Events, func(r *output.Record, event *api.TaskEvent) {
		r.Add("Time", output.Time(time.Unix(0, event.Time)))
		r.Add("Type", event.Type)
		r.Add("Description", cmp.Or(event.DisplayMessage, event.Message))
	})
}

func (v allocView) scores(nodes []*api.NodeScoreMeta) {
	v.Out.Heading("Placement Metrics")
	all := map[string]float64{} // a part may count on some nodes only
	for _, node := range nodes {
		maps.Copy(all, node.Scores)
	}
	parts := output.Keys(all)
	output.Table(v.Out, nodes, func(r *output.Record, node *api.NodeScoreMeta) {
		r.Add("Node", node.NodeID)
		for _, part := range parts {
			r.Add(part, fmt.Sprintf("%.3g", node.Scores[part]))
		}
		r.Add("final score", fmt.Sprintf("%.3g", node.NormScore))
	})
}
