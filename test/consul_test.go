package test

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
)

// loneConsul configures a `consul agent` that is a datacenter by itself.
const loneConsul = "server = true\nbootstrap = true\n"

// A consulAgent is a `consul agent` process on free loopback ports.
type consulAgent struct {
	*agent
	Consul        *consul.Client
	Name          string
	DNS, LAN, WAN string // addresses; a client has only the first
}

// startConsul starts an agent with a configuration such as loneConsul, and waits until it is
// in the catalog, unless it has neither bootstrap nor a join. Its client has the
// configuration's initial_management token, if there is one.
func startConsul(t *testing.T, config string, flags ...string) *consulAgent {
	t.Helper()
	c := newConsul(t, t.TempDir(), config, flags...)
	t.Cleanup(func() {
		c.Kill()
		killProcessesIn(t, c.Dir)
		if t.Failed() {
			t.Logf("the log of %s:\n%s", c.Name, c.Log())
		}
	})
	c.Start()
	return c
}

func newConsul(t failer, dir, config string, flags ...string) *consulAgent {
	a := &agent{t: t, Dir: dir, program: filepath.Join(filepath.Dir(binary), "consul")}
	a.args = append([]string{"agent", "-config-dir", filepath.Join(dir, "config"), "-data-dir", filepath.Join(dir, "data")}, flags...)
	a.configure("0-base.hcl", fmt.Sprintf("bind_addr = \"127.0.0.1\"\nnode_name = %q", "n"+filepath.Base(dir)))
	a.configure("1-ports.hcl", "ports { http = 0, dns = 0, server = 0, serf_lan = 0, serf_wan = 0 }")
	a.configure("2-test.hcl", config)
	c := &consulAgent{agent: a}
	var token string
	if match := regexp.MustCompile(`initial_management *= *"(.*?)"`).FindStringSubmatch(config); match != nil {
		token = match[1]
	}
	a.joining = !regexp.MustCompile(`bootstrap *= *true|(start|retry)_join *=|-dev`).MatchString(config + strings.Join(flags, " "))
	a.connect = func() error { return c.connect(token) }
	return c
}

// connect passes once the agent is ready, and makes the next start bind the same ports.
func (c *consulAgent) connect(token string) error {
	c.Consul = consulClient(c.t, c.URL, token)
	var self struct {
		DebugConfig struct {
			NodeName, RPCAdvertiseAddr, SerfAdvertiseAddrLAN, SerfAdvertiseAddrWAN string
			HTTPPort, DNSPort                                                      int
		}
	}
	if _, err := c.Consul.Raw().Query("/v1/agent/self", &self, nil); err != nil {
		return err
	}
	d, bare := self.DebugConfig, strings.NewReplacer("tcp://", "").Replace
	c.Name, c.DNS = d.NodeName, fmt.Sprint("127.0.0.1:", d.DNSPort)
	c.RPC, c.LAN, c.WAN = bare(d.RPCAdvertiseAddr), bare(d.SerfAdvertiseAddrLAN), bare(d.SerfAdvertiseAddrWAN)
	port := func(address string) string { return cmp.Or(address[strings.LastIndex(address, ":")+1:], "0") }
	c.configure("1-ports.hcl", fmt.Sprintf("ports { http = %d, dns = %d, server = %s, serf_lan = %s, serf_wan = %s }",
		d.HTTPPort, d.DNSPort, port(c.RPC), port(c.LAN), port(c.WAN)))
	if c.joining {
		return nil
	}
	if leader, err := c.Consul.Status().Leader(); err != nil || leader == "" {
		return errors.Join(errors.New("no leader"), err)
	}
	return c.sees(c.Name, memberAlive)
}

// The statuses of members.
const memberAbsent, memberAlive, memberLeft, memberFailed = 0, 1, 3, 4

// sees passes if the agent lists a member with a status.
func (c *consulAgent) sees(name string, want int) error {
	members, err := c.Consul.Agent().Members(false)
	status := memberAbsent
	for _, member := range members {
		if member.Name == name {
			status = member.Status
		}
	}
	if err == nil && status != want {
		return fmt.Errorf("%s has the status %d, want %d", name, status, want)
	}
	return err
}

func consulClient(t failer, url, token string) *consul.Client {
	client, err := consul.NewClient(&consul.Config{Address: url, Token: token})
	must(t, err)
	return client
}

// DiscoveryURL is where a `muster agent` with -dev or a discovery block serves Consul's API.
func (a *agent) DiscoveryURL() string {
	matches := regexp.MustCompile(`(?m)^Discovery += (http\S+)\n`).FindAllStringSubmatch(a.Log(), -1)
	if matches == nil {
		a.t.Fatalf("the agent does not serve Consul's API:\n%s", a.Log())
	}
	return matches[len(matches)-1][1]
}
