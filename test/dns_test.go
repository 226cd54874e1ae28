package test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// resolves passes if a name has just these addresses, or else this status, at a DNS server.
func resolves(server, name string, want ...string) error {
	client := dns.Client{Timeout: 10 * time.Second}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name+".", dns.TypeA), server)
	if err != nil {
		return err
	}
	var got []string
	for _, record := range reply.Answer {
		got = append(got, record.(*dns.A).A.String())
	}
	if slices.Sort(got); got == nil {
		got = []string{dns.RcodeToString[reply.Rcode]}
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s is %v, want %v", name, got, want)
	}
	return nil
}

func (c *consulAgent) listInstance(node, address, status string) {
	_, err := c.Consul.Catalog().Register(&consul.CatalogRegistration{
		Node: node, Address: address, Service: &consul.AgentService{Service: "web"},
		Check: &consul.AgentCheck{CheckID: "up", Name: "up", ServiceID: "web", Status: status},
	}, nil)
	must(c.t, err)
}

func TestDNSFollowsTheCatalogAndOutlastsTheServers(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul)
	client := startConsul(t, joining(server)+`domain = "corp"`)
	strict := startConsul(t, joining(server)+`dns_config { allow_stale = false }`)
	require.NoError(t, resolves(client.DNS, "web.service.corp", "NXDOMAIN"))

	server.listInstance("a", "10.0.0.1", "passing")
	server.listInstance("b", "10.0.0.2", "passing")
	require.NoError(t, resolves(server.DNS, "web.service.consul", "10.0.0.1", "10.0.0.2"))
	eventually(t, func() error { return resolves(client.DNS, "web.service.corp", "10.0.0.1", "10.0.0.2") })
	server.listInstance("a", "10.0.0.1", "critical")
	require.NoError(t, resolves(strict.DNS, "web.service.consul", "10.0.0.2"))
	eventually(t, func() error { return resolves(client.DNS, "web.service.corp", "10.0.0.2") })
	require.NoError(t, resolves(client.DNS, "b.node.dc1.corp", "10.0.0.2"))
	require.NoError(t, resolves(server.DNS, "web.service.dc9.consul", "SERVFAIL"))

	server.Kill()
	require.NoError(t, resolves(strict.DNS, "web.service.consul", "SERVFAIL"))
	require.NoError(t, resolves(client.DNS, "web.service.corp", "10.0.0.2"))
	server.Start()
	server.listInstance("a", "10.0.0.1", "passing")
	eventually(t, func() error { return resolves(client.DNS, "web.service.corp", "10.0.0.1", "10.0.0.2") })
}

func TestDNSAsksAnotherDatacenter(t *testing.T) {
	t.Parallel()
	home := startConsul(t, loneConsul)
	east := startConsul(t, loneConsul+fmt.Sprintf("datacenter = \"east\"\nretry_join_wan = [%q]", home.WAN))
	east.listInstance("a", "10.0.0.1", "passing")
	eventually(t, func() error { return resolves(home.DNS, "web.service.EAST.consul", "10.0.0.1") })
	require.NoError(t, resolves(home.DNS, "web.service.consul", "NXDOMAIN"))
}

func TestDNSResolvesTheNomadProviderAndKeepsItsName(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "acl { enabled = true }\n"+`discovery { acl { default_policy = "allow" } }`, "-dev")
	server := regexp.MustCompile(`(?m)^DNS += (\S+)$`).FindStringSubmatch(a.Log())[1]
	submit := func(namespace, provider, address string) error {
		job := sleeper("web")
		job.Namespace, job.TaskGroups[0].Services = &namespace, []*api.Service{{Name: "web", Provider: provider, Address: address}}
		return errorOf(a.API.Jobs().Register(job, nil))
	}
	_, err := a.API.Namespaces().Register(&api.Namespace{Name: "blue"}, nil)
	must(t, err)
	must(t, submit("default", "nomad", "10.0.0.1"))
	must(t, submit("blue", "nomad", "10.0.0.2"))
	eventually(t, func() error { return resolves(server, "web.service.blue.ns.consul", "10.0.0.2") })
	eventually(t, func() error { return resolves(server, "web.service.consul", "10.0.0.1") })
	wantRefusal(t, `"web" belongs to namespace "default"`, submit("blue", "consul", "10.0.0.2"))

	must(t, errorOf(a.API.Jobs().Deregister("web", false, nil)))
	eventually(t, func() error { return resolves(server, "web.service.consul", "NXDOMAIN") })
}
