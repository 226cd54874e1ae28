package cli

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
)

func allocStop(c *remoteCall) func() error {
	noDelay := c.Flags.Bool("no-shutdown-delay", false, "Do not wait out shutdown_delay.")
	follower := c.followFlags()
	return func() error {
		alloc, err := c.findAlloc(c.Args[0])
		if err != nil {
			return err
		}
		response, err := c.api.Allocations().Stop(alloc, stopOptions(alloc.Namespace, *noDelay))
		if err != nil {
			return fmt.Errorf("stopping the allocation: %w", err)
		}
		return follower.followStop(response.EvalID)
	}
}

func stopOptions(namespace string, noDelay bool) *api.QueryOptions {
	query := inNamespace(namespace)
	if noDelay {
		query.Params = map[string]string{"no_shutdown_delay": "true"}
	}
	return query
}
