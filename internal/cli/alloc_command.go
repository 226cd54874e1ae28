package cli

import (
	"cmp"
	"errors"

	"github.com/hashicorp/nomad/api"
)

// allocAndTask defines -task, and returns what finds the allocation and the task, if one is named.
func (c *remoteCall) allocAndTask() func() (*api.Allocation, string, error) {
	flagged := c.Flags.String("task", "", "The task's `name`.")
	c.verboseFlag()
	return func() (*api.Allocation, string, error) {
		task := *flagged
		if len(c.Args) > 1 {
			task = cmp.Or(task, c.Args[1])
		}
		alloc, err := c.findAlloc(c.Args[0])
		if err == nil && task != "" {
			task, err = chooseTask(alloc, task)
		}
		return alloc, task, err
	}
}

func allocRestart(c *remoteCall) func() error {
	all := c.Flags.Bool("all-tasks", false, "Start the group over, so that tasks that have finished run again too.")
	find := c.allocAndTask()
	return func() error {
		switch alloc, task, err := find(); {
		case err != nil:
			return err
		case *all && task != "":
			return errors.New("give either a task or -all-tasks, not both")
		case *all:
			return c.api.Allocations().RestartAllTasks(alloc, inNamespace(alloc.Namespace))
		default:
			return c.api.Allocations().Restart(alloc, task, inNamespace(alloc.Namespace))
		}
	}
}

func allocSignal(c *remoteCall) func() error {
	signal := c.Flags.String("s", "SIGKILL", "The `signal` to send, by default SIGKILL.")
	find := c.allocAndTask()
	return func() error {
		alloc, task, err := find()
		if err != nil {
			return err
		}
		return c.api.Allocations().Signal(alloc, inNamespace(alloc.Namespace), task, *signal)
	}
}
