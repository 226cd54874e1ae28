package test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/netns"
)

// withSidecar is a service that listens on a port, and has these lines in its proxy block.
func withSidecar(name string, port int, proxy string) string {
	return fmt.Sprintf(`
service {
  name = %q
  port = "%d"
  tags = ["blue"]
  connect {
    sidecar_service {
      proxy {
        %s
      }
    }
  }
}`, name, port, proxy)
}

func upstreamTo(name string, port int) string {
	return fmt.Sprintf("upstreams {\n destination_name = %q\n local_bind_port = %d\n}\n", name, port)
}

func (p place) dial(t *testing.T, address string) (*net.TCPConn, error) {
	var conn net.Conn
	err := netns.Do(string(p), func() (err error) {
		conn, err = net.Dial("tcp", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn), conn.SetDeadline(time.Now().Add(patience))
}

// echoes tries a new connection. A proxy's refusal can arrive before the dial has returned.
func (p place) echoes(t *testing.T, address string) error {
	conn, err := p.dial(t, address)
	if err != nil {
		return err
	}
	return echoed(conn)
}

// echoAtTheEnd answers each connection with all that it sent, once it has closed its half.
func (p place) echoAtTheEnd(t *testing.T, address string) {
	var listener net.Listener
	require.NoError(t, netns.Do(string(p), func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				if said, err := io.ReadAll(conn); err == nil {
					_, _ = conn.Write(said) // the client sees what is missing
				}
				_ = conn.Close()
			}()
		}
	}()
}

func echoed(conn *net.TCPConn) error {
	said := bytes.Repeat([]byte(rand.Text()), 40_000)
	_, err := conn.Write(said)
	if err = errors.Join(err, conn.CloseWrite()); err != nil {
		return err
	}
	heard, err := io.ReadAll(conn)
	if err == nil && !bytes.Equal(said, heard) {
		err = fmt.Errorf("%d of %d bytes came back", len(heard), len(said))
	}
	return err
}

// issuerAt returns the ID of the key that has signed a proxy's leaf.
func issuerAt(t *testing.T, address string) string {
	conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
	require.NoError(t, err)
	defer conn.Close()
	return string(conn.ConnectionState().PeerCertificates[0].AuthorityKeyId)
}

func TestMeshCarriesWhatIntentionsAllow(t *testing.T) {
	if !enterLAN(t) {
		return
	}
	const guarded = "acl { enabled = true }\ndiscovery {\n enabled = true\n acl { enabled = true }\n}\n"
	server := startAgent(t, guarded+"server {\n enabled = true\n bootstrap_expect = 1\n}")
	node := newAgent(t, t.TempDir(), fmt.Sprintf("acl { enabled = true }\ndiscovery {\n acl { enabled = true }\n}\n"+
		"client {\n enabled = true\n servers = [%q]\n}\nplugin \"raw_exec\" {\n config { enabled = true }\n}", server.RPC))
	node.connect = func() error { return nil } // it has to start with no server, too
	t.Cleanup(func() {
		node.Kill()
		killProcessesIn(t, node.Dir)
		t.Logf("the node's log:\n%s", node.Log())
	})
	node.Start()
	mesh := consulClient(t, server.DiscoveryURL(), server.Token)
	intend := func(destination string, action consul.IntentionAction) {
		_, err := mesh.Connect().IntentionUpsert(&consul.Intention{SourceName: "web", DestinationName: destination, Action: action}, nil)
		require.NoError(t, err)
	}
	db := server.deploy("db", bridged("")+withSidecar("db", 8080, "")+withSidecar("echo", 1, "local_service_port = 7"))
	web := server.deploy("web", bridged("")+withSidecar("web", 8080, upstreamTo("db", 5432)+upstreamTo("echo", 7007)))
	inside(db).echoAtTheEnd(t, "127.0.0.1:7")
	throughMesh := fetching("127.0.0.1", 5432)
	refused := throughMesh + " &>/dev/null || echo refused"

	inside(web).await(t, "DB=127.0.0.1:5432", fetching("127.0.0.1", 8080)+"/env | grep ^DB=")
	entries, _, err := mesh.Health().Connect("db", "", true, nil)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	sidecar := entries[0].Service
	require.Equal(t, []any{"db-sidecar-proxy", consul.ServiceKindConnectProxy, hostIP, portOf(db), []string{"blue"}, 8080},
		[]any{sidecar.Service, sidecar.Kind, sidecar.Address, sidecar.Port, sidecar.Tags, sidecar.Proxy.LocalServicePort})

	require.Equal(t, "refused", inside(web).run(t, refused), "with ACLs on, what no intention allows")
	intend("db", consul.IntentionActionAllow)
	intend("echo", consul.IntentionActionAllow)
	inside(web).await(t, db.ID, throughMesh)
	eventually(t, func() error { return inside(web).echoes(t, "127.0.0.1:7007") })
	_, err = elsewhere.try(fetching(hostIP, sidecar.Port))
	require.Error(t, err, "without a certificate")

	t.Log("a new root renews the leaves, and breaks no connection")
	open, err := inside(web).dial(t, "127.0.0.1:7007")
	require.NoError(t, err)
	issuer := func() string { return issuerAt(t, fmt.Sprint(hostIP, ":", sidecar.Port)) }
	before := issuer()
	config, _, err := mesh.Connect().CAGetConfig(nil)
	require.NoError(t, err)
	config.Config["Rotate"] = true
	_, err = mesh.Connect().CASetConfig(config, nil)
	require.NoError(t, err)
	awaitValue(t, true, func() bool { return issuer() != before })
	require.Equal(t, db.ID, inside(web).run(t, throughMesh))

	t.Log("an intention holds for new connections")
	intend("echo", consul.IntentionActionDeny)
	awaitValue(t, true, func() bool { return inside(web).echoes(t, "127.0.0.1:7007") != nil })
	require.NoError(t, echoed(open))

	t.Log("the upstream follows its service")
	old := db
	db = server.deploy("db", bridged("")+withSidecar("db", 8080, upstreamTo("web", 80))+withSidecar("echo", 1, "local_service_port = 7"))
	require.NotEqual(t, old.ID, db.ID, "a change of the upstreams takes a new allocation")
	inside(db).echoAtTheEnd(t, "127.0.0.1:7")
	inside(web).await(t, db.ID, throughMesh)

	t.Log("with the servers away it goes on as it was, across a restart too")
	server.Kill()
	require.Equal(t, db.ID, inside(web).run(t, throughMesh))
	node.Kill()
	node.Start()
	inside(web).await(t, db.ID, throughMesh)
	require.Error(t, inside(web).echoes(t, "127.0.0.1:7007"))
}

func TestNativeServiceHasASocketToConsul(t *testing.T) {
	if !enterLAN(t) {
		return
	}
	a := startAgent(t, durable)
	app := a.deploy("app", bridged(mappedHTTP)+"service {\n name = \"app\"\n port = \"http\"\n connect { native = true }\n}")
	var socket string
	eventually(t, func() (err error) {
		socket, err = machine.try(fetching(hostIP, portOf(app)) + "/env | grep ^CONSUL_HTTP_ADDR=")
		return err
	})
	dial := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", strings.TrimPrefix(socket, "CONSUL_HTTP_ADDR=unix://"))
	}
	own, err := consul.NewClient(&consul.Config{HttpClient: &http.Client{Transport: &http.Transport{DialContext: dial}}})
	require.NoError(t, err)
	leaf, _, err := own.Agent().ConnectCALeaf("app", nil)
	require.NoError(t, err)
	require.Equal(t, "app", leaf.Service)
	entries, _, err := own.Health().Connect("app", "", true, nil)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.True(t, entries[0].Service.Connect.Native)
	require.ErrorContains(t, own.Agent().Leave(), "does not serve this path")
}

func TestUpstreamSharesConnectionsAndPassesOverWhatIsWrong(t *testing.T) {
	if !enterLAN(t) {
		return
	}
	a := startAgent(t, durable+"discovery { enabled = true }")
	one, two := a.deploy("one", bridged("")+withSidecar("db", 8080, "")), a.deploy("two", bridged("")+withSidecar("db", 8080, ""))
	web := a.deploy("web", bridged("")+withSidecar("web", 8080, upstreamTo("db", 5432)))
	catalog := consulClient(t, a.DiscoveryURL(), "").Catalog()
	// Nothing listens at the first, and the second is the proxy of another service.
	for name, port := range map[string]int{"dead": 1, "impostor": portOf(web)} {
		_, err := catalog.Register(&consul.CatalogRegistration{Node: name, Address: hostIP, Service: &consul.AgentService{
			Service: "db", Port: port, Connect: &consul.AgentServiceConnect{Native: true},
		}}, nil)
		require.NoError(t, err)
	}
	for _, db := range []*api.Allocation{one, two} {
		inside(web).await(t, db.ID, fetching("127.0.0.1", 5432))
	}
	answers := inside(web).run(t, "for i in {1..12}; do "+fetching("127.0.0.1", 5432)+"; done | sort -u")
	require.ElementsMatch(t, []string{one.ID, two.ID}, strings.Fields(answers))
}
