package consulcli

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/version"
)

func agentCommands() []command.Command {
	return []command.Command{
		{Name: "version", Summary: "Print the version", Define: printVersion},
		{Name: "keygen", Summary: "Print a new gossip key", Define: Keygen},
		{Name: "info", Summary: "Show the agent's statistics", Define: remote(info)},
		{Name: "monitor", Summary: "Follow the agent's log", Define: remote(monitor)},
		{Name: "reload", Summary: "Have the agent read its configuration again", Define: remote(reload)},
	}
}

// prettyOrJSON defines -format. Its result prints the data, or has pretty do so.
func prettyOrJSON(c *command.Call) func(data any, pretty func()) error {
	format := c.Flags.String("format", "pretty", "The `format`: pretty or json.")
	return func(data any, pretty func()) error {
		switch *format {
		case "json":
			return c.Out.JSON(data)
		case "pretty":
			pretty()
			return nil
		}
		return fmt.Errorf("-format must be pretty or json, not %q", *format)
	}
}

func printVersion(c *command.Call) func() error {
	format := prettyOrJSON(c)
	return func() error {
		return format(struct{ Version, Revision, Prerelease, Muster string }{Version: version.Consul, Muster: version.Muster()}, func() {
			// Tools read the first line to learn which features they may use.
			c.Out.Linef("Consul v%s\nThis is muster v%s, which follows that release.", version.Consul, version.Muster())
		})
	}
}

func info(c *remoteCall) func() error {
	return func() error {
		var self struct{ Stats map[string]map[string]string }
		if _, err := c.api.Raw().Query("/v1/agent/self", &self, nil); err != nil {
			return err
		}
		for _, part := range output.Keys(self.Stats) {
			c.Out.Linef("%s:", part)
			for _, name := range output.Keys(self.Stats[part]) {
				_, _ = io.WriteString(c.Out, "\t") // Linef would escape it, and reports a failure
				c.Out.Linef("%s = %s", name, self.Stats[part][name])
			}
		}
		return nil
	}
}

func reload(c *remoteCall) func() error {
	return func() error {
		err := c.api.Agent().Reload()
		if err == nil {
			c.Out.Linef("Configuration reload triggered")
		}
		return err
	}
}

func monitor(c *remoteCall) func() error {
	level := c.Flags.String("log-level", "INFO", "Show the log from this `level`.")
	asJSON := c.Flags.Bool("log-json", false, "Show it as JSON.")
	return func() error {
		ctx, release := command.UntilInterrupted()
		defer release()
		monitor := c.api.Agent().Monitor
		if *asJSON {
			monitor = c.api.Agent().MonitorJSON
		}
		return c.followLog(ctx, monitor, *level, func(line string) error {
			c.Out.Linef("%s", line)
			return c.Out.Failure()
		})
	}
}

type logCall func(level string, stop <-chan struct{}, q *consul.QueryOptions) (chan string, error)

// followLog passes on each line of the agent's log until the context ends.
func (c *remoteCall) followLog(ctx context.Context, open logCall, level string, take func(line string) error) error {
	lines, err := open(level, ctx.Done(), c.query().WithContext(ctx))
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case line := <-lines:
			if line != "" {
				err = take(line)
			} else if ctx.Err() == nil { // an empty line is how the client reports the end
				err = errors.New("the agent has ended the log")
			}
		}
	}
	return err
}

// Keygen prints a new gossip key, which is the same for both faces.
func Keygen(c *command.Call) func() error {
	return func() error {
		key := make([]byte, 32)
		_, _ = rand.Read(key) // documented never to fail
		c.Out.Linef("%s", base64.StdEncoding.EncodeToString(key))
		return nil
	}
}
