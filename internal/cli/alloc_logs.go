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
	tail := c.Flags.Bool("tail", false, "Start near the end: 10 lines before it, or as -n or -c says.")
	lines := c.Flags.Uint("n", 10, "Start this `number` of lines before the end.")
	size := c.Flags.Uint("c", 0, "Start this `number` of bytes before the end.")
	task := c.Flags.String("task", "", "The task's `name`.")
	byJob := c.Flags.Bool("job", false, "Take ALLOC as a job, and choose its newest allocation, a running one if it can.")
	group := c.Flags.String("group", "", "With -job, choose within the group with this `name`.")
	c.verboseFlag()

	copyLog := func(ctx context.Context, log watch.Log, w io.Writer) error {
		switch {
		case c.given("c"):
			log.Origin, log.Offset = api.OriginEnd, int64(*size)
		case c.given("n") || *tail:
			last, err := c.lastLines(ctx, log, *lines)
			if err != nil {
				return err
			}
			if !log.Follow {
				_, err = w.Write(last)
				return err
			}
			log.Origin, log.Offset = api.OriginEnd, int64(len(last))
		}
		return log.Copy(ctx, c.api, w)
	}
	return func() (err error) {
		switch {
		case c.given("n") && c.given("c"):
			return errors.New("give either -n or -c, not both")
		case *group != "" && !*byJob:
			return errors.New("-group needs -job")
		case len(c.Args) > 1 && *task == "":
			*task = c.Args[1]
		}
		log := watch.Log{Origin: api.OriginStart, Follow: *follow, Warn: c.Warn}
		if *byJob {
			log.Alloc, err = c.allocOfJob(c.Args[0], *group)
		} else {
			log.Alloc, err = c.findAlloc(c.Args[0])
		}
		if err != nil {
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

// lastLines reads ever more of a log's end until it holds the lines, since the API counts only bytes.
func (c *remoteCall) lastLines(ctx context.Context, log watch.Log, count uint) ([]byte, error) {
	log.Origin, log.Follow = api.OriginEnd, false
	for log.Offset = 16 << 10; ; log.Offset *= 4 {
		var end bytes.Buffer
		if err := log.Copy(ctx, c.api, &end); err != nil {
			return nil, err
		}
		lines := slices.Collect(bytes.Lines(end.Bytes()))
		if uint(len(lines)) > count { // one more, as the first may be cut
			return bytes.Join(lines[len(lines)-int(count):], nil), nil
		}
		if int64(end.Len()) < log.Offset {
			return end.Bytes(), nil
		}
	}
}
