package agent

import (
	"errors"
	"path/filepath"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/consulapi"
	"github.com/muster/muster/internal/local"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
)

// openLocal starts the agent's own services and checks, if it serves discovery at all.
func (a *Agent) openLocal(api *consulapi.API) error {
	settings := &a.config.Discovery
	if !settings.Enabled {
		return nil
	}
	files, err := definitionsIn(settings)
	if err != nil {
		return err
	}
	cfg := local.Config{
		NodeName: api.Self.Name, NodeID: api.Self.NodeID, Catalog: api.Catalog(), Logger: a.logger,
		AgentToken: a.catalogToken, FileToken: a.discovery.tokens.Registration,
		ScriptChecks: settings.EnableScriptChecks, LocalScriptChecks: settings.EnableLocalScriptChecks,
		MaxOutput: settings.CheckOutputMaxSize, OutputInterval: settings.CheckUpdateInterval,
		SidecarPorts: [2]int{settings.SidecarMinPort, settings.SidecarMaxPort},
	}
	if a.config.DataDir != "" && !a.config.DevMode {
		cfg.Path = filepath.Join(a.config.DataDir, "registrations.db")
	}
	if api.Local, err = local.Open(cfg, files); err != nil {
		return err
	}
	a.discovery.tokens.OnChange(api.Local.Retry)
	a.undo = append(a.undo, api.Local.Close)
	return nil
}

func (a *Agent) reloadLocal(settings *config.Discovery) error {
	files, err := definitionsIn(settings)
	if err != nil || a.discovery.api.Local == nil {
		return err
	}
	return a.discovery.api.Local.Reload(files)
}

func definitionsIn(settings *config.Discovery) (local.Definitions, error) {
	if !settings.Enabled && len(settings.Services)+len(settings.Checks) > 0 {
		return local.Definitions{}, errors.New("discovery.services and discovery.checks need discovery.enabled = true")
	}
	services, errServices := registration.FromBlocks[registration.Service](settings.Services)
	checks, errChecks := registration.FromBlocks[registration.Check](settings.Checks)
	node := local.Description{Meta: model.NewLabels(settings.NodeMeta), TaggedAddresses: model.NewLabels(settings.TaggedAddresses)}
	return local.Definitions{Services: services, Checks: checks, Node: node, DiscardOutput: settings.DiscardCheckOutput}, errors.Join(errServices, errChecks)
}
