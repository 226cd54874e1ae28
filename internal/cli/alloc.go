package cli

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func allocCommands() []command.Command {
	return []command.Command{
		{Name: "alloc", Summary: "Examine allocations"},
		{Name: "alloc checks", Args: "ALLOC", Define: remote(allocChecks), Summary: "Show the checks of an allocation's services"},
		{
			Name: "alloc exec", Alias: "exec", Args: "ALLOC COMMAND...", Define: remote(allocExec),
			Summary: "Run a command beside a task", Help: "It has the task's environment and isolation, and its exit code is this command's.",
		},
		{
			Name: "alloc fs", Alias: "fs", Args: "ALLOC [PATH]", Define: remote(allocFS),
			Summary: "List or print an allocation's files", Help: "PATH is within the allocation's folder, and by default is that folder.",
		},
		{
			Name: "alloc logs", Alias: "logs", Args: "ALLOC [TASK]", Define: remote(allocLogs),
			Summary: "Print a task's output", Help: "TASK may be left out if there is only one.",
		},
		{
			Name: "alloc restart", Args: "ALLOC [TASK]", Define: remote(allocRestart),
			Summary: "Restart an allocation's tasks where they are", Help: "Without TASK it restarts those that are running.",
		},
		{
			Name: "alloc signal", Args: "ALLOC [TASK]", Define: remote(allocSignal),
			Summary: "Send a signal to an allocation's tasks", Help: "Without TASK it goes to those that are running.",
		},
		{Name: "alloc status", Args: "[ALLOC]", Define: remote(allocStatus), Summary: "Show an allocation and its tasks"},
		{Name: "alloc stop", Args: "ALLOC", Define: remote(allocStop), Summary: "Stop an allocation and have it replaced"},
	}
}

func (c *remoteCall) findAlloc(prefix string) (*api.Allocation, error) {
	stub, err := finder[*api.AllocationListStub]{
		noun: "allocation", uuid: true, list: c.api.Allocations().List, table: c.allocTable,
		id: func(alloc *api.AllocationListStub) string { return alloc.ID },
	}.find(c, prefix)
	if err != nil {
		return nil, err
	}
	return c.wholeAlloc(stub)
}

func (c *remoteCall) wholeAlloc(stub *api.AllocationListStub) (*api.Allocation, error) {
	alloc, _, err := c.api.Allocations().Info(stub.ID, inNamespace(stub.Namespace))
	return alloc, err
}

func (c *remoteCall) allocTable(p *output.Printer, allocs []*api.AllocationListStub) {
	if len(allocs) == 0 {
		p.Linef("No allocations placed")
	}
	output.Table(p, allocs, func(r *output.Record, alloc *api.AllocationListStub) {
		r.Add("ID", c.id(alloc.ID))
		if c.verbose {
			r.Add("Eval ID", alloc.EvalID)
		}
		r.Add("Node ID", c.id(alloc.NodeID))
		if c.verbose {
			r.Add("Node Name", alloc.NodeName)
		}
		r.Add("Task Group", alloc.TaskGroup)
		r.Add("Version", alloc.JobVersion)
		r.Add("Desired", alloc.DesiredStatus)
		r.Add("Status", alloc.ClientStatus)
		r.Add("Created", c.age(alloc.CreateTime))
		r.Add("Modified", c.age(alloc.ModifyTime))
	})
}

// tasksOf returns the tasks that an allocation was placed to run.
func tasksOf(alloc *api.Allocation) []*api.Task {
	if alloc.Job == nil {
		return nil
	}
	return orZero(alloc.Job.LookupTaskGroup(alloc.TaskGroup)).Tasks
}
