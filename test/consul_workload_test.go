package test

import (
	"fmt"
	"net/http"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSchedulersPrincipalsOnTheConsulFace(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "acl { enabled = true }", "-dev")
	stranger := consulClient(t, a.DiscoveryURL(), "")
	as := func(token string) *consul.QueryOptions { return &consul.QueryOptions{Token: token} }
	readKey := func(token, key string) error { _, _, err := stranger.KV().Get(key, as(token)); return err }
	require.ErrorContains(t, readKey("", "web/a"), "403")
	_, _, err := stranger.ACL().Bootstrap()
	require.ErrorContains(t, err, "403")

	admin := consulClient(t, a.DiscoveryURL(), a.Token)
	root, _, err := admin.ACL().Bootstrap()
	require.NoError(t, err)
	assert.Equal(t, http.StatusForbidden, statusWith(t, http.DefaultClient, a.URL+"/v1/jobs", root.SecretID))

	submitGroup(t, a, "web", `
		network {
			port "http" {}
		}
		service {
			name = "${NOMAD_JOB_NAME}-api"
			port = "http"
			task = "main"
			connect { native = true }
		}`+shellTask("main", "identity { env = true }", "exec sleep 600")+shellTask("other", "", "exec sleep 600"))
	p := placedOn(t, a, "web")

	// An identity has the keys of the policies that are named after it, and no others.
	identity := p.env("main", "NOMAD_TOKEN")
	require.ErrorContains(t, readKey(identity, "web/a"), `the identity of job "web" in namespace "default" lacks permission 'key:read'`)
	consulToken(t, admin, "workload/default/web", `key_prefix "web/" { policy = "read" }`)
	consulToken(t, admin, "workload/default/db", `key_prefix "db/" { policy = "read" }`)
	require.NoError(t, readKey(identity, "web/a"))
	require.ErrorContains(t, readKey(identity, "db/a"), "403")
	eventually(t, func() error {
		instances, _, err := stranger.Health().Connect("web-api", "", false, as(identity))
		if err == nil && len(instances) != 1 {
			err = fmt.Errorf("%d instances take Connect traffic", len(instances))
		}
		return err
	})

	// Only the Connect task has a token, and only for its own service.
	token := p.env("main", "CONSUL_HTTP_TOKEN")
	require.Equal(t, token, p.read("main/secrets/si_token"))
	assert.Empty(t, p.env("other", "CONSUL_HTTP_TOKEN"))
	activeRoot(t, stranger)
	_, _, err = stranger.Agent().ConnectCALeaf("web-api", as(token))
	require.NoError(t, err)
	_, _, err = stranger.Agent().ConnectCALeaf("db", as(token))
	require.ErrorContains(t, err, "403")

	must(t, errorOf(a.API.Jobs().Deregister("web", false, nil)))
	awaitAllocStatus(t, a, p.ID, "complete")
	require.ErrorContains(t, readKey(identity, "web/a"), "ACL not found")
	require.ErrorContains(t, readKey(token, "web/a"), "ACL not found")
	left, _, err := admin.ACL().TokenListFiltered(consul.ACLTokenFilterOptions{ServiceName: "web-api"}, nil)
	require.NoError(t, err)
	assert.Empty(t, left)
}
