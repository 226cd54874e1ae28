package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/console"
)

func allocExec(c *remoteCall) func() error {
	c.Flags.EndAtArguments = true
	named := c.Flags.String("task", "", "The task's `name`, if there are several.")
	find, attach := c.allocFlags(), c.sessionFlags()
	return func() error {
		alloc, err := find()
		if err != nil {
			return err
		}
		task, err := chooseTask(alloc, *named)
		if err != nil {
			return err
		}
		return attach(func(ctx context.Context, s session) (int, error) {
			return c.api.Allocations().Exec(ctx, alloc, task, s.terminal, c.Args[1:], s.in, c.Out, c.Err, s.sizes, inNamespace(alloc.Namespace))
		})
	}
}

func jobAction(c *remoteCall) func() error {
	job := c.Flags.String("job", "", "The `job`, of which the newest running allocation is chosen.")
	prefix := c.Flags.String("alloc", "", "The allocation's `ID`.")
	group := c.Flags.String("group", "", "The group's `name`.")
	named := c.Flags.String("task", "", "The task's `name`.")
	attach := c.sessionFlags()
	return func() (err error) {
		action := c.Args[0]
		var alloc *api.Allocation
		switch {
		case *prefix != "":
			alloc, err = c.findAlloc(*prefix)
		case *job != "":
			alloc, err = c.allocWithAction(*job, *group, *named, action)
		default:
			return errors.New("give -job or -alloc")
		}
		if err != nil {
			return err
		}
		if !strings.HasPrefix(alloc.JobID, *job) || *group != "" && *group != alloc.TaskGroup {
			return fmt.Errorf("allocation %s is of group %q in job %q", c.id(alloc.ID), alloc.TaskGroup, alloc.JobID)
		}
		_, task, err := placeOfAction(alloc.Job, alloc.TaskGroup, *named, action)
		if err != nil {
			return err
		}
		return attach(func(ctx context.Context, s session) (int, error) {
			return c.api.Jobs().ActionExec(ctx, alloc, alloc.JobID, task, s.terminal, nil, action, s.in, c.Out, c.Err, s.sizes, inNamespace(alloc.Namespace))
		})
	}
}

func (c *remoteCall) allocWithAction(prefix, group, task, action string) (*api.Allocation, error) {
	stub, err := c.findJob(prefix)
	if err != nil {
		return nil, err
	}
	job, err := c.wholeJob(stub)
	if err != nil {
		return nil, err
	}
	if group, _, err = placeOfAction(job, group, task, action); err != nil {
		return nil, err
	}
	return c.allocOfJob(stub.ID, group)
}

// placeOfAction finds the one task that has an action, among those of any group and name that are given.
func placeOfAction(job *api.Job, group, task, action string) (foundGroup, foundTask string, _ error) {
	var places []string
	for _, g := range job.TaskGroups {
		for _, t := range g.Tasks {
			has := slices.ContainsFunc(t.Actions, func(a *api.Action) bool { return a.Name == action })
			if has && (group == "" || group == *g.Name) && (task == "" || task == t.Name) {
				foundGroup, foundTask, places = *g.Name, t.Name, append(places, *g.Name+"."+t.Name)
			}
		}
	}
	switch {
	case len(places) > 1:
		return "", "", fmt.Errorf("choose with -group and -task among the tasks that have the action %q: %s", action, strings.Join(places, ", "))
	case len(places) == 1:
		return foundGroup, foundTask, nil
	case task != "":
		return "", "", fmt.Errorf("action %q not found in task %q", action, task)
	case group != "":
		return "", "", fmt.Errorf("action %q not found in group %q", action, group)
	}
	return "", "", fmt.Errorf("action %q not found in job %q", action, *job.ID)
}

// A session is this end of a remote command.
type session struct {
	in       io.Reader
	terminal bool
	sizes    <-chan api.TerminalSize
}

// sessionFlags defines -i, -t and -e, and returns what runs a remote command as they direct, and takes on its exit code.
func (c *remoteCall) sessionFlags() func(func(context.Context, session) (int, error)) error {
	input := c.Flags.Bool("i", true, "Pass standard input on, which is the default.")
	terminal := c.Flags.Bool("t", false, "Give the command a terminal. It is the default if input and output are on one.")
	escape := c.Flags.String("e", "~", "The `character` that, at the start of a line and followed by a dot, ends a terminal's session; or \"none\".")
	return func(run func(context.Context, session) (int, error)) error {
		keyboard, onTerminal := console.Of(c.In)
		_, shownOnTerminal := console.Of(os.Stdout)
		s := session{in: c.In, terminal: *terminal || !c.Flags.Given("t") && *input && onTerminal && shownOnTerminal}
		switch {
		case len(*escape) != 1 && *escape != "none":
			return errors.New(`-e takes one character, or "none"`)
		case s.terminal && !*input:
			return errors.New("-t needs -i")
		case !*input:
			s.in = strings.NewReader("")
		}
		ctx, release := command.UntilInterrupted(syscall.SIGHUP)
		defer release()
		if s.terminal && onTerminal {
			restore, err := keyboard.MakeRaw()
			if err != nil {
				return err
			}
			defer restore()
			if s.sizes = keyboard.Sizes(ctx); *escape != "none" {
				s.in = console.Escaped(s.in, (*escape)[0])
			}
		}
		switch code, err := run(ctx, s); {
		case errors.Is(err, console.ErrEscaped), ctx.Err() != nil:
			return errors.New("the session was closed, which ends its command")
		case err != nil:
			return fmt.Errorf("failed to exec into task: %w", err)
		case code != 0:
			return command.Exit(code)
		}
		return nil
	}
}
