package cli

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func serviceCommands() []command.Command {
	return []command.Command{
		{Name: "service", Summary: "Examine the services of the nomad provider"},
		{
			Name: "service delete", Args: "SERVICE ID", Define: remote(serviceDelete), Summary: "Remove one instance of a service",
			Help: "It comes back at the next change of its allocation. One whose allocation has ended is removed without this.",
		},
		{Name: "service info", Args: "SERVICE", Define: remote(serviceInfo), Summary: "List the instances of a service"},
		{Name: "service list", Define: remote(serviceList), Summary: "List the services"},
	}
}

// A namedService is a service in its namespace.
type namedService struct {
	namespace string
	*api.ServiceRegistrationStub
}

func flattenServices(namespaces []*api.ServiceRegistrationListStub) (services []namedService) {
	for _, namespace := range namespaces {
		for _, service := range namespace.Services {
			services = append(services, namedService{namespace.Namespace, service})
		}
	}
	return services
}

func (c *remoteCall) serviceTable(p *output.Printer, services []namedService) {
	if len(services) == 0 {
		p.Linef("No service registrations found")
	}
	output.Table(p, services, func(r *output.Record, service namedService) {
		if r.Add("Service Name", service.ServiceName); c.config.Namespace == api.AllNamespacesNamespace {
			r.Add("Namespace", service.namespace)
		}
		r.Add("Tags", tagList(service.Tags))
	})
}

func tagList(tags []string) string { return "[" + strings.Join(tags, ",") + "]" }

func serviceList(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		namespaces, _, err := c.api.Services().List(nil)
		if err != nil {
			return err
		}
		return printAs(c, format, namespaces, func(p *output.Printer, _ []*api.ServiceRegistrationListStub) {
			c.serviceTable(p, flattenServices(namespaces))
		})
	}
}

func (c *remoteCall) services(query *api.QueryOptions) ([]namedService, *api.QueryMeta, error) {
	namespaces, meta, err := c.api.Services().List(query)
	return flattenServices(namespaces), meta, err
}

func (c *remoteCall) findService(prefix string) (namedService, error) {
	return finder[namedService]{
		noun: "service", list: c.services, table: c.serviceTable,
		id: func(service namedService) string { return service.ServiceName },
	}.find(c, prefix)
}

func serviceInfo(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	c.verboseFlag()
	return func() error {
		service, err := c.findService(c.Args[0])
		if err != nil {
			return err
		}
		query.Namespace = service.namespace
		return printPage(c, format, query, func(query *api.QueryOptions) ([]*api.ServiceRegistration, *api.QueryMeta, error) {
			return c.api.Services().Get(service.ServiceName, query)
		}, c.instances)
	}
}

func (c *remoteCall) instances(p *output.Printer, instances []*api.ServiceRegistration) {
	address := func(i *api.ServiceRegistration) string { return net.JoinHostPort(i.Address, strconv.Itoa(i.Port)) }
	slices.SortStableFunc(instances, func(a, b *api.ServiceRegistration) int { return cmp.Compare(a.JobID, b.JobID) })
	if !c.verbose {
		output.Table(p, instances, func(r *output.Record, instance *api.ServiceRegistration) {
			r.Add("Job ID", instance.JobID)
			r.Add("Address", address(instance))
			r.Add("Tags", tagList(instance.Tags))
			r.Add("Node ID", c.id(instance.NodeID))
			r.Add("Alloc ID", c.id(instance.AllocID))
		})
		return
	}
	for _, instance := range instances {
		p.Fields(func(r *output.Record) {
			r.Add("ID", instance.ID)
			r.Add("Service Name", instance.ServiceName)
			r.Add("Namespace", instance.Namespace)
			r.Add("Job ID", instance.JobID)
			r.Add("Alloc ID", instance.AllocID)
			r.Add("Node ID", instance.NodeID)
			r.Add("Datacenter", instance.Datacenter)
			r.Add("Address", address(instance))
			r.Add("Tags", tagList(instance.Tags))
		})
		p.Linef("")
	}
}

func serviceDelete(c *remoteCall) func() error {
	return func() error {
		if _, err := c.api.Services().Delete(c.Args[0], c.Args[1], nil); err != nil {
			return err
		}
		c.Out.Linef("Successfully deleted service registration")
		return nil
	}
}
