package cli

import (
	"fmt"
	"net/url"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func poolCommands() []command.Command {
	return []command.Command{
		{Name: "node pool", Summary: "Manage node pools"},
		{
			Name: "node pool apply", Args: "FILE...", Define: remote(poolApply), Summary: "Create or update node pools",
			Help: "A FILE may hold several, and - is standard input. All are written, or none.",
		},
		{Name: "node pool delete", Args: "POOL...", Define: remote(poolDelete), Summary: "Delete node pools that nothing uses", Help: "All are deleted, or none."},
		{Name: "node pool info", Args: "POOL", Define: remote(poolInfo), Summary: "Show a node pool"},
		{Name: "node pool init", Args: "[FILE]", Define: poolInit, Summary: "Write an example node pool file"},
		{Name: "node pool jobs", Args: "POOL", Define: remote(poolJobs), Summary: "List a node pool's jobs"},
		{Name: "node pool list", Define: remote(poolList), Summary: "List the node pools"},
		{Name: "node pool nodes", Args: "POOL", Define: remote(poolNodes), Summary: "List a node pool's nodes"},
		{
			Name: "node pool rebalance", Args: "POOL", Define: remote(poolRebalance),
			Summary: "Move a pool's allocations to restore their spread or packing", Help: rebalanceHelp,
		},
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

func poolJobs(c *remoteCall) func() error {
	return poolMembers(c, (*api.NodePools).ListJobs, func(p *output.Printer, jobs []*api.JobListStub) {
		if len(jobs) == 0 {
			p.Linef("No jobs")
		}
		c.jobTable(p, jobs)
	})
}

func poolNodes(c *remoteCall) func() error {
	c.verboseFlag()
	return poolMembers(c, (*api.NodePools).ListNodes, nodeTable{remoteCall: c}.print)
}

func poolMembers[T any](
	c *remoteCall, list func(*api.NodePools, string, *api.QueryOptions) ([]T, *api.QueryMeta, error), table func(*output.Printer, []T),
) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error {
		pool, err := c.findPool(c.Args[0])
		if err != nil {
			return err
		}
		members := func(query *api.QueryOptions) ([]T, *api.QueryMeta, error) {
			return list(c.api.NodePools(), pool.Name, query)
		}
		return printPage(c, format, query, members, table)
	}
}

func poolInfo(c *remoteCall) func() error {
	v := view{c, c.formatFlags()}
	return func() error { return v.pool(c.Args[0]) }
}

func (v view) pool(prefix string) error {
	pool, err := v.findPool(prefix)
	if err != nil {
		return err
	}
	if v.format.Chosen() {
		return v.format.Print(v.Out, pool)
	}
	v.Out.Fields(func(r *output.Record) {
		r.Add("Name", pool.Name)
		r.Add("Description", pool.Description)
		r.Add("Node Identity TTL", pool.NodeIdentityTTL)
	})
	v.Out.Heading("Metadata")
	if len(pool.Meta) == 0 {
		v.Out.Linef("No metadata")
	}
	v.Out.Map(pool.Meta)
	v.Out.Heading("Scheduler Configuration")
	config := pool.SchedulerConfiguration
	if config == nil {
		v.Out.Linef("No scheduler configuration")
		return nil
	}
	v.Out.Fields(func(r *output.Record) {
		r.Add("Scheduler Algorithm", config.SchedulerAlgorithm)
		if config.MemoryOversubscriptionEnabled != nil {
			r.Add("Memory Oversubscription Enabled", *config.MemoryOversubscriptionEnabled)
		}
	})
	return nil
}

func poolApply(c *remoteCall) func() error {
	asJSON := c.Flags.Bool("json", false, "Read the pools as JSON, in the form that the API takes.")
	return func() error {
		var pools []*api.NodePool
		for _, path := range c.Args {
			more, err := readPools(c.Call, path, *asJSON)
			if err != nil {
				return err
			}
			pools = append(pools, more...)
		}
		if _, err := c.api.Raw().Write("/v1/node/pools", pools, nil, nil); err != nil {
			return fmt.Errorf("applying node pools: %w", err)
		}
		for _, pool := range pools {
			c.Out.Linef("Successfully applied node pool %q!", pool.Name)
		}
		return nil
	}
}

func poolDelete(c *remoteCall) func() error {
	return func() error {
		if _, err := c.api.Raw().Delete("/v1/node/pools?"+url.Values{"name": c.Args}.Encode(), nil, nil); err != nil {
			return fmt.Errorf("deleting node pools: %w", err)
		}
		for _, name := range c.Args {
			c.Out.Linef("Successfully deleted node pool %q!", name)
		}
		return nil
	}
}
