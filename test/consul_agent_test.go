package test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func joining(server *consulAgent) string { return fmt.Sprintf("retry_join = [%q]\n", server.LAN) }

// serfHealth is the status of a node's own check, or "" if the catalog lacks it.
func (c *consulAgent) serfHealth(node string) string {
	checks, _, err := c.Consul.Health().Node(node, nil)
	must(c.t, err)
	for _, check := range checks {
		if check.CheckID == "serfHealth" {
			return check.Status
		}
	}
	return ""
}

func TestConsulClientJoinsAndLeaves(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul)
	client := startConsul(t, "")
	_, err := client.Consul.Status().Leader()
	require.ErrorContains(t, err, "No known Consul servers")
	require.ErrorContains(t, client.Consul.Agent().Join(server.RPC, false), "is not the gossip port of a muster server")

	require.NoError(t, client.Consul.Agent().Join(server.LAN, false))
	assert.NoError(t, client.sees(client.Name, memberAlive))

	client.Kill() // it remembers its servers, and is known again by its ID
	client.Start()
	eventually(t, func() error { return client.sees(server.Name, memberAlive) })

	require.NoError(t, client.Consul.Agent().Leave())
	assert.NoError(t, server.sees(client.Name, memberLeft))
	<-client.exited
	assert.True(t, client.process.ProcessState.Success())

	require.NoError(t, server.Consul.Agent().ForceLeavePrune(client.Name))
	assert.NoError(t, server.sees(client.Name, memberAbsent))
	assert.ErrorContains(t, server.Consul.Agent().ForceLeave(client.Name), "No node found with name")
}
