package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/cli/watch"
)

func allocLogs(c *remoteCall) func() error {
	stdout := c.Flags.Bool("stdout", false, "Print standard output, which is the default.")
	stderr := c.Flags.Bool("stderr", false, "Print standard error.")
	follow := c.Flags.Bool("f", false, "Wait for more. Unless a stream is chosen, follow both.")
	tail := c.tailFlags()
	task := c.Flags.String("task", "", "The task's `name`.")
	find := c.allocFlags()
	c.verboseFlag()

	copyLog := func(ctx context.Context, log watch.Log, w io.Writer) error {
		if tail.wanted() {
			log.Origin = api.OriginEnd
			last, err := tail.read(func(size int64) ([]byte, error) {
				var end bytes.Buffer
				part := log
				part.Offset, part.Follow = size, false
				err := part.Copy(ctx, c.api, &end)
				return end.Bytes(), err
			})
			if err != nil {
				return err
			}
			if !log.Follow {
				_, err = w.Write(last)
				return err
			}
			log.Offset = int64(len(last))
		}
		return log.Copy(ctx, c.api, w)
	}
	return func() (err error) {
		if err := tail.check(); err != nil {
			return err
		}
		if len(c.Args) > 1 && *task == "" {
			*task = c.Args[1]
		}
		log := watch.Log{Origin: api.OriginStart, Follow: *follow, Warn: c.Warn}
		if log.Alloc, err = find(); err != nil {
			return err
		}
		if log.Task, err = chooseTask(log.Alloc, *task); err != nil {
			return err
		}

		// A stream that is asked for alone goes to standard output, ready for a pipe.
		targets := map[string]io.Writer{api.FSLogNameStdout: c.Out}
		if *stdout && *stderr || *follow && !*stdout && !*stderr {
			targets[api.FSLogNameStderr] = c.Err
		} else if *stderr {
			targets = map[string]io.Writer{api.FSLogNameStderr: c.Out}
		}
		streams, ctx := errgroup.WithContext(context.Background())
		for stream, w := range targets {
			log := log
			log.Stream = stream
			streams.Go(func() error { return copyLog(ctx, log, w) })
		}
		return streams.Wait()
	}
}

// allocFlags defines -job and -group, and returns what finds the allocation that the first argument stands for.
func (c *remoteCall) allocFlags() func() (*api.Allocation, error) {
	byJob := c.Flags.Bool("job", false, "Take ALLOC as a job, and choose its newest allocation, a running one if it can.")
	group := c.Flags.String("group", "", "With -job, choose within the group with this `name`.")
	return func() (*api.Allocation, error) {
		switch {
		case *byJob:
			return c.allocOfJob(c.Args[0], *group)
		case *group != "":
			return nil, errors.New("-group needs -job")
		}
		return c.findAlloc(c.Args[0])
	}
}

func (c *remoteCall) allocOfJob(prefix, group string) (*api.Allocation, error) {
	job, err := c.findJob(prefix)
	if err != nil {
		return nil, err
	}
	allocs, _, err := c.api.Jobs().Allocations(job.ID, false, inNamespace(job.Namespace))
	if err != nil {
		return nil, err
	}
	where := ""
	if group != "" {
		allocs = slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return a.TaskGroup != group })
		where = fmt.Sprintf(" in group %q", group)
	}
	if len(allocs) == 0 {
		return nil, fmt.Errorf("job %q has no allocations%s", job.ID, where)
	}
	running := slices.IndexFunc(allocs, func(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusRunning })
	return c.wholeAlloc(allocs[max(running, 0)])
}

func chooseTask(alloc *api.Allocation, wanted string) (string, error) {
	var names []string
	for _, task := range tasksOf(alloc) {
		names = append(names, task.Name)
	}
	switch {
	case slices.Contains(names, wanted):
		return wanted, nil
	case wanted != "":
		return "", fmt.Errorf("%s has no task %q; it has %s", alloc.Name, wanted, strings.Join(names, ", "))
	case len(names) == 1:
		return names[0], nil
	}
	return "", fmt.Errorf("name one of the tasks of %s: %s", alloc.Name, strings.Join(names, ", "))
}
