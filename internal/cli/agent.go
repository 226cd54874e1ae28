package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster/muster/internal/agent"
	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/version"
)

func agentCommands() []command.Command {
	return []command.Command{{
		Name: "agent", Define: runAgent,
		Summary: "Run a server, a client or both",
		Help:    "SIGINT or SIGTERM stops it in good order, and a second one at once. Tasks keep running, except with -dev. SIGHUP reloads log_level and the certificates.",
	}}
}

func runAgent(c *command.Call) func() error {
	load := config.Flags(c.Flags.FlagSet, c.Program)
	return func() error {
		cfg, warnings, err := load()
		c.Warn(warnings...)
		if err != nil {
			return err
		}
		// Signals are caught before the start, so that an early one leaves nothing behind.
		stop, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
		signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
		signal.Notify(reload, syscall.SIGHUP)
		survive(syscall.SIGPIPE)

		starting, release := untilInterrupted()
		a, err := agent.Start(starting, cfg, c.Out)
		release()
		if err != nil {
			return fmt.Errorf("starting the agent: %w", err)
		}
		if !cfg.LogJSON { // a collector expects nothing but JSON
			banner(c.Out, cfg, a.URL())
		}
		fault := awaitEnd(a, cfg, load, stop, reload)
		closed := make(chan error, 1)
		go func() { closed <- a.Close() }()
		select {
		case err = <-closed:
		case <-stop:
			err = errors.New("interrupted before the agent had stopped")
		}
		return errors.Join(fault, err)
	}
}

func awaitEnd(a *agent.Agent, cfg *config.Agent, load configLoader, stop, reload <-chan os.Signal) (fault error) {
	for {
		select {
		case <-reload:
			reloadAgent(a, load)
		case received := <-stop:
			a.Logger().Info("stopping", slog.String("signal", received.String()))
			if received == os.Interrupt && cfg.LeaveOnInterrupt || received == syscall.SIGTERM && cfg.LeaveOnTerminate {
				a.Leave()
			}
			return nil
		case err := <-a.Failed():
			return fmt.Errorf("the agent failed: %w", err)
		}
	}
}

type configLoader = func() (cfg *config.Agent, warnings []string, err error)

func reloadAgent(a *agent.Agent, load configLoader) {
	cfg, _, err := load() // the warnings are about settings that a reload does not touch
	if err == nil {
		err = a.Reload(cfg)
	}
	if err != nil {
		a.Logger().Error("cannot reload the configuration; the old one stays", "error", err)
		return
	}
	a.Logger().Info("reloaded the log level; apart from the certificates, other settings need a restart")
}

func banner(p *output.Printer, cfg *config.Agent, url string) {
	p.Styledf(output.Bold, "==> muster v%s agent started", version.Muster)
	p.Fields(func(r *output.Record) {
		r.Add("Address", url)
		r.Add("Region", cfg.Region)
		r.Add("Datacenter", cfg.Datacenter)
		r.Add("Server", cfg.Server.Enabled)
		r.Add("Client", cfg.Client.Enabled)
		r.Add("Development", cfg.DevMode)
	})
}
