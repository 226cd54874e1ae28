package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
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
		Name: "agent", Define: func(c *command.Call) func() error { return runAgent(c, config.Flags(c.Flags.FlagSet, c.Program)) },
		Summary: "Run a server, a client or both",
		Help:    "SIGINT or SIGTERM stops it in good order, and a second one at once. Tasks keep running, except with -dev. SIGHUP reloads its configuration.",
	}}
}

func runAgent(c *command.Call, load config.Load) func() error {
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
		command.Survive(syscall.SIGPIPE)

		starting, release := command.UntilInterrupted()
		a, err := agent.Start(starting, cfg, c.Out)
		release()
		if err != nil {
			return fmt.Errorf("starting the agent: %w", err)
		}
		if !cfg.LogJSON { // a collector expects nothing but JSON
			banner(c.Out, cfg, a)
		}
		leave, fault := awaitEnd(a, cfg, stop, reload)
		closed := make(chan error, 1)
		go func() {
			if leave { // which may take as long as a drain
				a.Leave()
			}
			closed <- a.Close()
		}()
		select {
		case err = <-closed:
		case <-stop:
			err = errors.New("interrupted before the agent had stopped")
		}
		return errors.Join(fault, err)
	}
}

func awaitEnd(a *agent.Agent, cfg *config.Agent, stop, reload <-chan os.Signal) (leave bool, fault error) {
	for {
		select {
		case <-reload:
			if err := a.Reload(); err != nil {
				a.Logger().Error("cannot reload the configuration; the old one stays", "error", err)
			}
		case received := <-stop:
			a.Logger().Info("stopping", slog.String("signal", received.String()))
			return received == os.Interrupt && cfg.LeaveOnInterrupt || received == syscall.SIGTERM && cfg.LeaveOnTerminate, nil
		case err := <-a.Failed():
			if errors.Is(err, agent.ErrLeft) {
				return false, nil
			}
			return false, fmt.Errorf("the agent failed: %w", err)
		}
	}
}

func banner(p *output.Printer, cfg *config.Agent, a *agent.Agent) {
	p.Styledf(output.Bold, "==> muster v%s agent started", version.Muster())
	p.Fields(func(r *output.Record) {
		if cfg.DiscoveryOnly {
			r.Add("Address", a.DiscoveryURL())
			r.Add("Node", cfg.Name)
			r.Add("Datacenter", cfg.Datacenter)
			r.Add("Server", cfg.Server.Enabled)
			return
		}
		r.Add("Address", a.URL())
		if cfg.UI.Enabled {
			r.Add("Web UI", a.URL()+"/ui")
		}
		if a.DiscoveryURL() != "" {
			r.Add("Discovery", a.DiscoveryURL())
		}
		if d := &cfg.Discovery; len(d.BindDNS) > 0 {
			r.Add("DNS", net.JoinHostPort(d.BindDNS[0], fmt.Sprint(d.Ports.DNS)))
		}
		if a.Founded() {
			r.Add("Tokens", cfg.TokensDir())
		}
		r.Add("Region", cfg.Region)
		r.Add("Datacenter", cfg.Datacenter)
		r.Add("Server", cfg.Server.Enabled)
		r.Add("Client", cfg.Client.Enabled)
		r.Add("Development", cfg.DevMode)
	})
}
