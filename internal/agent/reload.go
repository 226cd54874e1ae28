package agent

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/driver/exec"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/internal/vault"
)

// Validate finds the faults in those parts of a configuration that their own packages read. It opens no file and no port.
func Validate(cfg *config.Agent) error {
	_, errDefinitions := definitionsIn(&cfg.Discovery)
	_, errWatches := parseWatches(cfg.Discovery.Watches)
	faults := []error{errDefinitions, errWatches}
	if cfg.Server.Enabled {
		faults = append(faults, trust.Validate(&cfg.Discovery))
	}
	if cfg.Client.Enabled {
		faults = append(faults, exec.Settings(cfg.Exec).Validate())
	}
	return errors.Join(faults...)
}

// A change is a part of a reload that has been checked, and can no longer fail.
type change = func()

// Reload reads the configuration again, and takes from it what can change while the agent runs: all of that, or nothing.
func (a *Agent) Reload() error {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	if !a.running {
		return errors.New("the agent is stopping")
	}
	a.notifyReloading()
	defer a.notify("READY=1")
	if a.config.Reread == nil {
		return errors.New("this agent has no configuration to read")
	}
	cfg, warnings, err := a.config.Reread()
	if err != nil {
		return err
	}
	changes, err := a.prepare(cfg)
	if err != nil {
		return err
	}
	// This alone is checked as it is made, against what has been registered meanwhile.
	if err := a.reloadLocal(&cfg.Discovery); err != nil {
		return err
	}
	a.loaded.Store(cfg)
	for _, apply := range changes {
		apply()
	}
	for _, warning := range warnings {
		a.logger.Warn(warning)
	}
	a.logger.Info("reloaded the configuration")
	return nil
}

func (a *Agent) prepare(cfg *config.Agent) ([]change, error) {
	if err := Validate(cfg); err != nil {
		return nil, err
	}
	certificates, errCertificates := a.prepareTLS(&cfg.TLS)
	https, errHTTPS := a.prepareHTTPS(&cfg.Discovery.HTTPS)
	watches, errWatches := a.prepareWatches(cfg.Discovery.Watches)
	changes := []change{
		func() { a.log.SetLevel(cfg.LogLevel) },
		func() { a.metrics.Filter(cfg.Telemetry.PrefixFilter) },
		func() { a.discovery.tokens.Configure(cfg.Discovery.ACL.Tokens) },
		a.reconfigureDNS, certificates, https, watches,
	}
	faults := []error{errCertificates, errHTTPS, errWatches}
	for _, client := range a.vaultClients() {
		files, err := client.PrepareTLS(cfg.Vault)
		changes, faults = append(changes, files), append(faults, err)
	}
	if a.server != nil {
		changes = append(changes, func() { a.bootstrapEntries(cfg.Discovery.ConfigEntries) })
	}
	if a.node != nil {
		changes = append(changes, a.node.Remeasure)
	}
	return changes, errors.Join(faults...)
}

func (a *Agent) vaultClients() (clients []*vault.Client) {
	if a.server != nil && a.server.Vault != nil {
		clients = append(clients, a.server.Vault)
	}
	if a.vault != nil {
		clients = append(clients, a.vault)
	}
	return clients
}

func (a *Agent) bootstrapEntries(blocks config.Blocks) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := a.server.BootstrapEntries(ctx, blocks); err != nil {
		a.logger.Error("cannot write config_entries.bootstrap now; the next leader will", "error", err)
	}
}

// beginStopping waits for a reload that is under way, and refuses later ones.
func (a *Agent) beginStopping() {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	if a.running {
		a.running = false
		a.notify("STOPPING=1")
	}
}
