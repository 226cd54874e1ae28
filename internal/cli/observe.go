package cli

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func observeCommands() []command.Command {
	return []command.Command{
		{Name: "agent-info", Define: remote(agentInfo), Summary: "Show the state of an agent's parts"},
		{
			Name: "monitor", Define: remote(followAgentLog),
			Summary: "Follow an agent's log",
			Help:    "The level may be lower than the agent's own. If you read too slowly, lines are dropped, and a warning counts them.",
		},
		{Name: "operator metrics", Define: remote(operatorMetrics), Summary: "Print an agent's metrics"},
	}
}

func agentInfo(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		self, err := c.api.Agent().Self()
		if err != nil {
			return fmt.Errorf("asking the agent: %w", err)
		}
		if format.Chosen() {
			return format.Print(c.Out, self)
		}
		for _, part := range output.Keys(self.Stats) {
			c.Out.Linef("%s", part)
			for _, name := range output.Keys(self.Stats[part]) {
				c.Out.Linef("  %s = %s", name, self.Stats[part][name])
			}
		}
		return nil
	}
}

func followAgentLog(c *remoteCall) func() error {
	level := c.Flags.String("log-level", "INFO", "Show this `level` and above: TRACE, DEBUG, INFO, WARN or ERROR.")
	node := c.Flags.String("node-id", "", "Follow the `node` with this ID or prefix.")
	server := c.Flags.String("server-id", "", "Follow the `server` with this name or ID, or \"leader\".")
	asJSON := c.Flags.Bool("json", false, "Print a JSON object for each line.")
	c.Flags.Ignore("log-include-location", "muster's log does not name source files")
	return func() error {
		if *node != "" {
			found, err := c.findNode(*node)
			if err != nil {
				return err
			}
			*node = found.ID
		}
		ctx, release := command.UntilInterrupted()
		defer release()
		query := api.QueryOptions{Params: map[string]string{
			"log_level": *level, "node_id": *node, "server_id": *server, "log_json": strconv.FormatBool(*asJSON),
		}}
		frames, failed := c.api.Agent().Monitor(nil, query.WithContext(ctx))
		if frames == nil {
			return fmt.Errorf("following the log: %w", <-failed)
		}
		for frame := range frames {
			if c.Out.Linef("%s", strings.TrimSuffix(string(frame.Data), "\n")); c.Out.Failure() != nil {
				return c.Out.Failure()
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("the agent's log has ended: %w", <-failed)
	}
}

func operatorMetrics(c *remoteCall) func() error {
	format := c.formatFlags()
	pretty := c.Flags.Bool("pretty", false, "Indent the JSON.")
	syntax := c.Flags.String("format", "", "The `format`: json, or prometheus if the agent has prometheus_metrics.")
	return func() error {
		if format.Chosen() {
			if *syntax == "prometheus" {
				return errors.New("-format prometheus cannot go with -json or -t")
			}
			summary, _, err := c.api.Operator().MetricsSummary(nil)
			if err != nil {
				return fmt.Errorf("reading the metrics: %w", err)
			}
			return format.Print(c.Out, summary)
		}
		query := api.QueryOptions{Params: map[string]string{"format": *syntax}}
		if *pretty {
			query.Params["pretty"] = "1"
		}
		text, err := c.api.Operator().Metrics(&query)
		if err != nil {
			return fmt.Errorf("reading the metrics: %w", err)
		}
		_, err = fmt.Fprintf(c.Out, "%s\n", bytes.TrimSpace(text))
		return err
	}
}
