package consulcli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/intention"
)

func intentionCommands() []command.Command {
	const one = "SOURCE [DESTINATION]"
	const oneHelp = "A lone argument is an intention's ID."
	return []command.Command{
		{Name: "intention", Summary: "Say which services may connect to which"},
		{
			Name: "intention create", Args: "SOURCE [DESTINATION...]", Define: remote(intentionCreate),
			Summary: "Allow or deny one service's connections to another", Help: "Either may be * for all. With -file, the arguments are files of JSON.",
		},
		{Name: "intention delete", Args: one, Define: remote(intentionDelete), Summary: "Delete an intention", Help: oneHelp},
		{Name: "intention get", Args: one, Define: remote(intentionGet), Summary: "Show an intention", Help: oneHelp},
		{
			Name: "intention check", Args: "SOURCE DESTINATION", Define: remote(intentionCheck), Failure: 2,
			Summary: "Say whether a connection is allowed", Help: "The exit code is 0 if it is, 1 if not, and 2 for an error.",
		},
		{Name: "intention match", Args: "SERVICE", Define: remote(intentionMatch), Summary: "List a service's intentions, in the order they are tried"},
		{Name: "intention list", Define: remote(intentionList), Summary: "List all intentions"},
	}
}

func intentionCreate(c *remoteCall) func() error {
	allow, deny := c.Flags.Bool("allow", false, "Allow the connections, as by default."), c.Flags.Bool("deny", false, "Deny them.")
	files := c.Flags.Bool("file", false, "Read intentions from the files named.")
	replace := c.Flags.Bool("replace", false, "Replace one that there is between the two.")
	meta := c.Flags.Pairs("meta", "Label it with `key=value`; repeatable.")
	return func() error {
		switch {
		case *allow && *deny:
			return errors.New("give only one of -allow and -deny")
		case *files && (*allow || *deny || len(meta) > 0):
			return errors.New("with -file, the action and the meta come from the file")
		case !*files && len(c.Args) != 2:
			return errors.New("give a source and a destination")
		case *deny:
			return c.createIntention(&consul.Intention{SourceName: c.Args[0], DestinationName: c.Args[1], Action: "deny", Meta: meta}, *replace)
		case !*files:
			return c.createIntention(&consul.Intention{SourceName: c.Args[0], DestinationName: c.Args[1], Action: "allow", Meta: meta}, *replace)
		}
		for _, path := range c.Args {
			wanted, err := readJSONSpec[consul.Intention](c.Call, path)
			if err == nil {
				err = c.createIntention(&wanted, *replace)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func readJSONSpec[T any](c *command.Call, path string) (value T, _ error) {
	file, err := input.ReadSpec(c, path)
	if err != nil {
		return value, err
	}
	return input.DecodeJSON[T](file)
}

func (c *remoteCall) createIntention(wanted *consul.Intention, replace bool) error {
	var errSource, errDestination error
	wanted.SourceName, errSource = intention.ParseName(wanted.SourceName)
	wanted.DestinationName, errDestination = intention.ParseName(wanted.DestinationName)
	err := errors.Join(errSource, errDestination)
	var old *consul.Intention
	if err == nil && replace {
		old, _, err = c.api.Connect().IntentionGetExact(wanted.SourceName, wanted.DestinationName, nil)
	}
	if err == nil && old != nil {
		_, err = c.api.Connect().IntentionUpsert(wanted, nil)
	} else if err == nil {
		_, _, err = c.api.Connect().IntentionCreate(wanted, nil) //nolint:staticcheck // the only call that never replaces one
	}
	if err != nil {
		return fmt.Errorf("creating intention %q: %w", wanted, err)
	}
	c.Out.Linef("Created: %s", wanted)
	return nil
}

func (c *remoteCall) namedIntention() (found *consul.Intention, err error) {
	if len(c.Args) == 1 {
		found, _, err = c.api.Connect().IntentionGet(c.Args[0], c.query()) //nolint:staticcheck // there is no other by ID
	} else {
		found, _, err = c.api.Connect().IntentionGetExact(c.Args[0], c.Args[1], c.query())
	}
	if err == nil && found == nil {
		err = fmt.Errorf("intention %s not found", strings.Join(c.Args, " => "))
	}
	return found, err
}

func intentionDelete(c *remoteCall) func() error {
	return func() error {
		found, err := c.namedIntention()
		if err == nil {
			_, err = c.api.Connect().IntentionDeleteExact(found.SourceName, found.DestinationName, nil)
		}
		if err == nil {
			c.Out.Linef("Intention deleted.")
		}
		return err
	}
}

func intentionGet(c *remoteCall) func() error {
	return func() error {
		found, err := c.namedIntention()
		if err != nil {
			return err
		}
		field := func(name, value string) {
			if value != "" {
				c.Out.Linef("%-13s %s", name+":", value)
			}
		}
		field("Source", found.SourceString())
		field("Destination", found.DestinationString())
		field("Action", string(found.Action))
		field("ID", found.ID)
		field("Description", found.Description)
		for _, key := range output.Keys(found.Meta) {
			field("Meta["+key+"]", found.Meta[key])
		}
		if !found.CreatedAt.IsZero() {
			field("Created At", found.CreatedAt.Local().Format(time.RFC850))
		}
		return nil
	}
}

func intentionCheck(c *remoteCall) func() error {
	return func() error {
		allowed, _, err := c.api.Connect().IntentionCheck(&consul.IntentionCheck{Source: c.Args[0], Destination: c.Args[1]}, c.query())
		switch {
		case err != nil:
			return fmt.Errorf("checking the connection: %w", err)
		case !allowed:
			c.Out.Linef("Denied")
			return command.Exit(1)
		}
		c.Out.Linef("Allowed")
		return nil
	}
}

func intentionMatch(c *remoteCall) func() error {
	source := c.Flags.Bool("source", false, "Those of its connections to others.")
	destination := c.Flags.Bool("destination", false, "Those of connections to it, as by default.")
	return func() error {
		match := &consul.IntentionMatch{By: consul.IntentionMatchDestination, Names: c.Args}
		if *source && *destination {
			return errors.New("give only one of -source and -destination")
		} else if *source {
			match.By = consul.IntentionMatchSource
		}
		matches, _, err := c.api.Connect().IntentionMatch(match, c.query())
		for _, found := range matches[c.Args[0]] {
			c.Out.Linef("%s", found)
		}
		return err
	}
}

func intentionList(c *remoteCall) func() error {
	return func() error {
		all, _, err := c.api.Connect().Intentions(c.query())
		output.Table(c.Out, all, func(r *output.Record, i *consul.Intention) {
			r.Add("ID", i.ID)
			r.Add("Source", i.SourceName)
			r.Add("Action", i.Action)
			r.Add("Destination", i.DestinationName)
			r.Add("Precedence", i.Precedence)
		})
		return err
	}
}
