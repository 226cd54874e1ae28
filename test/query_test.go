package test

import (
	"fmt"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// The test of replies against Consul's has what one agent shows of prepared queries.
func TestAPreparedQueryFailsOverAndComesBack(t *testing.T) {
	t.Parallel()
	home := startConsul(t, loneConsul)
	client := startConsul(t, joining(home))
	east := startConsul(t, loneConsul+fmt.Sprintf("datacenter = \"east\"\nretry_join_wan = [%q]", home.WAN))
	require.NoError(t, resolves(client.DNS, "any-web.query.consul", "NXDOMAIN"))
	_, _, err := client.Consul.PreparedQuery().Create(&consul.PreparedQueryDefinition{
		Name: "any-", Template: consul.QueryTemplate{Type: "name_prefix_match"}, DNS: consul.QueryDNSOptions{TTL: "7s"},
		Service: consul.ServiceQuery{Service: "${name.suffix}", Near: "_agent", Failover: consul.QueryFailoverOptions{NearestN: 1}},
	}, nil)
	must(t, err)
	await := func(want ...string) {
		for _, agent := range []*consulAgent{home, client} {
			eventually(t, func() error { return resolves(agent.DNS, "any-web.query.consul", want...) })
		}
	}
	services := func() []dns.RR {
		reply, err := dns.Exchange(new(dns.Msg).SetQuestion("_any-web._tcp.query.consul.", dns.TypeSRV), client.DNS)
		must(t, err)
		return reply.Answer
	}

	home.listInstance("a", "10.0.0.1", "passing")
	east.listInstance("b", "10.0.0.2", "passing")
	await("10.0.0.1")
	home.listInstance("a", "10.0.0.1", "critical")
	await("10.0.0.2")
	require.Regexp(t, `^\[\S+\t7\tIN\tSRV\t1 1 0 b\.node\.east\.consul\.\]$`, fmt.Sprint(services()))
	found, _, err := client.Consul.PreparedQuery().Execute("any-web", nil)
	must(t, err)
	require.Equal(t, "east 1 east", fmt.Sprint(found.Datacenter, " ", found.Failovers, " ", found.Nodes[0].Node.Datacenter))
	east.listInstance("b", "10.0.0.3", "passing") // which changes nothing at home
	await("10.0.0.3")

	home.Kill()
	home.Start()
	home.listInstance("a", "10.0.0.1", "passing")
	must(t, client.Consul.Agent().ServiceRegister(&consul.AgentServiceRegistration{Name: "web"}))
	await("10.0.0.1", "127.0.0.1")
	for range 10 {
		require.Contains(t, services()[0].String(), client.Name+".node.dc1.")
		found, _, err := client.Consul.PreparedQuery().Execute("any-web", nil)
		must(t, err)
		require.Equal(t, client.Name, found.Nodes[0].Node.Node)
	}
}

func TestAPreparedQueryLendsItsTokenToDNS(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul+guardedByRoot)
	server.listInstance("a", "10.0.0.1", "passing")
	lent := consulToken(t, server.Consul, "lent", `service "web" { policy = "read" }`+"\n"+`node "a" { policy = "read" }`)
	for name, token := range map[string]string{"open": lent.SecretID, "closed": ""} {
		must(t, errorOf(server.Consul.PreparedQuery().Create(&consul.PreparedQueryDefinition{Name: name, Token: token, Service: consul.ServiceQuery{Service: "web"}}, nil)))
	}
	require.NoError(t, resolves(server.DNS, "open.query.consul", "10.0.0.1"))
	require.NoError(t, resolves(server.DNS, "closed.query.consul", "NXDOMAIN"))
	_, err := server.Consul.ACL().TokenDelete(lent.AccessorID, nil)
	must(t, err)
	eventually(t, func() error { return resolves(server.DNS, "open.query.consul", "SERVFAIL") })
}
