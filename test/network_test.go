package test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/netns"
	"github.com/muster/muster/test/dockerd"
	"github.com/muster/muster/test/sandbox"
)

// A place is the path of a network namespace.
type place string

const (
	machine   place = "/proc/self/ns/net"
	elsewhere place = "/run/netns/elsewhere"

	hostIP, otherIP = "10.9.0.1", "10.9.0.2"
	networksDir     = "/run/muster/networks"
)

func inside(alloc *api.Allocation) place { return place(networksDir + "/" + alloc.ID + "/namespace") }

func (p place) try(script string) (string, error) {
	output, err := exec.Command("nsenter", "--net="+string(p), "bash", "-ec", script).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (p place) run(t failer, script string) string {
	output, err := p.try(script)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

// await runs a script until it prints just this.
func (p place) await(t failer, want, script string) {
	eventually(t, func() error {
		if output, err := p.try(script); err != nil || output != want {
			return fmt.Errorf("%s printed %q, want %q (%w)", script, output, want, err)
		}
		return nil
	})
}

func fetching(host string, port int) string {
	return "timeout 2 busybox wget -qO- http://" + net.JoinHostPort(host, strconv.Itoa(port))
}

// enterLAN puts the test on a machine that has one neighbour, and whose firewall is as Docker leaves it.
func enterLAN(t *testing.T) bool {
	t.Parallel()
	if sandbox.Require(t, "nsenter", "busybox", "dig", "iptables", "nft"); !sandbox.Enter(t) {
		return false
	}
	machine.run(t, `ip netns add elsewhere; ip link add lan type veth peer name eth0 netns elsewhere
		ip address add `+hostIP+`/24 dev lan; ip address add fd09::1/64 dev lan nodad; ip link set lan up; ip route add default via `+otherIP+`
		iptables -P FORWARD DROP; ip6tables -P FORWARD DROP`)
	elsewhere.run(t, `ip address add `+otherIP+`/24 dev eth0; ip address add fd09::2/64 dev eth0 nodad; ip link set eth0 up; ip link set lo up`)
	return true
}

// deploy runs a job of one group, whose task serves its allocation's ID over HTTP on port 8080, and leaves its environment beside that.
func (a *agent) deploy(name, group string) *api.Allocation {
	job, err := a.API.Jobs().ParseHCL(fmt.Sprintf(`
job %q {
  group "g" {
    %s
    task "t" {
      driver = "raw_exec"
      env { DB = "${NOMAD_UPSTREAM_ADDR_db}" }
      config {
        command = "/bin/sh"
        args    = ["-c", "cd local; env >env; echo $NOMAD_ALLOC_ID >index.html; exec busybox httpd -f -p 8080"]
      }
      kill_signal = "SIGKILL"
    }
  }
}`, name, group), false)
	must(a.t, err)
	a.submitJob(job)
	return a.awaitAlloc(name, api.AllocClientStatusRunning)
}

// awaitAlloc returns an allocation of a job's latest version, once one has a status.
func (a *agent) awaitAlloc(job, status string) (alloc *api.Allocation) {
	eventually(a.t, func() error {
		stubs, _, err := a.API.Jobs().Allocations(job, false, nil)
		var seen []string
		for _, stub := range stubs {
			if stub.ClientStatus == status && stub.JobVersion == *a.readJob(job).Version {
				alloc, _, err = a.API.Allocations().Info(stub.ID, nil)
				return err
			}
			for _, task := range stub.TaskStates {
				seen = append(seen, stub.ClientStatus+": "+task.Events[len(task.Events)-1].DisplayMessage)
			}
		}
		return errors.Join(fmt.Errorf("no allocation of %s is %s: %q", job, status, seen), err)
	})
	return alloc
}

func (a *agent) withdraw(job string) {
	_, _, err := a.API.Jobs().Deregister(job, false, nil)
	must(a.t, err)
}

func portOf(alloc *api.Allocation) int { return alloc.AllocatedResources.Shared.Ports[0].Value }

const mappedHTTP = `port "http" { to = 8080 }`

func bridged(more string) string { return "network {\n mode = \"bridge\"\n" + more + "\n}\n" }

// leftovers lists what allocations have on the machine.
const leftovers = `ls ` + networksDir + `; ip -o link | grep -o 'veth[0-9a-z]*' || true; nft list ruleset 2>&1 | grep -E 'comment|DNAT --?to|dnat to 10\.' || true`

func TestBridgeMapsPortsAndAnswersNames(t *testing.T) {
	if !enterLAN(t) {
		return
	}
	a := startAgent(t, durable+`
acl { enabled = true }
discovery {
  acl { enabled = true }
}
client {
  bridge_network_subnet_ipv6  = "fd00:a1::/80"
  bridge_network_hairpin_mode = true
}`)
	web := a.deploy("web", bridged(mappedHTTP)+`
constraint {
  attribute = "${attr.plugins.cni.version.bridge}"
  operator  = "semver"
  value     = ">= 0.4.0"
}
service {
  name         = "web"
  port         = "http"
  address_mode = "alloc"
  check {
    type         = "http"
    path         = "/"
    address_mode = "alloc"
    interval     = "1s"
    timeout      = "1s"
  }
}`)
	other, address := a.deploy("other", bridged(mappedHTTP)), web.NetworkStatus.Address
	require.Equal(t, api.AllocNetworkStatus{InterfaceName: "eth0", Address: "172.26.64.2", AddressIPv6: "fd00:a1::2"}, *web.NetworkStatus)

	for _, from := range []place{machine, elsewhere, inside(other), inside(web)} {
		from.await(t, web.ID, fetching(hostIP, portOf(web)))
		from.await(t, web.ID, fetching("fd09::1", portOf(web)))
	}
	machine.await(t, web.ID, fetching("127.0.0.1", portOf(web)))
	inside(other).await(t, web.ID, fetching(address, 8080))
	inside(web).run(t, "busybox ping -c1 -W5 "+otherIP) // which has no route back to the bridge

	env := machine.run(t, fetching(address, 8080)+"/env")
	for _, pair := range []string{"NOMAD_ALLOC_ADDR_http=172.26.64.2:8080", "NOMAD_ALLOC_INTERFACE_http=eth0", "NOMAD_PORT_http=8080"} {
		require.Contains(t, strings.Split(env, "\n"), pair)
	}
	status, err := a.command("", "alloc", "status", web.ID).Output()
	require.NoError(t, err)
	require.Regexp(t, `Network Address += 172.26.64.2 fd00:a1::2\n(?s:.*)mode = "bridge"`, string(status))

	for _, transport := range []string{"+notcp", "+tcp"} {
		for _, from := range []place{inside(other), machine} {
			from.await(t, address, "dig +short +tries=1 +time=1 "+transport+" @172.26.64.1 web.service.consul")
		}
	}

	t.Log("neither a task nor a neighbour gets further than it should")
	agentPort := a.URL[strings.LastIndex(a.URL, ":")+1:]
	inside(other).run(t, `echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet; ip address flush dev lo; ip route add 127.0.0.0/8 via 172.26.64.1`)
	elsewhere.run(t, "ip route add 172.26.64.0/20 via "+hostIP)
	_, err = inside(other).try("timeout 0.5 bash -c '</dev/tcp/127.0.0.1/" + agentPort + "'")
	require.Error(t, err, "the agent's loopback")
	_, err = elsewhere.try("timeout 0.5 bash -c '</dev/tcp/172.26.64.1/53'")
	require.Error(t, err, "the tasks' DNS")

	a.withdraw("web")
	a.withdraw("other")
	machine.await(t, "", leftovers)
	a.awaitJobStatus("web", "dead")
	a.awaitJobStatus("other", "dead")
	a.Stop()
	require.NotContains(t, machine.run(t, "ip link; nft list ruleset; iptables -S; ip6tables -S"), "nomad")
}

func TestNetworksOutlastTheAgentAndNothingElseDoes(t *testing.T) {
	if !enterLAN(t) {
		return
	}
	a := startAgent(t, durable+`name = "n1"
client {
  host_network "outer" { interface = "lan" }
}`)
	web := a.deploy("web", bridged("port \"http\" {\n to = 8080\n static = 80\n host_network = \"outer\"\n}"))
	reaches := func() { elsewhere.await(t, web.ID, fetching(hostIP, 80)) }
	reaches()
	_, err := machine.try(fetching("127.0.0.1", 80))
	require.Error(t, err, "a port of a host_network is on no other address")

	machine.run(t, "nft flush ruleset")
	reaches()
	inside(web).await(t, "status: NOERROR", "dig +tries=1 +time=1 @172.26.64.1 n1.node.consul | grep -o 'status: [A-Z]*'")

	a.Kill()
	reaches()
	machine.run(t, "nft flush ruleset")
	a.Start()
	reaches()
	require.Zero(t, a.awaitAlloc("web", "running").TaskStates["t"].Restarts)

	t.Log("a reboot takes the processes, /run, the interfaces and the rules")
	a.Kill()
	killProcessesIn(t, a.Dir)
	machine.run(t, "umount "+string(inside(web))+"; rm -r "+networksDir+"; ip link delete nomad; nft flush ruleset")
	a.Start()
	reaches()

	t.Log("a successor takes over its static port")
	require.NoError(t, a.command("", "alloc", "stop", "-detach", web.ID).Run())
	eventually(t, func() error {
		if web = a.awaitAlloc("web", "running"); web.PreviousAllocation == "" {
			return errors.New("it has not been replaced")
		}
		return nil
	})
	reaches()
	machine.await(t, web.ID, "ls "+networksDir)

	t.Log("an agent that knows nothing of an allocation clears it from the bridge")
	a.Kill()
	killProcessesIn(t, a.Dir)
	dev := startAgent(t, "", "-dev")
	web = dev.deploy("web", bridged(mappedHTTP))
	machine.await(t, web.ID, "ls "+networksDir)
	dev.Stop()
	machine.await(t, "", leftovers)
}

func TestNamedAndEmptyNetworks(t *testing.T) {
	if _, err := os.Stat("/usr/lib/cni/bridge"); err != nil {
		t.Skip("needs the CNI plugins in /usr/lib/cni")
	}
	if !enterLAN(t) {
		return
	}
	dir := t.TempDir()
	machine.run(t, "mkdir -p /var/lib/cni; mount -t tmpfs tmpfs /var/lib/cni")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "10-lab.conflist"), []byte(`{"cniVersion": "0.4.0", "name": "lab", "plugins": [
		{"type": "bridge", "bridge": "lab0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.77.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}},
		{"type": "firewall"}, {"type": "portmap", "capabilities": {"portMappings": true}}]}`), 0o644))
	a := startAgent(t, durable+fmt.Sprintf("client { cni_config_dir = %q }", dir))

	web := a.deploy("web", "network {\n mode = \"cni/lab\"\n cni {\n args = { IP = \"10.77.0.4${NOMAD_ALLOC_INDEX}\" }\n}\n"+mappedHTTP+"\n}")
	require.Equal(t, "10.77.0.40", web.NetworkStatus.Address)
	machine.await(t, web.ID, fetching(hostIP, portOf(web)))

	alone := a.deploy("alone", `network { mode = "none" }`)
	inside(alone).await(t, alone.ID, fetching("127.0.0.1", 8080))
	require.Equal(t, "1", inside(alone).run(t, "ip -o link show up | wc -l"))

	job := a.readJob("alone")
	job.ID, job.TaskGroups[0].Networks[0].Mode = new("lost"), "cni/absent"
	plan, _, err := a.API.Jobs().Plan(job, false, nil)
	require.NoError(t, err)
	require.Equal(t, map[string]int{"missing network cni/absent": 1}, plan.FailedTGAllocs["g"].ConstraintFiltered)

	t.Log("the plugins hear of an end even if their network is no longer configured")
	a.Kill()
	require.NoError(t, os.Remove(filepath.Join(dir, "10-lab.conflist")))
	a.Start()
	a.withdraw("web")
	a.withdraw("alone")
	machine.await(t, "", leftovers+"; find /var/lib/cni -name '10.77.*'")
}

// inContainer runs a job whose container keeps writing what a script prints to the page that it serves on port 8080.
func (a *agent) inContainer(name, group, task, config, script string) *api.Allocation {
	job, err := a.API.Jobs().ParseHCL(fmt.Sprintf(`
job %q {
  group "g" {
    %s
    task "t" {
      driver      = "docker"
      kill_signal = "SIGKILL"
      %s
      config {
        image = %q
        args  = ["/bin/sh", "-c", %q]
        %s
      }
    }
  }
}`, name, group, task, dockerd.Image, "cd /local; httpd -p 8080; while :; do ("+script+") >next; mv next index.html; sleep 0.2; done", config), false)
	must(a.t, err)
	a.submitJob(job)
	return a.awaitAlloc(name, api.AllocClientStatusRunning)
}

// serveNames is a name server on the neighbour, and the only one of the machine. It knows outer.example.
func serveNames(t *testing.T) {
	var packets net.PacketConn
	require.NoError(t, netns.Do(string(elsewhere), func() (err error) {
		packets, err = net.ListenPacket("udp", otherIP+":53")
		return err
	}))
	t.Cleanup(func() { _ = packets.Close() })
	record, err := dns.NewRR("outer.example. A 192.0.2.7")
	require.NoError(t, err)
	go func() {
		_ = dns.ActivateAndServe(nil, packets, dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
			reply := new(dns.Msg).SetRcode(question, dns.RcodeNameError)
			if question.Question[0].Name == record.Header().Name {
				reply.Rcode, reply.Answer = dns.RcodeSuccess, []dns.RR{record}
			}
			_ = w.WriteMsg(reply) // the client asks again
		})) // until it is closed
	}()
	machine.run(t, "echo nameserver "+otherIP+" >/run/resolv.conf; mount --bind /run/resolv.conf /etc/resolv.conf")
}

func TestContainersResolveServicesAndOtherNames(t *testing.T) {
	if !enterLAN(t) {
		return
	}
	serveNames(t)
	machine.run(t, "iptables -A INPUT ! -i lo -m conntrack --ctstate NEW -j DROP") // as ufw has it
	engine := dockerd.Start(t)
	a := startAgent(t, durable+engine.Plugin(""))
	const lookUp = `for name in plain.service.consul outer.example; do timeout 1 nslookup -type=a $name | awk '/^Address: /{print $2}'; done`

	plain := a.inContainer("plain", "network {\n"+mappedHTTP+"\n}", "service {\n name = \"plain\"\n port = \"http\"\n address_mode = \"driver\"\n}", `ports = ["http"]`, lookUp)
	address := engine.Docker("inspect", "--format", "{{.NetworkSettings.IPAddress}}", "t-"+plain.ID)
	both := a.inContainer("both", bridged(mappedHTTP+"\nhostname = \"host-${NOMAD_ALLOC_INDEX}\""), "", "", lookUp)
	own := a.inContainer("own", bridged(mappedHTTP+"\ndns {\n servers = [\"${attr.unique.network.ip-address}\"]\n searches = [\"lab\"]\n}\nhostname = \"own\""), "", "",
		"cat /etc/resolv.conf; hostname; hostname -i")
	for _, alloc := range []*api.Allocation{plain, both} {
		machine.await(t, address+"\n192.0.2.7", fetching(hostIP, portOf(alloc)))
	}
	machine.await(t, "nameserver "+hostIP+"\nsearch lab\nown\n"+own.NetworkStatus.Address, fetching(hostIP, portOf(own)))

	t.Log("while the agent is away, the machine's name server answers")
	a.Stop()
	for _, alloc := range []*api.Allocation{plain, both} {
		machine.await(t, "192.0.2.7", fetching(hostIP, portOf(alloc)))
	}
	machine.await(t, "192.0.2.7", "dig +short +tries=1 +time=1 @172.26.64.1 outer.example")
	a.Start()
	machine.await(t, address+"\n192.0.2.7", fetching(hostIP, portOf(both)))
	for _, job := range []string{"plain", "both", "own"} {
		a.withdraw(job)
	}
	awaitValue(t, "", func() string { return engine.Docker("ps", "--all", "--quiet") })
	machine.await(t, "", leftovers)
}
