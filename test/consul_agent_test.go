package test

import (
	"bufio"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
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

func (c *consulAgent) awaitSerfHealth(node, want string) {
	eventually(c.t, func() error {
		if got := c.serfHealth(node); got != want {
			return fmt.Errorf("the serfHealth of %s is %q, want %q", node, got, want)
		}
		return nil
	})
}

func TestSilentConsulClientIsCriticalUntilForcedOut(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul)
	client := startConsul(t, joining(server))
	assert.Equal(t, "passing", server.serfHealth(client.Name))

	namesake := startConsul(t, fmt.Sprintf("node_name = %q", client.Name))
	assert.ErrorContains(t, namesake.Consul.Agent().Join(server.LAN, false), "belongs to the agent at 127.0.0.1")
	namesake.Kill()
	require.NoError(t, server.Consul.Agent().ForceLeave(client.Name))
	assert.NoError(t, server.sees(client.Name, memberAlive))

	client.Kill()
	server.awaitSerfHealth(client.Name, "critical")
	assert.NoError(t, server.sees(client.Name, memberFailed))
	require.NoError(t, server.Consul.Agent().ForceLeave(client.Name))
	assert.Empty(t, server.serfHealth(client.Name))

	client.Start()
	assert.Equal(t, "passing", server.serfHealth(client.Name))
	client.Stop()
	assert.Empty(t, server.serfHealth(client.Name))
}

func TestCatalogListsTheServers(t *testing.T) {
	t.Parallel()
	const config = "server = true\nbootstrap_expect = 3\nautopilot { cleanup_dead_servers = false }\n"
	servers := []*consulAgent{startConsul(t, config), startConsul(t, config), startConsul(t, config)}
	for _, server := range servers[1:] {
		require.NoError(t, server.Consul.Agent().Join(servers[0].LAN, false))
	}
	eventually(t, func() error {
		listed, _, err := servers[0].Consul.Health().Service("consul", "", true, nil)
		if err == nil && len(listed) != 3 {
			return fmt.Errorf("%d servers are listed", len(listed))
		}
		return err
	})
	address, err := servers[0].Consul.Status().Leader()
	require.NoError(t, err)
	i := slices.IndexFunc(servers, func(s *consulAgent) bool { return s.RPC == address })
	leader, other := servers[i], servers[(i+1)%3]

	leader.Kill()
	other.awaitSerfHealth(leader.Name, "critical")
	require.NoError(t, other.Consul.Agent().ForceLeave(leader.Name))
	other.awaitSerfHealth(leader.Name, "")
}

func TestDatacentersJoinOverTheWAN(t *testing.T) {
	t.Parallel()
	first := startConsul(t, loneConsul)
	second := startConsul(t, loneConsul+fmt.Sprintf("datacenter = \"dc2\"\nretry_join_wan = [%q]", first.WAN))
	client := startConsul(t, joining(second)+`datacenter = "dc2"`)
	eventually(t, func() error {
		leader, err := client.Consul.Status().LeaderWithQueryOptions(&consul.QueryOptions{Datacenter: "dc1"})
		if err == nil && leader != first.RPC {
			return fmt.Errorf("the leader of dc1 is %q", leader)
		}
		return err
	})
	datacenters, err := client.Consul.Catalog().Datacenters()
	require.NoError(t, err)
	assert.Equal(t, []string{"dc2", "dc1"}, datacenters)
	wan, err := second.Consul.Agent().Members(true)
	require.NoError(t, err)
	require.Len(t, wan, 2)
	assert.Equal(t, first.Name+".dc1", wan[0].Name)
	assert.NoError(t, second.sees(first.Name, memberAbsent))
	assert.ErrorContains(t, client.Consul.Agent().Join(first.LAN, false), `is of datacenter "dc1", not "dc2"`)
}

func TestCachedReadsFollowChangesAndOutliveTheServers(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul)
	client := startConsul(t, joining(server))
	read := func(after uint64) (int, *consul.QueryMeta) {
		instances, meta, err := client.Consul.Health().Service("web", "", false, &consul.QueryOptions{UseCache: true, WaitIndex: after})
		require.NoError(t, err)
		return len(instances), meta
	}
	_, first := read(0)
	assert.False(t, first.CacheHit)
	_, err := server.Consul.Catalog().Register(&consul.CatalogRegistration{Node: "x", Address: "10.0.0.1", Service: &consul.AgentService{Service: "web"}}, nil)
	require.NoError(t, err)
	count, _ := read(first.LastIndex)
	assert.Equal(t, 1, count)

	server.Kill()
	count, meta := read(0)
	assert.Equal(t, 1, count)
	assert.True(t, meta.CacheHit)
	_, _, err = client.Consul.Catalog().Services(&consul.QueryOptions{AllowStale: true, RequireConsistent: true})
	assert.ErrorContains(t, err, "conflicting semantics")
}

func TestConsulsCertificates(t *testing.T) {
	t.Parallel()
	authority := newCA(t)
	secured := func(name string) string {
		cert, key := authority.sign(&x509.Certificate{
			DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: authority.cert.NotAfter,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		})
		return fmt.Sprintf(`
			ports { https = 0 }
			tls {
			  defaults { ca_file = %q, cert_file = %q, key_file = %q }
			  internal_rpc { verify_incoming = true, verify_server_hostname = true }
			}
		`, authority.File, cert, key)
	}
	server := startConsul(t, loneConsul+secured("server.dc1.consul"))
	client := startConsul(t, joining(server)+secured("client.dc1.consul"))

	self, err := client.Consul.Agent().Self()
	require.NoError(t, err)
	overHTTPS, err := consul.NewClient(&consul.Config{
		Address: fmt.Sprint("https://127.0.0.1:", self["DebugConfig"]["HTTPSPort"]), TLSConfig: consul.TLSConfig{CAFile: authority.File},
	})
	require.NoError(t, err)
	leader, err := overHTTPS.Status().Leader()
	require.NoError(t, err)
	assert.Equal(t, server.RPC, leader)

	newConsul(t, t.TempDir(), loneConsul+secured("server.global.nomad")).failsWith("lacks the name server.dc1.consul")
}

func TestChangingTheClusterTakesTheSchedulersToken(t *testing.T) {
	t.Parallel()
	const consulRoot = "11111111-2222-3333-4444-555555555555"
	a := startAgent(t, aclsOn+fmt.Sprintf("discovery { acl { tokens { initial_management = %q } } }", consulRoot), "-dev")
	request := func(token string) int {
		change, err := http.NewRequest(http.MethodPut, a.DiscoveryURL()+"/v1/operator/autopilot/configuration", strings.NewReader("{}"))
		require.NoError(t, err)
		change.Header.Set("X-Consul-Token", consulRoot)
		change.Header.Set("X-Nomad-Token", token)
		reply, err := http.DefaultClient.Do(change)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	assert.Equal(t, http.StatusForbidden, request(""))
	assert.Equal(t, http.StatusForbidden, request(consulRoot))
	assert.Equal(t, http.StatusOK, request(a.Token))
}

func TestRaftsPeersGoByTheirNodeIDs(t *testing.T) {
	t.Parallel()
	const id, quick = "11111111-2222-3333-4444-555555555555", `autopilot { server_stabilization_time = "1ms" }` + "\n"
	first := startConsul(t, loneConsul+quick)
	second := startConsul(t, quick+joining(first)+fmt.Sprintf("server = true\nnode_id = %q", id))
	operator := first.Consul.Operator()
	eventually(t, func() error { _, err := operator.RaftLeaderTransfer(id, nil); return err })
	eventually(t, func() error {
		state, err := operator.AutopilotState(nil)
		if err == nil && (state.Leader != id || state.Servers[id].Name != second.Name) {
			err = fmt.Errorf("the state is %+v", state)
		}
		return err
	})
}

func TestAgentDescribesItsCatalogNode(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul+`node_meta { rack = "r1" }`)
	await := func(rack, wan string) {
		eventually(t, func() error {
			found, _, err := c.Consul.Catalog().Node(c.Name, nil)
			must(t, err)
			if node := found.Node; node.Meta["rack"] != rack || node.Meta["consul-version"] != "1.22.0" ||
				node.TaggedAddresses["wan"] != wan || node.TaggedAddresses["lan"] != "127.0.0.1" {
				return fmt.Errorf("the node is %+v", node)
			}
			return nil
		})
	}
	await("r1", "127.0.0.1")
	_, err := c.Consul.Catalog().Deregister(&consul.CatalogDeregistration{Node: c.Name}, nil)
	require.NoError(t, err)
	assert.Equal(t, "passing", c.serfHealth(c.Name), "an agent cannot be taken out of the catalog")
	await("r1", "127.0.0.1")

	c.configure("2-test.hcl", loneConsul+`tagged_addresses { wan = "192.0.2.1" }`)
	require.NoError(t, c.Consul.Agent().Reload())
	await("", "192.0.2.1")
}

func TestConsulsMetricsStreamAndProfiles(t *testing.T) {
	t.Parallel()
	closed := startConsul(t, loneConsul+"disable_coordinates = true")
	_, err := closed.Consul.Debug().Heap()
	require.ErrorContains(t, err, "enable_debug")
	require.ErrorContains(t, errorOf(closed.Consul.Coordinate().Nodes(nil)), "401 (Coordinate support disabled)")

	guarded := startConsul(t, loneConsul+guardedByRoot)
	_, err = consulClient(t, guarded.URL, "").Debug().Heap()
	require.ErrorContains(t, err, "operator:read")
	heap, err := guarded.Consul.Debug().Heap()
	require.NoError(t, err)
	require.NotEmpty(t, heap)

	stream, err := guarded.Consul.Agent().MetricsStream(t.Context())
	require.NoError(t, err)
	defer stream.Close()
	first, err := bufio.NewReader(stream).ReadString('\n')
	require.NoError(t, err)
	host, _ := os.Hostname()
	require.Contains(t, first, `"consul.`+host+`.runtime.alloc_bytes"`)
}
