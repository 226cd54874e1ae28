package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"
)

func (c *consulAgent) enlist(node, id, name, status string, tags ...string) {
	_, err := c.Consul.Catalog().Register(&consul.CatalogRegistration{
		Node: node, Address: "192.0.2.1", NodeMeta: map[string]string{"rack": node},
		Service: &consul.AgentService{ID: id, Service: name, Port: 80, Tags: tags},
		Check:   &consul.AgentCheck{CheckID: id, Name: "up", ServiceID: id, Status: status},
	}, nil)
	must(c.t, err)
}

// health lists a service's instances as "ID=status".
func (c *consulAgent) health(name string, passing bool, query *consul.QueryOptions, tags ...string) (string, uint64) {
	entries, meta, err := c.Consul.Health().ServiceMultipleTags(name, tags, passing, query)
	must(c.t, err)
	var found []string
	for _, entry := range entries {
		found = append(found, entry.Service.ID+"="+entry.Checks.AggregatedStatus())
	}
	return strings.Join(found, " "), meta.LastIndex
}

func (c *consulAgent) awaitHealth(name, want string) {
	eventually(c.t, func() error {
		if got, _ := c.health(name, false, nil); got != want {
			return fmt.Errorf("%s has %q, want %q", name, got, want)
		}
		return nil
	})
}

func TestCatalogQueries(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul)
	c.enlist("a", "w1", "web", "passing", "v1", "blue")
	c.enlist("b", "w2", "Web", "warning", "v1")
	c.enlist("c", "w3", "web", "passing", "v2")
	found := func(ids string, _ uint64) string { return ids }
	require.Equal(t, "w1=passing w2=warning w3=passing", found(c.health("WEB", false, nil)))
	require.Equal(t, "w1=passing w3=passing", found(c.health("web", true, nil)))
	require.Equal(t, "w1=passing", found(c.health("web", false, nil, "V1", "blue")))
	require.Equal(t, "w2=warning", found(c.health("web", false, &consul.QueryOptions{NodeMeta: map[string]string{"rack": "b"}})))
	require.Equal(t, "w3=passing w1=passing", found(c.health("web", true, &consul.QueryOptions{Near: "c"})))
	for filter, want := range map[string]string{
		`v1 in Service.Tags and Checks.Status == passing`:              "w1=passing",
		`not Checks.Status == "passing" or "v2" in Checks.ServiceTags`: "w2=warning w3=passing",
		`Service.ID == "Checks.Status == passing"`:                     "",
		`Service.Proxy.Upstreams.DestinationName == db`:                "",
	} {
		require.Equal(t, want, found(c.health("web", false, &consul.QueryOptions{Filter: filter})), filter)
	}

	// A node's own check counts for all that is on it.
	_, err := c.Consul.Catalog().Register(&consul.CatalogRegistration{Node: "A", SkipNodeUpdate: true, Check: &consul.AgentCheck{Name: "disk"}}, nil)
	require.NoError(t, err)
	require.Equal(t, "w3=passing", found(c.health("web", true, nil)))

	_, err = c.Consul.Catalog().Register(&consul.CatalogRegistration{
		Node: "d", Address: "192.0.2.4", Service: &consul.AgentService{Service: "web"}, Check: &consul.AgentCheck{Name: "up", ServiceID: "other"},
	}, nil)
	require.ErrorContains(t, err, "Missing service registration")
	node, _, err := c.Consul.Catalog().Node("d", nil)
	require.NoError(t, err)
	require.Nil(t, node, "a refused registration leaves nothing")
}

func TestCatalogWakesOnlyItsWatchers(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul)
	drop := func(node, id string) {
		_, err := c.Consul.Catalog().Deregister(&consul.CatalogDeregistration{Node: node, ServiceID: id}, nil)
		require.NoError(t, err)
	}
	indexOf := func(name string) uint64 { _, index := c.health(name, false, nil); return index }
	c.enlist("a", "w1", "web", "passing")
	c.enlist("a", "w2", "web", "passing")
	web, absent := indexOf("web"), indexOf("absent")
	require.NotZero(t, absent)

	woken := make(chan uint64)
	go func() {
		_, meta, err := c.Consul.Health().Service("web", "", false, &consul.QueryOptions{WaitIndex: web})
		if err == nil {
			woken <- meta.LastIndex
		}
		close(woken)
	}()
	c.enlist("a", "d1", "db", "passing")
	c.enlist("a", "d1", "db", "critical")
	c.enlist("b", "d2", "db", "passing")
	c.enlist("a", "w1", "web", "passing") // as it is already
	drop("a", "d1")
	drop("b", "")
	require.Equal(t, web, indexOf("web"))
	require.Equal(t, absent, indexOf("absent"))

	drop("a", "w2")
	fewer := <-woken
	require.Greater(t, fewer, web)
	require.Equal(t, fewer, indexOf("web"))
	drop("a", "w1")
	none := indexOf("web")
	require.Greater(t, none, fewer)
	c.Stop()
	c.Start()
	require.Equal(t, none, indexOf("web"))
}

func TestAgentServices(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	status.Store(http.StatusOK)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer backend.Close()
	server := startConsul(t, loneConsul)
	client := startConsul(t, fmt.Sprintf(`retry_join = [%q]
		enable_local_script_checks = true
		leave_on_terminate = false
		skip_leave_on_interrupt = true
		service {
			name = "batch"
			check { args = ["sh", "-c", "exit 1"], interval = "50ms" }
		}`, server.LAN))
	agent := client.Consul.Agent()
	server.awaitHealth("batch", "batch=warning")
	require.ErrorContains(t, agent.CheckRegister(&consul.AgentCheckRegistration{
		Name: "remote", AgentServiceCheck: consul.AgentServiceCheck{Args: []string{"true"}, Interval: "1s"},
	}), "Scripts are disabled")

	for _, service := range []*consul.AgentServiceRegistration{
		{Name: "web", Check: &consul.AgentServiceCheck{HTTP: backend.URL, Interval: "50ms"}},
		{Name: "queue", Check: &consul.AgentServiceCheck{TTL: "10m"}},
		{Name: "near", Check: &consul.AgentServiceCheck{AliasService: "web"}},
	} {
		require.NoError(t, agent.ServiceRegister(service))
	}
	require.NoError(t, server.Consul.Agent().ServiceRegister(&consul.AgentServiceRegistration{
		Name: "far", Check: &consul.AgentServiceCheck{AliasNode: client.Name, AliasService: "web"},
	}))
	require.NoError(t, agent.UpdateTTL("service:queue", "fine", "pass"))
	for code, want := range map[int32]string{http.StatusOK: "passing", http.StatusTooManyRequests: "warning", http.StatusBadGateway: "critical"} {
		status.Store(code)
		for _, name := range []string{"web", "near", "far"} {
			server.awaitHealth(name, name+"="+want)
		}
	}

	// The agent undoes what others do to its node.
	_, err := server.Consul.Catalog().Deregister(&consul.CatalogDeregistration{Node: client.Name, ServiceID: "queue"}, nil)
	require.NoError(t, err)
	server.awaitHealth("queue", "queue=passing")

	require.NoError(t, agent.EnableServiceMaintenance("web", "repairs"))
	client.Kill()
	client.Start()
	checks, err := agent.Checks()
	require.NoError(t, err)
	require.Equal(t, "passing", checks["service:queue"].Status)
	require.Equal(t, "repairs", checks["_service_maintenance:web"].Notes)

	client.configure("2-test.hcl", `services = [{ name = "cron", tags = ["a"] }]`)
	require.NoError(t, agent.Reload())
	server.awaitHealth("batch", "")
	server.awaitHealth("cron", "cron=passing")
	client.configure("2-test.hcl", `service { name = "cron", prot = 80 }`)
	require.ErrorContains(t, agent.Reload(), `unknown setting "prot"`)
	server.awaitHealth("queue", "queue=passing")
}

func TestCatalogObeysACLs(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul+`acl { enabled = true, default_policy = "deny", tokens { initial_management = "root" } }`)
	policy, _, err := c.Consul.ACL().PolicyCreate(&consul.ACLPolicy{Name: "web", Rules: `service "web" { policy = "write" } node_prefix "" { policy = "read" }`}, nil)
	require.NoError(t, err)
	token, _, err := c.Consul.ACL().TokenCreate(&consul.ACLToken{Policies: []*consul.ACLLink{{ID: policy.ID}}}, nil)
	require.NoError(t, err)
	web, ttl := consulClient(t, c.URL, token.SecretID), &consul.AgentServiceCheck{TTL: "1m"}

	// The agent has no token of its own, so each registration reaches the catalog with its caller's.
	require.NoError(t, c.Consul.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "db", Check: ttl}))
	require.NoError(t, web.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "web", Check: ttl}))
	c.awaitHealth("db", "db=critical")
	c.awaitHealth("web", "web=critical")
	errorOf := func(_ *consul.WriteMeta, err error) error { return err }
	onNode := func(change consul.CatalogRegistration) error {
		change.Node, change.SkipNodeUpdate = c.Name, true
		return errorOf(web.Catalog().Register(&change, nil))
	}
	for what, err := range map[string]error{
		"another name":    web.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "db"}),
		"another's ID":    web.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "web", ID: "db"}),
		"another's check": web.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "web", Check: &consul.AgentServiceCheck{CheckID: "service:db", TTL: "1m"}}),
		"its TTL":         web.Agent().UpdateTTL("service:db", "", "pass"),
		"its removal":     web.Agent().ServiceDeregister("db"),
		"maintenance":     web.Agent().EnableNodeMaintenance(""),
		"its row":         onNode(consul.CatalogRegistration{Service: &consul.AgentService{ID: "db", Service: "web"}}),
		"the node's":      onNode(consul.CatalogRegistration{Check: &consul.AgentCheck{CheckID: "serfHealth", ServiceID: "web"}}),
		"the node":        errorOf(web.Catalog().Deregister(&consul.CatalogDeregistration{Node: c.Name}, nil)),
	} {
		require.ErrorContains(t, err, "403", what)
	}
	services, _, err := web.Catalog().Services(nil)
	require.NoError(t, err)
	require.Equal(t, map[string][]string{"web": {}}, services)
	hidden, meta, err := web.Health().Service("db", "", false, nil)
	require.NoError(t, err)
	require.Empty(t, hidden)
	require.True(t, meta.ResultsFilteredByACLs)

	// It cannot read its node, but still notices when that is made anew.
	require.NoError(t, errorOf(c.Consul.Catalog().Deregister(&consul.CatalogDeregistration{Node: c.Name}, nil)))
	c.awaitHealth("web", "web=critical")
	require.NoError(t, web.Agent().ServiceDeregister("web"))
	c.awaitHealth("web", "")
}

func TestAMisspeltFieldChangesNothing(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul+guardedByRoot)
	put := func(path, body string) string { return c.says("PUT", path+"?token=root", body) }
	require.Equal(t, "200 true", put("/v1/catalog/register", `{"Node": "n", "Address": "192.0.2.1", "Service": {"Service": "web"}}`))
	for _, refused := range [][3]string{
		{"/v1/catalog/deregister", `{"Node": "n", "Service": "web"}`, `"Service"`},
		{"/v1/catalog/deregister", `{"Node": "n", "Partition": "other"}`, "Partition"},
		{"/v1/catalog/register", `{"Node": "n", "Address": "192.0.2.1", "Service": {"Service": "web", "Prot": 80}}`, "Prot"},
		{"/v1/catalog/register", `{"Node": "n", "Address": "192.0.2.1", "Check": {"Name": "c", "Satus": "passing"}}`, "Satus"},
		{"/v1/acl/token", `{"ExpiryTTL": "1h"}`, "ExpiryTTL"},
		{"/v1/acl/policy", `{"Name": "p", "Datacentres": ["dc2"]}`, "Datacentres"},
		{"/v1/acl/role", `{"Name": "r", "Polices": []}`, "Polices"},
		{"/v1/connect/intentions", `{"SourceName": "a", "DestinationName": "b", "Action": "allow", "Permission": []}`, "Permission"},
		{"/v1/query", `{"Name": "q", "Service": {"Service": "db", "Failover": {"Targets": [{"Peer": "p"}]}}}`, "Peer, SamenessGroup"},
		{"/v1/query", `{"Name": "q", "Service": {"Service": "db", "Tag": ["misspelt"]}}`, `"Tag"`},
	} {
		require.Regexp(t, "^400 .*"+refused[2], put(refused[0], refused[1]))
	}

	// What was read can be written back.
	found, _, err := c.Consul.Health().Service("consul", "", false, nil)
	require.NoError(t, err)
	check := found[0].Checks[0]
	check.Node = "n"
	_, err = c.Consul.Catalog().Register(&consul.CatalogRegistration{Node: "n", SkipNodeUpdate: true, Service: found[0].Service, Checks: consul.HealthChecks{check}}, nil)
	require.NoError(t, err)
	const anonymous = "/v1/acl/token/00000000-0000-0000-0000-000000000002"
	require.Regexp(t, "^200 ", put(anonymous, c.says("GET", anonymous+"?token=root", "")[len("200 "):]))

	usage, _, err := c.Consul.Operator().Usage(nil)
	require.NoError(t, err)
	counts := usage.Usage["dc1"]
	require.Equal(t, []int{2, 2, 3, 1}, []int{counts.Nodes, counts.Services, counts.ServiceInstances, counts.BillableServiceInstances})
}

func TestAServiceMayComeBeforeItsNode(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul)
	register := func(body string) string { return c.says("PUT", "/v1/catalog/register", body) }
	require.Contains(t, register(`{"Node": "n", "Service": {"Service": "web"}}`), "400 Must provide address")
	require.Equal(t, "200 true", register(`{"Node": "n", "SkipNodeUpdate": true, "Service": {"Service": "web"}}`))
	require.Equal(t, "200 true", register(`{"Node": "m", "SkipNodeUpdate": true, "Check": {"Name": "disk"}}`))
	require.Equal(t, "200 true", register(`{"Node": "n", "Address": "192.0.2.1"}`))
	found, _, err := c.Consul.Catalog().Service("web", "", nil)
	require.NoError(t, err)
	require.Len(t, found, 1)
	require.Equal(t, "192.0.2.1", found[0].Address)
}

func TestCatalogCommands(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul)
	run := func(noun, verb string, args ...string) string {
		words := slices.Concat(strings.Fields(noun+" "+verb), []string{"-http-addr", c.URL}, args)
		out, err := exec.CommandContext(t.Context(), c.program, words...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	file := filepath.Join(t.TempDir(), "api.hcl")
	require.NoError(t, os.WriteFile(file, []byte("\ufeffservice {\r\n name = \"api\"\r\n port = 9\r\n check { ttl = \"1m\" }\r\n"+
		"connect { sidecar_service { proxy { upstreams = [{ destination_name = \"db\", local_bind_port = 5432 }] } } }\r\n}\r\n"), 0o600))
	require.Equal(t, "Registered service: api\n", run("services", "register", file))
	run("services", "register", "-name", "web", "-port", "80", "-tag", "b", "-tag", "a")
	c.awaitHealth("web", "web=passing")
	require.Equal(t, "api\napi-sidecar-proxy\nconsul\nweb                    a,b\n", run("catalog", "services", "-tags"))
	require.Contains(t, run("catalog", "nodes", "-service", "web"), c.Name)
	require.Equal(t, "dc1\n", run("catalog", "datacenters"))

	sidecar, meta, err := c.Consul.Agent().Service("api-sidecar-proxy", nil)
	require.NoError(t, err)
	require.Equal(t, []int{21000, 9, 5432}, []int{sidecar.Port, sidecar.Proxy.LocalServicePort, sidecar.Proxy.Upstreams[0].LocalBindPort})
	same, _, err := c.Consul.Agent().Service(sidecar.ID, &consul.QueryOptions{WaitHash: meta.LastContentHash, WaitTime: time.Millisecond})
	require.NoError(t, err)
	require.Equal(t, sidecar, same)

	run("maint", "", "-enable", "-reason", "new disk")
	require.Equal(t, "Node:\n  Name:   "+c.Name+"\n  Reason: new disk\n\n", run("maint", ""))
	c.awaitHealth("web", "web=maintenance")
	run("maint", "", "-disable")
	run("services", "deregister", file)
	c.awaitHealth("api-sidecar-proxy", "")
	c.awaitHealth("web", "web=passing")
}
