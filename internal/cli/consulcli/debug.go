package consulcli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/muster/muster/internal/cli/capture"
	"github.com/muster/muster/internal/cli/command"
)

func debugCommands() []command.Command {
	return []command.Command{{
		Name: "debug", Define: remote(debug),
		Summary: "Record an agent's state, log and metrics in an archive",
		Help:    "It holds no tokens, keys or stored values. Ctrl-C ends the recording early and keeps it. What could not be read is listed in errors.txt.",
	}}
}

func debug(c *remoteCall) func() error {
	plan, series := capture.Plan{}, capture.Series{Folder: "interval"}
	c.Flags.DurationVar(&plan.Duration, "duration", 2*time.Minute, "Record for this `duration`, by default 2m.")
	c.Flags.DurationVar(&series.Interval, "interval", 30*time.Second, "Read the metrics after each `duration`, by default 30s.")
	c.Flags.StringVar(&plan.Folder, "output", "", "The `path` to write, without .tar.gz.")
	c.Flags.BoolVar(&plan.Archive, "archive", true, "Pack the files. On by default.")
	parts := c.Flags.List("capture", "Record only this `part`: agent, host, members, metrics or logs. May be repeated.")
	return func() error {
		if _, err := c.api.Status().Leader(); command.Unreachable(err) {
			return err
		}
		if plan.Folder == "" {
			plan.Folder = "consul-debug-" + capture.Stamp()
		}
		if len(*parts) == 0 {
			*parts = strings.Fields("agent host members metrics logs")
		}
		for _, part := range *parts {
			switch part {
			case "agent":
				plan.Once = append(plan.Once, c.reply("agent.json", "/v1/agent/self"))
			case "host":
				plan.Once = append(plan.Once, c.reply("host.json", "/v1/agent/host"))
			case "members", "cluster":
				plan.Once = append(plan.Once, c.reply("members.json", "/v1/agent/members"))
			case "metrics":
				series.Items = append(series.Items, c.reply("metrics.json", "/v1/agent/metrics"))
			case "logs":
				plan.Streams = append(plan.Streams, capture.Item{Name: "consul.log", Fetch: c.copyLog})
			case "pprof":
				c.Warn(`-capture=pprof has no effect: profiles are at /debug/pprof/, and "muster operator debug" takes them`)
			default:
				return fmt.Errorf("-capture must be agent, host, members, metrics or logs, not %q", part)
			}
		}
		plan.Series = []capture.Series{series}
		return plan.Run(c.Call)
	}
}

func (c *remoteCall) reply(name, route string) capture.Item {
	return capture.Item{Name: name, Fetch: func(ctx context.Context, file io.Writer) error {
		var reply json.RawMessage
		_, err := c.api.Raw().Query(route, &reply, c.query().WithContext(ctx))
		if err == nil {
			_, err = file.Write(reply)
		}
		return err
	}}
}

func (c *remoteCall) copyLog(ctx context.Context, file io.Writer) error {
	return c.followLog(ctx, c.api.Agent().Monitor, "TRACE", func(line string) error {
		_, err := fmt.Fprintln(file, line)
		return err
	})
}
