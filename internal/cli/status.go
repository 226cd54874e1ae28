package cli

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/muster/muster/internal/cli/command"
)

func statusCommands() []command.Command {
	return []command.Command{{
		Name: "status", Args: "[ID]", Define: remote(anyStatus),
		Summary: "Show whatever has an ID, or list the jobs",
		Help: "It searches jobs, allocations, nodes, evaluations, deployments, node pools and namespaces.\n" +
			"A whole ID wins over a prefix, and then the first of those kinds.",
	}}
}

// A showable is a kind of thing that search finds and status shows.
type showable struct {
	context contexts.Context
	title   string
	show    func(prefix string) error
}

func anyStatus(c *remoteCall) func() error {
	jobs := newJobView(c)
	kinds := []showable{
		{contexts.Jobs, "Jobs", jobs.show},
		{contexts.Allocs, "Allocations", allocView{jobs.view, jobs.short, new(false)}.show},
		{contexts.Nodes, "Nodes", nodeView{jobs.view, jobs.short, new(false)}.show},
		{contexts.Evals, "Evaluations", jobs.eval},
		{contexts.Deployments, "Deployments", jobs.deployment},
		{contexts.NodePools, "Node Pools", jobs.pool},
		{contexts.Namespaces, "Namespaces", jobs.namespace},
	}
	return func() error {
		if len(c.Args) == 0 {
			return jobs.list()
		}
		return c.showAny(kinds, c.Args[0])
	}
}

func (c *remoteCall) showAny(kinds []showable, prefix string) error {
	found, _, err := c.api.Search().PrefixSearch(prefix, contexts.All, nil)
	if err != nil {
		return fmt.Errorf("looking for %q: %w", prefix, err)
	}
	kinds = slices.DeleteFunc(kinds, func(k showable) bool { return len(found.Matches[k.context]) == 0 })
	exact := slices.IndexFunc(kinds, func(k showable) bool { return slices.Contains(found.Matches[k.context], prefix) })
	switch {
	case len(kinds) == 0 || prefix == "":
		return noMatch{noun: "resource", prefix: prefix}
	case len(kinds) == 1 || exact >= 0:
		return kinds[max(exact, 0)].show(prefix)
	}
	c.Err.Linef("Multiple matches found for id %q", prefix)
	for _, kind := range kinds {
		c.Err.Heading("%s", kind.title)
		for _, id := range found.Matches[kind.context] {
			c.Err.Linef("%s", id)
		}
		if found.Truncations[kind.context] {
			c.Err.Linef("(and more)")
		}
	}
	return command.Exit(1)
}
