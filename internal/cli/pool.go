package cli

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func poolCommands() []command.Command {
	return []command.Command{
		{Name: "node pool", Summary: "Manage node pools"},
		{
			Name: "node pool apply", Args: "FILE", Define: remote(poolApply),
			Summary: "Create or update a node pool", Help: "A FILE of - is standard input.",
		},
		{Name: "node pool info", Args: "POOL", Define: remote(poolInfo), Summary: "Show a node pool"},
		{Name: "node pool list", Define: remote(poolList), Summary: "List the node pools"},
	}
}

func (c *remoteCall) findPool(prefix string) (*api.NodePool, error) {
	return finder[*api.NodePool]{
		noun: "node pool", list: c.api.NodePools().List, table: poolTable,
		id: func(pool *api.NodePool) string { return pool.Name },
	}.find(c, prefix)
}

func poolTable(p *output.Printer, pools []*api.NodePool) {
	output.Table(p, pools, func(r *output.Record, pool *api.NodePool) {
		r.Add("Name", pool.Name)
		r.Add("Description", pool.Description)
	})
}

func poolList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.api.NodePools().List, poolTable) }
}

func poolInfo(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		pool, err := c.findPool(c.Args[0])
		if err != nil {
			return err
		}
		if format.Chosen() {
			return format.Print(c.Out, pool)
		}
		c.Out.Fields(func(r *output.Record) {
			r.Add("Name", pool.Name)
			r.Add("Description", pool.Description)
			r.Add("Node Identity TTL", pool.NodeIdentityTTL)
		})
		c.Out.Heading("Metadata")
		if len(pool.Meta) == 0 {
			c.Out.Linef("No metadata")
		}
		c.Out.Map(pool.Meta)
		c.Out.Heading("Scheduler Configuration")
		config := pool.SchedulerConfiguration
		if config == nil {
			c.Out.Linef("No scheduler configuration")
			return nil
		}
		c.Out.Fields(func(r *output.Record) {
			r.Add("Scheduler Algorithm", config.SchedulerAlgorithm)
			if config.MemoryOversubscriptionEnabled != nil {
				r.Add("Memory Oversubscription Enabled", *config.MemoryOversubscriptionEnabled)
			}
		})
		return nil
	}
}

func poolApply(c *remoteCall) func() error {
	asJSON := c.Flags.Bool("json", false, "Read the pool as JSON, in the form that the API takes.")
	return func() error {
		file, err := readFile(c.Call, c.Args[0])
		if err != nil {
			return err
		}
		pool, err := parsePool(file, *asJSON)
		if err != nil {
			return err
		}
		if _, err := c.api.NodePools().Register(pool, nil); err != nil {
			return fmt.Errorf("applying node pool %q: %w", pool.Name, err)
		}
		c.Out.Linef("Successfully applied node pool %q!", pool.Name)
		return nil
	}
}
