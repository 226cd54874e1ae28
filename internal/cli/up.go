package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"syscall"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/agent"
	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/up"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/jobspec"
)

func upCommands() []command.Command {
	return []command.Command{{
		Name: "up", Args: "FILE...", Define: runUp,
		Summary: "Run jobs on this machine and show their output",
		Help: "It starts a cluster of its own, and leaves nothing behind. Service, system, periodic and parameterized jobs " +
			"run until Ctrl-C. If all are batch or sysbatch jobs it ends when they do, with 0 or a failed task's exit code. It exits with 2 if a job cannot be placed.",
	}}
}

func runUp(c *command.Call) func() error {
	reader := jobFileFlags(c)
	return func() error {
		jobs, err := reader.checkAll(c.Args)
		if err != nil {
			return err
		}
		// No signal may end the process before the tasks: not a closed terminal or pipe either.
		ctx, release := command.UntilInterrupted(syscall.SIGHUP)
		defer release()
		command.Survive(syscall.SIGPIPE)

		a, err := startPrivateAgent(c.Err)
		if err != nil {
			return fmt.Errorf("starting the agent: %w", err)
		}
		c.Err.Linef("==> Agent started at %s", a.URL())
		result := superviseUp(ctx, c, a, jobs)
		if err := a.Close(); err != nil {
			return fmt.Errorf("stopping the agent: %w", err)
		}
		return result
	}
}

// checkAll reads the files and reports the problems of all at once.
func (r jobReader) checkAll(paths []string) (jobs []*jobspec.Parsed, err error) {
	var problems []error
	seen := map[string]string{} // paths by job
	for _, path := range paths {
		parsed, err := r.parse(path)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		warnings, err := parsed.Check()
		r.Warn(warnings...)
		id := orZero(parsed.Job.ID)
		if other, twice := seen[id]; twice && err == nil {
			err = fmt.Errorf("%s and %s both define job %q", other, path, id)
		}
		seen[id] = path
		jobs, problems = append(jobs, parsed), append(problems, err)
	}
	return jobs, errors.Join(problems...)
}

// startPrivateAgent prefers the default ports, where other commands look.
func startPrivateAgent(log io.Writer) (*agent.Agent, error) {
	configure := func() *config.Agent {
		cfg := config.Dev()
		cfg.Client.GCInterval, cfg.Client.KeepBatchLogs = 0, true // no log may go before it is shown
		cfg.LogLevel = slog.LevelWarn
		cfg.Limits.HTTPMaxConnsPerClient = 0 // each task's logs take two
		return cfg
	}
	a, err := agent.Start(context.Background(), configure(), log)
	if !errors.Is(err, syscall.EADDRINUSE) {
		return a, err
	}
	cfg := configure()
	cfg.Ports = config.Ports{}
	return agent.Start(context.Background(), cfg, log)
}

// superviseUp runs the jobs, and cuts that short if the agent fails.
func superviseUp(ctx context.Context, c *command.Call, a *agent.Agent, jobs []*jobspec.Parsed) error {
	client, err := api.NewClient(&api.Config{Address: a.URL()}) // not the cluster that the environment names
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- up.Run(ctx, c.Program, client, jobs, c.Out, c.Err) }()
	select {
	case err := <-done:
		return err
	case err := <-a.Failed():
		return fmt.Errorf("the agent failed: %w", err)
	}
}
