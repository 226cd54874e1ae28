package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func namespaceCommands() []command.Command {
	return []command.Command{
		{Name: "namespace", Summary: "Manage namespaces"},
		{
			Name: "namespace apply", Args: "FILE|NAME", Define: remote(namespaceApply), Summary: "Create or update a namespace",
			Help: "A FILE, or - for standard input, replaces the whole namespace. A NAME changes only what the flags give.",
		},
		{Name: "namespace delete", Args: "NAMESPACE", Define: remote(namespaceDelete), Summary: "Delete a namespace that runs nothing"},
		{Name: "namespace inspect", Args: "NAMESPACE", Define: remote(namespaceInspect), Summary: "Print a namespace as JSON"},
		{Name: "namespace list", Define: remote(namespaceList), Summary: "List the namespaces"},
		{Name: "namespace status", Args: "NAMESPACE", Define: remote(namespaceStatus), Summary: "Show a namespace"},
	}
}

// listNamespaces undoes the client's sorting by age.
func (c *remoteCall) listNamespaces(query *api.QueryOptions) ([]*api.Namespace, *api.QueryMeta, error) {
	namespaces, meta, err := c.api.Namespaces().List(query)
	slices.SortFunc(namespaces, func(a, b *api.Namespace) int { return strings.Compare(a.Name, b.Name) })
	return namespaces, meta, err
}

func (c *remoteCall) findNamespace(prefix string) (*api.Namespace, error) {
	return finder[*api.Namespace]{
		noun: "namespace", list: c.listNamespaces, table: namespaceTable,
		id: func(namespace *api.Namespace) string { return namespace.Name },
	}.find(c, prefix)
}

func namespaceTable(p *output.Printer, namespaces []*api.Namespace) {
	output.Table(p, namespaces, func(r *output.Record, namespace *api.Namespace) {
		r.Add("Name", namespace.Name)
		r.Add("Description", namespace.Description)
	})
}

func namespaceList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.listNamespaces, namespaceTable) }
}

func namespaceInspect(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		namespace, err := c.findNamespace(c.Args[0])
		if err != nil {
			return err
		}
		return format.Print(c.Out, namespace)
	}
}

func namespaceStatus(c *remoteCall) func() error {
	v := view{c, c.formatFlags()}
	return func() error { return v.namespace(c.Args[0]) }
}

func (v view) namespace(prefix string) error {
	namespace, err := v.findNamespace(prefix)
	if err != nil {
		return err
	}
	if v.format.Chosen() {
		return v.format.Print(v.Out, namespace)
	}
	may := orZero(namespace.Capabilities)
	v.Out.Fields(func(r *output.Record) {
		r.Add("Name", namespace.Name)
		r.Add("Description", namespace.Description)
		r.Add("Quota", namespace.Quota)
		r.Add("Enabled Drivers", cmp.Or(strings.Join(may.EnabledTaskDrivers, ","), "*"))
		r.Add("Disabled Drivers", strings.Join(may.DisabledTaskDrivers, ","))
		r.Add("Enabled Network Modes", cmp.Or(strings.Join(may.EnabledNetworkModes, ","), "*"))
		r.Add("Disabled Network Modes", strings.Join(may.DisabledNetworkModes, ","))
	})
	if len(namespace.Meta) > 0 {
		v.Out.Heading("Metadata")
		v.Out.Map(namespace.Meta)
	}
	if namespace.Quota != "" {
		quota, err := v.findQuota(namespace.Quota)
		if err != nil {
			return err
		}
		v.reportQuota(quota).print(v.Out)
	}
	if pools := namespace.NodePoolConfiguration; pools != nil {
		v.Out.Heading("Node Pool Configuration")
		v.Out.Fields(func(r *output.Record) {
			r.Add("Default", cmp.Or(pools.Default, api.NodePoolDefault))
			if pools.Allowed != nil {
				r.Add("Allowed", strings.Join(pools.Allowed, ","))
			}
			if len(pools.Denied) > 0 {
				r.Add("Denied", strings.Join(pools.Denied, ","))
			}
		})
	}
	return nil
}

func namespaceApply(c *remoteCall) func() error {
	asJSON := c.Flags.Bool("json", false, "Read the file as JSON, in the form that the API takes.")
	description := c.Flags.String("description", "", "Describe the namespace with this `text`.")
	quota := c.Flags.String("quota", "", "Limit the namespace by the quota of this `name`, or if it is empty by none.")
	return func() error {
		namespace, err := c.namespaceToApply(c.Args[0], *asJSON)
		if err != nil {
			return err
		}
		if c.Flags.Given("description") {
			namespace.Description = *description
		}
		if c.Flags.Given("quota") {
			namespace.Quota = *quota
		}
		if _, err := c.api.Namespaces().Register(&namespace, nil); err != nil {
			return fmt.Errorf("applying namespace %q: %w", namespace.Name, err)
		}
		c.Out.Linef("Successfully applied namespace %q!", namespace.Name)
		return nil
	}
}

// namespaceToApply reads the file that the argument names, or else the namespace, which may be new.
func (c *remoteCall) namespaceToApply(arg string, asJSON bool) (api.Namespace, error) {
	// No name has a dot or slash, so a mistyped path is reported as one.
	if info, err := os.Stat(arg); err == nil && !info.IsDir() || arg == "-" || strings.ContainsAny(arg, "./") {
		return readNamespace(c.Call, arg, asJSON)
	}
	existing, _, err := c.api.Namespaces().Info(url.PathEscape(arg), nil)
	if notFound(err) {
		return api.Namespace{Name: arg}, nil
	}
	return orZero(existing), err
}

func namespaceDelete(c *remoteCall) func() error {
	return func() error {
		if _, err := c.api.Namespaces().Delete(c.nameInURL(), nil); err != nil {
			return fmt.Errorf("deleting namespace %q: %w", c.Args[0], err)
		}
		c.Out.Linef("Successfully deleted namespace %q!", c.Args[0])
		return nil
	}
}
