package cli

import "github.com/muster/muster/internal/cli/command"

func systemCommands() []command.Command {
	return []command.Command{
		{Name: "system", Summary: "Maintain the servers' state"},
		{
			Name: "system gc", Define: remote(systemGC),
			Summary: "Forget now what has ended", Help: "That is dead jobs and nodes, and finished evaluations, allocations and deployments, whatever their age.",
		},
		{Name: "system reconcile", Summary: "Work out derived state afresh"},
		{Name: "system reconcile summaries", Define: remote(systemReconcileSummaries), Summary: "Count every job's allocations afresh"},
	}
}

func systemGC(c *remoteCall) func() error {
	return func() error { return c.api.System().GarbageCollect() }
}

func systemReconcileSummaries(c *remoteCall) func() error {
	return func() error { return c.api.System().ReconcileSummaries() }
}
