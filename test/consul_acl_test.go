package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const guardedByRoot = `acl { enabled = true, default_policy = "deny", tokens { initial_management = "root", agent = "root" } }` + "\n"

// consulToken makes a token with one new policy.
func consulToken(t *testing.T, admin *consul.Client, policy, rules string) *consul.ACLToken {
	t.Helper()
	_, _, err := admin.ACL().PolicyCreate(&consul.ACLPolicy{Name: policy, Rules: rules}, nil)
	require.NoError(t, err)
	token, _, err := admin.ACL().TokenCreate(&consul.ACLToken{Policies: []*consul.ACLLink{{Name: policy}}}, nil)
	require.NoError(t, err)
	return token
}

// writeDefaults takes service:write on the name.
func writeDefaults(c *consul.Client, token, service string) error {
	_, _, err := c.ConfigEntries().Set(&consul.ServiceConfigEntry{Kind: consul.ServiceDefaults, Name: service}, &consul.WriteOptions{Token: token})
	return err
}

func isRefusal(err error, want string) error {
	if err == nil || !strings.Contains(err.Error(), want) {
		return fmt.Errorf("got %v, want a refusal with %q", err, want) //nolint:errorlint // it may be nil
	}
	return nil
}

func TestConsulBootstrapHappensOnceUnlessReset(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul+`acl { enabled = true }`)
	_, _, err := server.Consul.ACL().TokenList(&consul.QueryOptions{Token: "early"})
	require.ErrorContains(t, err, "403 (ACL system must be bootstrapped")
	first, _, err := server.Consul.ACL().Bootstrap()
	require.NoError(t, err)
	_, _, err = server.Consul.ACL().Bootstrap()
	require.ErrorContains(t, err, fmt.Sprintf("403 (Permission denied: ACL bootstrap no longer allowed (reset index: %d))", first.CreateIndex))
	_, _, err = server.Consul.ACL().TokenList(nil)
	require.ErrorContains(t, err, "anonymous token lacks permission 'acl:read'", "though the default is to allow")

	reset := filepath.Join(server.Dir, "data", "acl-bootstrap-reset")
	must(t, os.Mkdir(reset, 0o700))
	_, _, err = server.Consul.ACL().Bootstrap()
	require.ErrorContains(t, err, "cannot read its file acl-bootstrap-reset: is a directory")
	must(t, os.Remove(reset))
	must(t, os.WriteFile(reset, fmt.Appendf(nil, "%d\r\n", first.CreateIndex), 0o600))
	second, _, err := server.Consul.ACL().Bootstrap()
	require.NoError(t, err)
	_, _, err = server.Consul.ACL().Bootstrap()
	require.ErrorContains(t, err, "no longer allowed")

	admin := consulClient(t, server.URL, second.SecretID)
	reader := consulToken(t, admin, "reader", `acl = "read"`)
	seen, _, err := admin.ACL().TokenRead(first.AccessorID, &consul.QueryOptions{Token: reader.SecretID})
	require.NoError(t, err)
	assert.Equal(t, "<hidden>", seen.SecretID)
	assert.NotContains(t, server.Log(), second.SecretID)
}

func TestConsulTokensFollowTheirRolesOnEveryAgent(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul+guardedByRoot)
	client := startConsul(t, guardedByRoot+fmt.Sprintf("retry_join = [%q]\n", server.LAN)+
		`acl { enable_token_persistence = true, tokens { agent_recovery = "rescue" } }`)
	acl, stranger := server.Consul.ACL(), consulClient(t, client.URL, "")

	role, _, err := acl.RoleCreate(&consul.ACLRole{Name: "web", ServiceIdentities: []*consul.ACLServiceIdentity{
		{ServiceName: "web"}, {ServiceName: "far", Datacenters: []string{"dc2"}},
	}}, nil)
	require.NoError(t, err)
	token, _, err := acl.TokenCreate(&consul.ACLToken{Roles: []*consul.ACLLink{{Name: "web"}}}, nil)
	require.NoError(t, err)
	require.NoError(t, writeDefaults(stranger, token.SecretID, "web"))
	require.ErrorContains(t, writeDefaults(stranger, token.SecretID, "far"), `lacks permission 'service:write' on "far"`)
	require.ErrorContains(t, writeDefaults(stranger, "", "web"), "403")
	require.ErrorContains(t, writeDefaults(stranger, "unknown", "web"), "403 (ACL not found)")

	// The default token is that of the agent which is asked, and outlasts a restart.
	_, err = client.Consul.Agent().UpdateDefaultACLToken(token.SecretID, nil)
	require.NoError(t, err)
	client.Stop()
	client.Start()
	require.NoError(t, writeDefaults(stranger, "", "web"))
	require.ErrorContains(t, writeDefaults(consulClient(t, server.URL, ""), "", "web"), "403")

	// A node judges by itself who gets a cached leaf, so it has to hear of the change.
	leaf := func() error { _, _, err := stranger.Agent().ConnectCALeaf("web", nil); return err }
	eventually(t, leaf)
	_, err = acl.RoleDelete(role.ID, nil)
	require.NoError(t, err)
	eventually(t, func() error { return isRefusal(leaf(), "403") })

	server.Kill()
	_, err = stranger.Agent().UpdateAgentACLToken("another", &consul.WriteOptions{Token: "rescue"})
	require.NoError(t, err)
}

func TestAClientFollowsItsServersIntoACLs(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul+guardedByRoot)
	client := startConsul(t, joining(server)+`# The harness takes its token from here: initial_management = "root"`)
	require.NoError(t, client.Consul.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "web"}))
	server.awaitHealth("web", "web=passing")
	awaitValue(t, "200 {}", func() string { return client.says("GET", "/v1/agent/services", "") })
	require.Contains(t, client.says("PUT", "/v1/agent/service/deregister/web", ""), "403 Permission denied")
	require.Contains(t, client.says("PUT", "/v1/agent/leave", ""), "403 Permission denied")
	require.Contains(t, client.says("GET", "/v1/acl/token/self?token=root", ""), "200 ")
	require.Equal(t, "200", client.says("PUT", "/v1/agent/token/agent?token=root", `{"Token": "root"}`))

	server.Kill()
	client.Kill()
	client.agent.connect = func() error { return nil } // it will have no server to ask
	client.configure("3-rescue.hcl", `acl { tokens { agent_recovery = "rescue" } }`)
	client.Start()
	require.Contains(t, client.says("GET", "/v1/agent/self?token=rescue", ""), `"ACLsEnabled":true`)
}

func TestANodeFollowsItsServersAndShowsItsJobsServices(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}\n"+`discovery { `+guardedByRoot+` }`)
	node := startAgent(t, fmt.Sprintf(`
		client { enabled = true, servers = [%q] }
		plugin "raw_exec" { config { enabled = true } }
		discovery { enabled = true, ports { http = 0, dns = 0 } }`, server.RPC))
	server.submitWeb("one", "", "")
	agent := consulClient(t, node.DiscoveryURL(), "root").Agent()
	var found []consul.AgentServiceChecksInfo
	awaitValue(t, "passing", func() (status string) {
		status, found, _ = agent.AgentHealthServiceByName("web")
		return status
	})
	require.Len(t, found, 1)
	assert.Len(t, found[0].Checks, 1)
	id := found[0].Service.ID
	service, _, err := agent.Service(id, nil)
	require.NoError(t, err)
	assert.Equal(t, "web", service.Service)

	stranger := consulClient(t, node.DiscoveryURL(), "").Agent()
	_, _, err = stranger.Service(id, nil)
	assert.ErrorContains(t, err, "403")
	assert.ErrorContains(t, stranger.EnableNodeMaintenance(""), "403")
}

func TestDatacentersShareThePrimarysTrust(t *testing.T) {
	t.Parallel()
	primary := startConsul(t, loneConsul+guardedByRoot)
	copier := consulToken(t, primary.Consul, "copier", `acl = "write" operator = "write"`)
	second := startConsul(t, loneConsul+fmt.Sprintf(`datacenter = "dc2"
		primary_datacenter = "dc1"
		retry_join_wan = [%q]
		acl { enabled = true, default_policy = "deny", tokens { agent_recovery = "root" } }
		# The harness takes its token from here: initial_management = "root"`, primary.WAN))
	// The recovery token was only for the harness. From here on, "root" is known to the primary alone.
	_, err := second.Consul.Agent().UpdateAgentRecoveryACLToken("", nil)
	require.NoError(t, err)
	eventually(t, func() error {
		_, err := second.Consul.Agent().UpdateReplicationACLToken(copier.SecretID, nil)
		return err
	})
	eventually(t, func() error {
		status, _, err := second.Consul.ACL().Replication(nil)
		if err == nil && (status.LastSuccess.IsZero() || status.SourceDatacenter != "dc1") {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	})

	// What is written in the second goes to the primary and comes back, except for a local token.
	_, _, err = second.Consul.ACL().PolicyCreate(&consul.ACLPolicy{Name: "web", Rules: `service "web" { policy = "write" }`}, nil)
	require.NoError(t, err)
	wanted := &consul.ACLToken{Policies: []*consul.ACLLink{{Name: "web"}}}
	global, _, err := second.Consul.ACL().TokenCreate(wanted, nil)
	require.NoError(t, err)
	var local *consul.ACLToken
	wanted.Local = true
	eventually(t, func() (err error) { local, _, err = second.Consul.ACL().TokenCreate(wanted, nil); return err })
	require.NoError(t, writeDefaults(second.Consul, global.SecretID, "web"))
	require.ErrorContains(t, writeDefaults(second.Consul, local.SecretID, "web"), "ACL not found")
	_, err = second.Consul.Connect().IntentionUpsert(&consul.Intention{SourceName: "web", DestinationName: "db", Action: "allow"}, nil)
	require.NoError(t, err)
	eventually(t, func() error { return allowed(second.Consul, "web", "db", true) })

	asLocal := &consul.QueryOptions{Token: local.SecretID}
	var leaf *consul.LeafCert
	eventually(t, func() (err error) { leaf, _, err = second.Consul.Agent().ConnectCALeaf("web", asLocal); return err })
	assert.Contains(t, leaf.ServiceURI, "/dc/dc2/svc/web")
	before := activeRoot(t, primary.Consul)
	require.NoError(t, chainsTo(leaf, before))
	rotateRoot(t, second.Consul)
	asLocal.WaitIndex = leaf.ModifyIndex
	leaf, _, err = second.Consul.Agent().ConnectCALeaf("web", asLocal)
	require.NoError(t, err)
	require.NoError(t, errors.Join(chainsTo(leaf, before), chainsTo(leaf, activeRoot(t, primary.Consul))))

	_, err = second.Consul.ACL().TokenDelete(global.AccessorID, nil)
	require.NoError(t, err)
	eventually(t, func() error {
		_, _, err := second.Consul.ACL().TokenReadSelf(&consul.QueryOptions{Token: global.SecretID})
		return isRefusal(err, "ACL not found")
	})
	_, _, err = second.Consul.ACL().TokenReadSelf(&consul.QueryOptions{Token: local.SecretID})
	require.NoError(t, err)
}
