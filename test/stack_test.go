package test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/dockerd"
	"github.com/muster/muster/test/sandbox"
)

const (
	stackDir = "../examples/stack"
	python   = "/usr/bin/python3"
)

// A host is a node with a network, mounts and a dockerd of its own, on the server's LAN.
type host struct {
	*agent
	ID, IP string
	engine *dockerd.Engine
	enter  []string // comes before a command that is to run there
}

func startHost(t *testing.T, server *agent, number int) *host {
	holder := exec.Command("unshare", "--net", "--mount", "sh", "-ec", "mount -t tmpfs tmpfs /run; mount --make-rshared /; echo; exec sleep infinity")
	ready, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start()) // it ends with the sandbox
	_, err = ready.Read(make([]byte, 1))
	must(t, err)
	name, pid := fmt.Sprint("host", number), strconv.Itoa(holder.Process.Pid)
	h := &host{IP: fmt.Sprint("10.9.0.", 10+number), enter: []string{"nsenter", "--target", pid, "--net", "--mount"}}
	h.agent = prepareAgent(t, fmt.Sprintf("name = %q", name), "-join-token", server.joinToken())
	machine.run(t, fmt.Sprintf("ip link add %[1]s type veth peer name eth0 netns %[2]s; ip link set %[1]s master lan up", name, pid))
	h.run("ip link set lo up; ip address add " + h.IP + "/24 dev eth0; ip link set eth0 up; ip route add default via " + hostIP)

	h.engine = dockerd.Start(t, h.enter...)
	h.configure("3-docker.hcl", h.engine.Plugin(""))
	h.program, h.args = h.enter[0], slices.Concat(h.enter[1:], []string{binary}, h.args)
	h.connect = func() error { // its own API is on a loopback that is not the test's
		nodes, _, err := server.API.Nodes().List(&api.QueryOptions{Filter: fmt.Sprintf("Name == %q", name)})
		if err != nil || len(nodes) == 0 || nodes[0].Drivers["docker"] == nil || !nodes[0].Drivers["docker"].Healthy {
			return fmt.Errorf("%s has not joined with Docker (%w)", name, err)
		}
		h.ID = nodes[0].ID
		return nil
	}
	h.Start()
	return h
}

func (h *host) run(script string) string {
	output, err := exec.Command(h.enter[0], slices.Concat(h.enter[1:], []string{"bash", "-ec", script})...).CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// visit asks the host's proxy for the page.
func (h *host) visit() (status int, page string) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + h.IP + ":8080/") //nolint:noctx // the client has a timeout
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body) // a short page is a wrong one
	return reply.StatusCode, strings.TrimSpace(string(body))
}

// A stack is the example on a secured cluster.
type stack struct {
	*agent
	t      *testing.T
	hosts  []*host
	visits int // that have been answered
}

func startStack(t *testing.T) *stack {
	machine.run(t, "ip link add lan type bridge; ip address add "+hostIP+"/24 dev lan; ip link set lan up")
	s := &stack{t: t, agent: startAgent(t, "discovery { enabled = true }", "-server", "-auto-tls", "-bind", hostIP)}
	library := machine.run(t, python+` -c 'import sysconfig; print(sysconfig.get_path("stdlib"))'`)
	for number := range 2 {
		h := startHost(t, s.agent, number)
		h.engine.ImportPrograms("db:test", []string{"redis-server", "redis-cli"})
		h.engine.ImportPrograms("web:test", []string{python}, library)
		h.engine.ImportPrograms("proxy:test", []string{"nginx"}, "/var/lib/nginx", "/var/log/nginx")
		s.hosts = append(s.hosts, h)
	}
	t.Cleanup(s.explainFailure)
	return s
}

func (s *stack) explainFailure() {
	if !s.t.Failed() {
		return
	}
	allocs, _, _ := s.API.Allocations().List(nil) // as far as the cluster still answers
	for _, alloc := range allocs {
		for task, state := range alloc.TaskStates {
			var events []string
			for _, event := range state.Events {
				events = append(events, event.DisplayMessage)
			}
			log, _ := s.command("", "alloc", "logs", "-stderr", "-tail", "-n", "3", alloc.ID, task).CombinedOutput()
			s.t.Logf("%s on %s is %s: %q\n%s", alloc.Name, alloc.NodeName, alloc.ClientStatus, events, log)
		}
	}
}

// shell runs commands as an operator would, in the example's folder.
func (s *stack) shell(script string, env ...string) {
	s.t.Helper()
	command := exec.Command("timeout", fmt.Sprint(patience.Seconds()), "bash", "-exc", script)
	command.Dir = stackDir
	command.Env = append(env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"),
		"NOMAD_ADDR="+s.URL, "NOMAD_TOKEN="+s.Token, "CONSUL_HTTP_ADDR="+s.DiscoveryURL(), "CONSUL_HTTP_TOKEN="+s.Token,
		"NOMAD_VAR_db_image=db:test", "NOMAD_VAR_web_image=web:test", "NOMAD_VAR_proxy_image=proxy:test")
	output, err := command.CombinedOutput()
	require.NoError(s.t, err, "%s", output[max(0, len(output)-2000):])
}

// commands returns those under a heading of the README.
func (s *stack) commands(heading string) string {
	readme, err := os.ReadFile(stackDir + "/README.md")
	must(s.t, err)
	match := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(readme)
	require.NotNil(s.t, match, heading)
	return string(match[1])
}

// running counts a job's running allocations, by node.
func (s *stack) running(job string) map[string]int {
	allocs, _, err := s.API.Jobs().Allocations(job, false, nil)
	must(s.t, err)
	counts := map[string]int{}
	for _, alloc := range allocs {
		if alloc.ClientStatus == api.AllocClientStatusRunning {
			counts[alloc.NodeID]++
		}
	}
	return counts
}

// awaitVisit waits for a page, which must go on from the last.
func (s *stack) awaitVisit(h *host, greeting string) {
	s.t.Helper()
	var page string
	eventually(s.t, func() error {
		var status int
		if status, page = h.visit(); status != http.StatusOK {
			return fmt.Errorf("%s answers %d %s", h.IP, status, page)
		}
		return nil
	})
	s.visits++
	require.Equal(s.t, fmt.Sprintf("%s, visitor %d", greeting, s.visits), page)
}

// underLoad visits all through a change. No visit may fail, or be counted other than once.
func (s *stack) underLoad(through []*host, change func()) {
	done := make(chan struct{})
	var visitor sync.WaitGroup
	defer visitor.Wait()
	defer close(done)
	visitor.Go(func() {
		for {
			s.visits++
			if status, page := through[s.visits%len(through)].visit(); !strings.HasSuffix(page, fmt.Sprint(", visitor ", s.visits)) {
				s.t.Errorf("visit %d got %d %s", s.visits, status, page)
				return
			}
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	change()
}

func TestExampleStack(t *testing.T) {
	t.Parallel()
	if sandbox.Require(t, "nsenter", "nft", "dockerd", "nginx", "redis-server", "redis-cli", python); !sandbox.Enter(t) {
		return
	}
	s := startStack(t)

	t.Log("deploy")
	s.shell(s.commands("Deploy"))
	for _, h := range s.hosts {
		s.awaitVisit(h, "Hello")
	}
	keeper, other := s.hosts[0], s.hosts[1]
	if s.running("db")[keeper.ID] == 0 {
		keeper, other = other, keeper
	}
	require.Equal(t, map[string]int{keeper.ID: 1, other.ID: 1}, s.running("web"))

	t.Log("the app needs its intention")
	s.shell("muster intention delete web db")
	eventually(t, func() error {
		status, page := other.visit()
		if status == http.StatusOK {
			s.visits++
		}
		if status != http.StatusServiceUnavailable {
			return fmt.Errorf("without one, the answer is %d %s", status, page)
		}
		return nil
	})
	s.shell("muster intention create web db")
	s.awaitVisit(other, "Hello")

	t.Log("drain the node that has no data")
	s.underLoad([]*host{keeper}, func() {
		s.shell(s.commands("Drain"), "NODE="+other.ID)
		awaitValue(t, 2, func() int { return s.running("web")[keeper.ID] })
	})
	s.awaitVisit(other, "Hello")

	t.Log("update")
	s.underLoad(s.hosts, func() {
		s.shell(s.commands("Update"))
		awaitValue(t, 2, func() int { web := s.running("web"); return web[keeper.ID] + web[other.ID] })
	})
	s.awaitVisit(keeper, "Welcome")

	t.Log("drain the database's node")
	drain, restore, _ := strings.Cut(s.commands("Drain"), "\n")
	s.shell(drain, "NODE="+keeper.ID)
	awaitValue(t, "", func() string { return keeper.engine.Docker("ps", "--quiet") })
	awaitValue(t, http.StatusServiceUnavailable, func() int { status, _ := other.visit(); return status })
	s.shell(restore, "NODE="+keeper.ID)
	s.awaitVisit(other, "Welcome")
	s.awaitVisit(keeper, "Welcome")

	t.Log("remove")
	s.shell(s.commands("Remove"))
	for _, h := range s.hosts {
		awaitValue(t, "", func() string { return h.engine.Docker("ps", "--all", "--quiet") + h.run(leftovers) })
	}
	volumes, _, err := s.API.HostVolumes().List(&api.HostVolumeListRequest{}, nil)
	must(t, err)
	require.Len(t, volumes, 1)
	eventually(t, func() error { // once the server has heard that the database is gone
		_, _, err := s.API.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: volumes[0].ID}, nil)
		return err
	})
	for _, h := range s.hosts {
		awaitValue(t, "", func() string {
			must(t, s.API.System().GarbageCollect())
			return h.run("cd " + h.Dir + "/data; shopt -s nullglob; echo alloc/* host_volumes/*; grep $PWD /proc/mounts || true; find /run/muster -path '*-*-*-*-*'")
		})
	}
	services, _, err := consulClient(t, s.DiscoveryURL(), s.Token).Catalog().Services(nil)
	must(t, err)
	delete(services, "consul")
	require.Empty(t, services)
	require.NotContains(t, keeper.Log()+other.Log(), "ACL not found", "the end of a sidecar's token is nothing to warn of")
}
