package consulcli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/consulwatch"
)

func watchCommands() []command.Command {
	return []command.Command{
		{Name: "event", Args: "[PAYLOAD]", Define: remote(fireEvent), Summary: "Send an event to the agents' watches"},
		{
			Name: "watch", Args: "[COMMAND...]", Define: remote(runWatch), Summary: "Run a command whenever something changes",
			Help: "The command gets the result as JSON on standard input, and its index in CONSUL_INDEX. If it fails, the watch ends. " +
				"Without a command, the result is printed once.",
		},
	}
}

func fireEvent(c *remoteCall) func() error {
	event := new(consul.UserEvent)
	c.Flags.StringVar(&event.Name, "name", "", "The event's `name`.")
	c.Flags.StringVar(&event.NodeFilter, "node", "", "Reach only the nodes whose name matches this `regexp`.")
	c.Flags.StringVar(&event.ServiceFilter, "service", "", "Reach only the nodes with a service that matches this `regexp`.")
	c.Flags.StringVar(&event.TagFilter, "tag", "", "With -service, only if one of its tags matches this `regexp`.")
	return func() error {
		if event.Name == "" {
			return errors.New("the event needs a -name")
		}
		if len(c.Args) > 0 {
			event.Payload = []byte(c.Args[0])
		}
		id, _, err := c.api.Event().Fire(event, nil)
		if err == nil {
			c.Out.Linef("Event ID: %s", id)
		}
		return err
	}
}

// shellFlag returns what turns the words of a command into the program to run.
func (c *remoteCall) shellFlag() func(words []string) []string {
	c.Flags.EndAtArguments = true
	shell := c.Flags.Bool("shell", true, "Have $SHELL run the command.")
	return func(words []string) []string {
		if *shell {
			return consulwatch.Shell(strings.Join(words, " "))
		}
		return words
	}
}

// watchFlags returns the watch's parameters, as an agent's configuration would give them.
func (c *remoteCall) watchFlags() map[string]any {
	params := map[string]any{}
	for name, usage := range map[string]string{
		"type":    "What to watch: the `type` key, keyprefix, services, nodes, service, checks, event, connect_roots or connect_leaf.",
		"key":     "The `key`, for the type key.",
		"prefix":  "The `prefix`, for the type keyprefix.",
		"service": "The service's `name`, for the types service, checks and connect_leaf.",
		"state":   "The checks' `state`, for the type checks.",
		"name":    "The event's `name`, for the type event.",
		"filter":  "Keep what matches this `expression`, for the types services, nodes, service and checks.",
	} {
		c.Flags.Func(name, usage, func(value string) error { params[name] = value; return nil })
	}
	c.Flags.Func("tag", "Keep the instances with this `tag`, for the type service; repeatable.", func(tag string) error {
		tags, _ := params["tag"].([]string)
		params["tag"] = append(tags, tag)
		return nil
	})
	c.Flags.Func("passingonly", "If `true`, keep only healthy instances, for the type service.", func(value string) (err error) {
		params["passingonly"], err = strconv.ParseBool(value)
		return err
	})
	return params
}

func runWatch(c *remoteCall) func() error {
	params, program := c.watchFlags(), c.shellFlag()
	return func() error {
		if c.stale {
			params["stale"] = true
		}
		if len(c.Args) > 0 {
			params["args"] = program(c.Args)
		}
		watch, err := consulwatch.Parse(params)
		if err != nil {
			return err
		}
		ctx, release := command.UntilInterrupted()
		defer release()
		if !watch.HasHandler() {
			result, err := watch.Once(ctx, c.api)
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(c.Out)
			encoder.SetIndent("", "    ")
			return encoder.Encode(result)
		}
		if _, err := c.api.Status().Leader(); command.Unreachable(err) { // from here on, errors are waited out
			return err
		}
		return watch.Follow(ctx, c.api, c.Err, func(index uint64, result any) error {
			if err := watch.Handle(ctx, index, result, os.Stdout, os.Stderr); err != nil && ctx.Err() == nil {
				return fmt.Errorf("the command failed: %w", err)
			}
			return nil
		})
	}
}
