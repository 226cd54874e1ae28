package consulcli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
	"github.com/muster/muster/internal/textfile"
)

func servicesCommands() []command.Command {
	const files = "Each FILE has service blocks as in an agent's configuration, in HCL or JSON."
	return []command.Command{
		{Name: "services", Summary: "Register services with an agent"},
		{Name: "services register", Args: "[FILE...]", Define: remote(servicesRegister), Summary: "Register services from files, or one from flags", Help: files},
		{Name: "services deregister", Args: "[FILE...]", Define: remote(servicesDeregister), Summary: "Deregister the services of files, or one by its ID", Help: files},
		{
			Name: "maint", Define: remote(maint), Summary: "Take the agent's node or one of its services out of discovery",
			Help: "With neither -enable nor -disable, it lists what is in maintenance.",
		},
	}
}

// services returns those of the files, or else the one that flags describe.
func (c *remoteCall) services(flagged *registration.Service, flag string) (services []*registration.Service, _ error) {
	if given := flagged.Name+flagged.ID != ""; given == (len(c.Args) > 0) {
		return nil, fmt.Errorf("give either files or %s", flag)
	} else if given {
		return append(services, flagged), nil
	}
	for _, path := range c.Args {
		more, err := c.servicesIn(path)
		if err != nil {
			return nil, err
		}
		services = append(services, more...)
	}
	return services, nil
}

func (c *remoteCall) servicesIn(path string) ([]*registration.Service, error) {
	file, err := input.Read(c.Call, path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(file.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	entries, err := document.Parse(file.Name, text)
	if err != nil {
		return nil, err
	}
	var blocks []document.Entry
	for _, entry := range entries {
		if name := strings.ToLower(entry.Name); name == "service" || name == "services" {
			blocks = append(blocks, entry)
		} else {
			c.Warn(fmt.Sprintf("%s: %s is not a service, and has no effect here", entry.At, entry.Name))
		}
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s has no service block", file.Name)
	}
	return registration.FromBlocks[registration.Service](blocks)
}

func servicesRegister(c *remoteCall) func() error {
	flagged := new(registration.Service)
	c.Flags.StringVar(&flagged.Name, "name", "", "The service's `name`.")
	c.Flags.StringVar(&flagged.ID, "id", "", "The instance's `ID` on this agent, by default the name.")
	c.Flags.StringVar(&flagged.Address, "address", "", "Its `address`, by default the node's.")
	c.Flags.IntVar(&flagged.Port, "port", 0, "Its `port`.")
	c.Flags.StringVar(&flagged.SocketPath, "socket", "", "The `path` of its Unix socket.")
	c.Flags.StringVar((*string)(&flagged.Kind), "kind", "", "Its `kind`, if it is a gateway.")
	tags := c.Flags.List("tag", "A `tag`.")
	flagged.Meta = c.Flags.Pairs("meta", "A `key=value` of its meta.")
	tagged := c.Flags.Pairs("tagged-address", "Another address, as `tag=address:port`.")
	return func() error {
		flagged.Tags, flagged.TaggedAddresses = *tags, map[string]model.Endpoint{}
		for tag, address := range tagged {
			endpoint := model.Endpoint{Address: address}
			if host, port, err := net.SplitHostPort(address); err == nil {
				if endpoint.Port, err = strconv.Atoi(port); err != nil {
					return fmt.Errorf("-tagged-address %s has the port %q, which is no number", tag, port)
				}
				endpoint.Address = host
			}
			flagged.TaggedAddresses[tag] = endpoint
		}
		services, err := c.services(flagged, "-name")
		if err != nil {
			return err
		}
		for _, service := range services {
			// The client's own type lacks some of a check's settings.
			if _, err := c.api.Raw().Write("/v1/agent/service/register", service, nil, &consul.WriteOptions{Token: service.Token}); err != nil {
				return fmt.Errorf("registering %q: %w", service.Name, err)
			}
			c.Out.Linef("Registered service: %s", service.Name)
		}
		return nil
	}
}

func servicesDeregister(c *remoteCall) func() error {
	flagged := new(registration.Service)
	c.Flags.StringVar(&flagged.ID, "id", "", "The instance's `ID`.")
	return func() error {
		services, err := c.services(flagged, "-id")
		if err != nil {
			return err
		}
		for _, service := range services {
			id := cmp.Or(service.ID, service.Name)
			if err := c.api.Agent().ServiceDeregisterOpts(id, &consul.QueryOptions{Token: service.Token}); err != nil {
				return fmt.Errorf("deregistering %q: %w", id, err)
			}
			c.Out.Linef("Deregistered service: %s", id)
		}
		return nil
	}
}

func maint(c *remoteCall) func() error {
	enable := c.Flags.Bool("enable", false, "Begin maintenance.")
	disable := c.Flags.Bool("disable", false, "End maintenance.")
	reason := c.Flags.String("reason", "", "The `text` to show while it lasts.")
	service := c.Flags.String("service", "", "The `ID` of an instance, in place of the whole node.")
	return func() error {
		agent := c.api.Agent()
		report := func(err error, format string, args ...any) error {
			if err == nil {
				c.Out.Linef(format, args...)
			}
			return err
		}
		switch {
		case *enable && *disable:
			return errors.New("give -enable or -disable, not both")
		case *reason != "" && !*enable:
			return errors.New("-reason needs -enable")
		case *enable && *service != "":
			return report(agent.EnableServiceMaintenance(*service, *reason), "Service maintenance is now enabled for %q", *service)
		case *disable && *service != "":
			return report(agent.DisableServiceMaintenance(*service), "Service maintenance is now disabled for %q", *service)
		case *service != "":
			return errors.New("-service needs -enable or -disable")
		case *enable:
			return report(agent.EnableNodeMaintenance(*reason), "Node maintenance is now enabled")
		case *disable:
			return report(agent.DisableNodeMaintenance(), "Node maintenance is now disabled")
		}
		return c.listMaintenance()
	}
}

func (c *remoteCall) listMaintenance() error {
	checks, err := c.api.Agent().Checks()
	for _, id := range output.Keys(checks) {
		if check := checks[id]; id == model.NodeMaintenance {
			c.Out.Linef("Node:\n  Name:   %s\n  Reason: %s\n", check.Node, check.Notes)
		} else if strings.HasPrefix(id, model.ServiceMaintenancePrefix) {
			c.Out.Linef("Service:\n  ID:     %s\n  Reason: %s\n", check.ServiceID, check.Notes)
		}
	}
	return err
}
