package cli

import (
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func autopilotCommands() []command.Command {
	return []command.Command{
		{Name: "operator autopilot", Summary: "Show and change how the leader looks after the servers"},
		{Name: "operator autopilot get-config", Define: remote(autopilotGetConfig), Summary: "Show autopilot's settings"},
		{
			Name: "operator autopilot set-config", Define: remote(autopilotSetConfig),
			Summary: "Change autopilot's settings", Help: "Those without a flag stay as they are.",
		},
		{
			Name: "operator autopilot health", Define: remote(autopilotHealth),
			Summary: "Show the health of the servers", Help: "It exits with 1 unless all are healthy.",
		},
	}
}

func autopilotGetConfig(c *remoteCall) func() error {
	return func() error {
		config, _, err := c.api.Operator().AutopilotGetConfiguration(nil)
		if err != nil {
			return err
		}
		c.Out.Linef("CleanupDeadServers = %v\nLastContactThreshold = %v\nMaxTrailingLogs = %v\nMinQuorum = %v\nServerStabilizationTime = %v",
			config.CleanupDeadServers, config.LastContactThreshold, config.MaxTrailingLogs, config.MinQuorum, config.ServerStabilizationTime)
		c.Out.Linef("EnableRedundancyZones = %v\nDisableUpgradeMigration = %v\nEnableCustomUpgrades = %v",
			config.EnableRedundancyZones, config.DisableUpgradeMigration, config.EnableCustomUpgrades)
		return nil
	}
}

func autopilotFlags(f *flag.FlagSet, c *api.AutopilotConfiguration) {
	f.BoolVar(&c.CleanupDeadServers, "cleanup-dead-servers", c.CleanupDeadServers, "Remove servers that have failed.")
	f.DurationVar(&c.LastContactThreshold, "last-contact-threshold", c.LastContactThreshold, "The longest `time` that a healthy server goes without hearing from the leader.")
	f.Uint64Var(&c.MaxTrailingLogs, "max-trailing-logs", c.MaxTrailingLogs, "The `number` of entries that a healthy server may be behind.")
	f.UintVar(&c.MinQuorum, "min-quorum", c.MinQuorum, "The `number` of voters that autopilot never goes below.")
	f.DurationVar(&c.ServerStabilizationTime, "server-stabilization-time", c.ServerStabilizationTime, "The `time` that a server has to be healthy for before it gets a vote.")
	f.BoolVar(&c.EnableRedundancyZones, "enable-redundancy-zones", c.EnableRedundancyZones, "Keep one voter in each redundancy_zone.")
	f.BoolVar(&c.DisableUpgradeMigration, "disable-upgrade-migration", c.DisableUpgradeMigration, "Give votes without regard to versions.")
	f.BoolVar(&c.EnableCustomUpgrades, "enable-custom-upgrades", c.EnableCustomUpgrades, "Compare servers by their upgrade_version.")
}

func autopilotSetConfig(c *remoteCall) func() error {
	autopilotFlags(c.Flags.FlagSet, new(api.AutopilotConfiguration))
	c.Flags.Refuse("redundancy-zone-tag", "set redundancy_zone on each server, and pass -enable-redundancy-zones")
	c.Flags.Refuse("upgrade-version-tag", "set upgrade_version on each server, and pass -enable-custom-upgrades")
	return func() error {
		config, _, err := c.api.Operator().AutopilotGetConfiguration(nil)
		if err != nil {
			return err
		}
		c.Flags.Reapply(func(present *flag.FlagSet) { autopilotFlags(present, config) })
		updated, _, err := c.api.Operator().AutopilotCASConfiguration(config, nil)
		if err != nil {
			return err
		}
		if !updated {
			return errors.New("someone else changed the settings meanwhile; try again")
		}
		c.Out.Linef("Configuration updated!")
		return nil
	}
}

func autopilotHealth(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		health, _, err := c.api.Operator().AutopilotServerHealth(nil)
		// That status comes with the whole report, just when it is needed.
		if reply, ok := errors.AsType[api.UnexpectedResponseError](err); ok && reply.StatusCode() == http.StatusTooManyRequests &&
			json.Unmarshal([]byte(reply.Body()), &health) == nil {
			err = nil
		}
		if err != nil {
			return err
		}
		if format.Chosen() {
			err = format.Print(c.Out, health)
		} else {
			printHealth(c.Out, health)
		}
		if err == nil && !health.Healthy {
			return command.Exit(1)
		}
		return err
	}
}

func printHealth(p *output.Printer, health *api.OperatorHealthReply) {
	p.Linef("Healthy: %v\nFailureTolerance: %d\nLeader: %s", health.Healthy, health.FailureTolerance, health.Leader)
	if upgrade := health.Upgrade; upgrade != nil {
		p.Linef("Upgrade: %s (to %s)", upgrade.Status, upgrade.TargetVersion)
	}
	p.Linef("Voters:\n  %s\nServers:", strings.Join(health.Voters, "\n  "))
	zones := map[string]string{}
	for name, zone := range health.RedundancyZones {
		for _, id := range zone.Servers {
			zones[id] = name
		}
	}
	output.Table(p, health.Servers, func(r *output.Record, s api.ServerHealth) {
		r.Add("ID", s.ID)
		r.Add("Name", s.Name)
		r.Add("Address", s.Address)
		r.Add("SerfStatus", s.SerfStatus)
		r.Add("Version", s.Version)
		r.Add("Leader", s.Leader)
		r.Add("Voter", s.Voter)
		r.Add("Healthy", s.Healthy)
		r.Add("LastContact", s.LastContact)
		r.Add("LastTerm", s.LastTerm)
		r.Add("LastIndex", s.LastIndex)
		r.Add("StableSince", output.Time(s.StableSince))
		if len(zones) > 0 {
			r.Add("Zone", zones[s.ID])
		}
	})
}
