package cli

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func pluginCommands() []command.Command {
	return []command.Command{
		{Name: "plugin", Summary: "Examine storage plugins"},
		{
			Name: "plugin status", Args: "[PLUGIN]", Define: remote(pluginStatus),
			Summary: "List the CSI plugins", Help: "A muster cluster has none, since its volumes are host volumes.",
		},
	}
}

func pluginStatus(c *remoteCall) func() error {
	kind := c.Flags.String("type", "csi", "The `type` of plugin, which can only be csi.")
	c.Flags.Bool("short", false, "") // there is only the list
	format := c.formatFlags()
	c.verboseFlag()
	return func() error {
		if *kind != "csi" {
			return fmt.Errorf("-type must be csi, not %q", *kind)
		}
		var query api.QueryOptions
		if len(c.Args) > 0 {
			query.Prefix = c.Args[0]
		}
		plugins, _, err := c.api.CSIPlugins().List(&query)
		if err != nil {
			return err
		} else if len(c.Args) > 0 && len(plugins) == 0 {
			return noMatch{noun: "plugin", prefix: query.Prefix}
		}
		return printAs(c, format, plugins, pluginTable)
	}
}

func pluginTable(p *output.Printer, plugins []*api.CSIPluginListStub) {
	if len(plugins) == 0 {
		p.Linef("No CSI plugins")
	}
	output.Table(p, plugins, func(r *output.Record, plugin *api.CSIPluginListStub) {
		r.Add("ID", plugin.ID)
		r.Add("Provider", plugin.Provider)
		r.Add("Controllers Healthy/Expected", fmt.Sprintf("%d/%d", plugin.ControllersHealthy, plugin.ControllersExpected))
		r.Add("Nodes Healthy/Expected", fmt.Sprintf("%d/%d", plugin.NodesHealthy, plugin.NodesExpected))
	})
}
