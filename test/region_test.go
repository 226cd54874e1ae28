package test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A region is the agents of one region, each a process with a loopback address of its own.
// So one can come back on its old ports, and no other test's agent can ever be found there.
type region struct {
	t       *testing.T
	name    string
	config  string // of every server
	subnet  string
	started int
	prepare func(*member) // if set, comes before each agent's first start
	servers []*member     // the first ones' addresses are what later agents are told
}

// A member is an agent of a region.
type member struct {
	*agent
	Name, IP string
}

func (m *member) rpc() string    { return m.IP + ":24647" }
func (m *member) gossip() string { return m.IP + ":24648" }

// steady keeps a starved machine from causing elections, and lets autopilot act at once.
const steady = `
server { raft_multiplier = 5 }
autopilot {
  server_stabilization_time = "200ms"
  last_contact_threshold    = "1s"
}
`

func newRegion(t *testing.T, name, config string) *region {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux answers on all of 127.0.0.0/8")
	}
	return &region{t: t, name: name, config: config, subnet: fmt.Sprintf("127.%d.%d.", 1+rand.N(254), rand.N(256))}
}

// startRegion starts a server for each further configuration, and waits until they have formed a cluster.
func startRegion(t *testing.T, config string, each ...string) *region {
	r := newRegion(t, "global", config+fmt.Sprintf("\nserver { bootstrap_expect = %d }", len(each)))
	for _, own := range each {
		r.addServer(own)
	}
	r.awaitVoters(r.servers...)
	return r
}

func (r *region) start(config string) *member {
	r.started++
	m := &member{Name: fmt.Sprint("m", r.started), IP: fmt.Sprint(r.subnet, r.started)}
	m.agent = newAgent(r.t, r.t.TempDir(), config)
	m.joining = true
	m.configure("3-address.hcl", fmt.Sprintf("name = %q\nregion = %q\nbind_addr = %q\nports {\n http = 24646\n rpc = 24647\n serf = 24648\n}", m.Name, r.name, m.IP))
	r.t.Cleanup(func() {
		m.Kill()
		killProcessesIn(r.t, m.Dir)
		if r.t.Failed() {
			r.t.Logf("the log of %s:\n%s", m.Name, m.Log())
		}
	})
	if r.prepare != nil {
		r.prepare(m)
	}
	m.Start()
	return m
}

func (r *region) addServer(config string) *member {
	var known []string
	for _, server := range r.servers {
		known = append(known, fmt.Sprintf("%q", server.gossip()))
	}
	m := r.start(fmt.Sprintf("server {\n enabled = true\n retry_join = [%s]\n retry_interval = \"100ms\"\n}\n%s\n%s", strings.Join(known, ","), r.config, config))
	r.servers = append(r.servers, m)
	return m
}

// addNode starts a node that is told of one server, and waits until it is ready.
func (r *region) addNode(server *member) *member {
	m := r.start(fmt.Sprintf("client {\n enabled = true\n servers = [%q]\n}\nplugin \"raw_exec\" {\n config { enabled = true }\n}", server.rpc()))
	m.joining = false
	eventually(r.t, m.ready)
	return m
}

// forget drops a server that will not come back.
func (r *region) forget(m *member) { r.servers = r.others(m) }

func (r *region) others(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(r.servers), func(other *member) bool { return other == m })
}

// leader waits until the servers agree on one of themselves.
func (r *region) leader(among ...*member) (leader *member) {
	if among == nil {
		among = r.servers
	}
	eventually(r.t, func() error {
		var named []string
		for _, server := range among {
			address, err := server.API.Status().Leader()
			if err != nil {
				return err
			}
			named = append(named, address)
		}
		i := slices.IndexFunc(among, func(m *member) bool { return m.rpc() == named[0] })
		if i < 0 || len(slices.Compact(slices.Clone(named))) > 1 {
			return fmt.Errorf("the servers name the leaders %q", named)
		}
		leader = among[i]
		return nil
	})
	return leader
}

// peers lists the addresses in the leader's configuration, by whether they vote.
func peers(through *member) (map[bool][]string, error) {
	configuration, err := through.API.Operator().RaftGetConfiguration(nil)
	if err != nil {
		return nil, err
	}
	found := map[bool][]string{}
	for _, server := range configuration.Servers {
		found[server.Voter] = append(found[server.Voter], server.Address)
	}
	return found, nil
}

func (r *region) awaitPeers(through *member, voting bool, want ...*member) {
	var addresses []string
	for _, m := range want {
		addresses = append(addresses, m.rpc())
	}
	eventually(r.t, func() error {
		found, err := peers(through)
		if err == nil && !sameSet(found[voting], addresses) {
			return fmt.Errorf("those with voting=%v are %v, not %v", voting, found[voting], addresses)
		}
		return err
	})
}

func (r *region) awaitVoters(want ...*member) { r.awaitPeers(want[0], true, want...) }

func (r *region) awaitHealthy(through *member) {
	eventually(r.t, func() error {
		_, _, err := through.API.Operator().AutopilotServerHealth(nil)
		return err
	})
}

func awaitStatus(t *testing.T, through, m *member, want string) {
	eventually(t, func() error {
		members, err := through.API.Agent().Members()
		if err == nil && !slices.ContainsFunc(members.Members, func(a *api.AgentMember) bool { return a.Addr == m.IP && a.Status == want }) {
			return fmt.Errorf("%s is not %s", m.Name, want)
		}
		return err
	})
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func (m *member) write(name, value string) error {
	_, err := m.API.NodePools().Register(&api.NodePool{Name: name, Description: value}, nil)
	return err
}

func (m *member) expect(name, value string, options *api.QueryOptions) error {
	pool, _, err := m.API.NodePools().Info(name, options)
	if err == nil && pool.Description != value {
		return fmt.Errorf("%s has %q as %s, not %q", m.Name, pool.Description, name, value)
	}
	return err
}

// keepBusy writes, reads back and deletes through each agent. No request may fail until the function returned is called.
func keepBusy(t *testing.T, through ...*member) (stop func()) {
	done := make(chan struct{})
	var clients, underWay sync.WaitGroup
	for _, m := range through {
		underWay.Add(1)
		clients.Go(func() {
			name := "load-" + m.Name
			for i, last := 0, false; !last; i++ {
				select {
				case <-done:
					last = true
				case <-time.After(2 * time.Millisecond):
				}
				err := errors.Join(m.write(name, fmt.Sprint(i)), m.expect(name, fmt.Sprint(i), nil))
				if err == nil {
					_, err = m.API.NodePools().Delete(name, nil) // which fails if it is applied twice
				}
				if i == 0 {
					underWay.Done()
				}
				if err != nil {
					t.Errorf("round %d through %s: %v", i, m.Name, err)
					return
				}
			}
		})
	}
	underWay.Wait()
	stop = sync.OnceFunc(func() {
		close(done)
		clients.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// run starts a job that prints its name and sleeps, and returns its allocation once that runs.
func run(t *testing.T, through *member, name string) (alloc string) {
	_, _, err := through.API.Jobs().Register(sleeper(name), nil)
	must(t, err)
	eventually(t, func() error {
		allocs, _, err := through.API.Jobs().Allocations(name, true, nil)
		if err != nil || len(allocs) != 1 || allocs[0].ClientStatus != api.AllocClientStatusRunning {
			return errors.Join(fmt.Errorf("%s does not have one running allocation", name), err)
		}
		alloc = allocs[0].ID
		return nil
	})
	return alloc
}

func sleeper(name string) *api.Job {
	task := api.NewTask("main", "raw_exec").SetConfig("command", "/bin/sh").SetConfig("args", []string{"-c", "echo " + name + "; exec sleep 600"})
	task.Require(&api.Resources{CPU: new(10), MemoryMB: new(10)})
	return &api.Job{ID: &name, TaskGroups: []*api.TaskGroup{api.NewTaskGroup("main", 1).AddTask(task)}}
}

func (m *member) wipe() { must(m.t, os.RemoveAll(m.Dir+"/data")) }
