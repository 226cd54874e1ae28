package test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nodelink"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/transport"
)

func (a *agent) joinToken(flags ...string) string {
	token, err := a.command("", append([]string{"join-token", "create"}, flags...)...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		a.t.Fatalf("%s", failed.Stderr)
	}
	must(a.t, err)
	return strings.TrimSpace(string(token))
}

// admit starts a node with one of the server's join tokens.
func (a *agent) admit(t *testing.T, config, token string) *agent {
	joined := prepareAgent(t, config, "-join-token", token)
	joined.Token = a.Token
	joined.Start()
	return joined
}

func altered(t *testing.T, token string, alter func(*model.Invitation)) string {
	invitation, err := model.ParseInvitation(model.Secret(token))
	must(t, err)
	alter(invitation)
	return string(invitation.Token())
}

func (a *agent) identityFile() string { return filepath.Join(a.Dir, "data", "tls", "identity.json") }

// An identity is what an agent keeps of its joining.
type identity struct {
	CA                   struct{ Key []byte }
	Cert, Key, GossipKey []byte
	Servers              []string
}

func (a *agent) identity() (id identity) {
	text, err := os.ReadFile(a.identityFile())
	must(a.t, err)
	must(a.t, json.Unmarshal(text, &id))
	return id
}

func (a *agent) nodeID() string {
	self, err := a.API.Agent().Self()
	must(a.t, err)
	return self.Stats["client"]["node_id"]
}

// greet opens a node's link under an ID, with a secret of its own, and returns the answer.
func greet(t *testing.T, credentials *transport.Credentials, server, nodeID string) (reply nodelink.Down) {
	id, err := model.ParseID(nodeID)
	must(t, err)
	conn, err := credentials.Dial(t.Context(), server, transport.NodeLink)
	must(t, err)
	defer conn.Close()
	link := nodelink.Conn{Conn: conn}
	must(t, link.Send(&nodelink.Up{Hello: &nodelink.Hello{Protocol: nodelink.Protocol, Secret: model.NewSecret(), Fingerprint: model.Fingerprint{ID: id}}}))
	must(t, link.Receive(&reply, patience))
	return reply
}

// enrolled is the state of a node that joins from within the test.
func enrolled(t *testing.T, token string, id model.ID) (*pki.Keeper, error) {
	invitation, err := model.ParseInvitation(model.Secret(token))
	must(t, err)
	return pki.Open(t.Context(), pki.Config{
		Path: filepath.Join(t.TempDir(), "identity"), Region: "global", Invitation: invitation,
		NodeID: id, NodeSecret: model.NewSecret(), Logger: slog.New(slog.DiscardHandler),
	})
}

func TestNodeJoinsWithAToken(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "enable_debug = true", "-server", "-auto-tls")
	first, err := os.ReadFile(filepath.Join(server.Dir, "data", "tokens", "join-node"))
	must(t, err)
	token := strings.TrimSpace(string(first))
	joined := server.admit(t, withRawExec+"enable_debug = true", token)
	server.runsAJob()

	t.Run("secrets stay where they belong", func(t *testing.T) {
		ofServer, ofNode := server.identity(), joined.identity()
		require.Empty(t, ofNode.CA.Key)
		require.Empty(t, ofNode.GossipKey)
		invitation, err := model.ParseInvitation(model.Secret(token))
		require.NoError(t, err)
		for _, a := range []*agent{server, joined} {
			info, err := os.Stat(a.identityFile())
			require.NoError(t, err)
			require.Equal(t, fs.FileMode(0o600), info.Mode())
			shown := a.Log() + a.get("/v1/agent/self") + a.get("/debug/pprof/cmdline")
			encode := base64.StdEncoding.EncodeToString
			for _, secret := range []string{token, server.Token, string(invitation.Secret), encode(ofServer.CA.Key), encode(ofServer.GossipKey), encode(ofNode.Key)} {
				require.NotContains(t, shown, secret)
			}
		}
	})

	t.Run("a node is no server and no other node", func(t *testing.T) {
		for _, args := range [][]string{{"join-token", "create", "-server"}, {"join-token", "list"}, {"operator", "snapshot", "save", filepath.Join(t.TempDir(), "s")}} {
			command := joined.command("", args...)
			command.Env = command.Env[:1]
			output, err := command.CombinedOutput()
			require.Error(t, err)
			require.Contains(t, string(output), "Permission denied")
		}
		other, err := enrolled(t, token, model.NewID())
		require.NoError(t, err)
		_, err = other.Credentials.Dial(t.Context(), server.RPC, transport.Raft)
		require.ErrorContains(t, err, "no right to Raft")
		for _, id := range []string{joined.nodeID(), model.NewID().String()} {
			require.Contains(t, greet(t, other.Credentials, server.RPC, id).Refusal, "the certificate is not that of node "+id)
		}
		taken, err := model.ParseID(joined.nodeID())
		require.NoError(t, err)
		_, err = enrolled(t, token, taken)
		require.ErrorContains(t, err, "belongs to another node")
	})

	t.Run("a bad token is refused", func(t *testing.T) {
		revoked := server.joinToken()
		invitation, err := model.ParseInvitation(model.Secret(revoked))
		require.NoError(t, err)
		require.NoError(t, server.command("", "join-token", "revoke", model.JoinTokenID(invitation.Secret).Short()).Run())
		for _, c := range []struct{ token, reason string }{
			{server.joinToken("-ttl", time.Nanosecond.String()), "the join token expired at"},
			{revoked, "the join token is unknown"},
			{token[:len(token)-4], "altered or cut short"},
			{altered(t, token, func(i *model.Invitation) { i.Secret = model.NewSecret() }), "the join token is unknown"},
			{altered(t, token, func(i *model.Invitation) { i.Role = model.JoinAsServer }), "the join token is for a node"},
			{altered(t, token, func(i *model.Invitation) { i.CAPin[0]++ }), "its CA is not the one that the token names"},
		} {
			refused := prepareAgent(t, withRawExec, "-join-token", c.token)
			refused.failsWith(c.reason)
			require.NoFileExists(t, refused.identityFile())
		}
	})

	// Neither needs its flag again, and neither falls back to plain TCP without it.
	id := joined.nodeID()
	joined.Stop()
	server.Stop()
	server.args = append(server.args[:3:3], "-server", "-data-dir", filepath.Join(server.Dir, "data"))
	joined.args = append(joined.args[:3:3], "-client", "-data-dir", filepath.Join(joined.Dir, "data"))
	server.Start()
	joined.Start()
	require.Equal(t, id, joined.nodeID())
	server.runsAJob()
	joined.Stop()

	// A node that has lost its state is a new node, which the old certificate does not name.
	state := filepath.Join(joined.Dir, "data", "client")
	must(t, os.Remove(filepath.Join(state, "node.db")))
	joined.failsWith("pass a new -join-token")
	joined.args = append(joined.args, "-join-token", token)
	joined.Start()
	require.NotEqual(t, id, joined.nodeID())
}

func TestClusterFromTokensOutlivesItsFirstServer(t *testing.T) {
	t.Parallel()
	r := newRegion(t, "global", "")
	// Without ACLs, so that only its certificate keeps a node from the servers' secrets.
	const open = "acl { enabled = false }\n"
	join := func(token, config string) *member {
		return r.start(fmt.Sprintf("tls { join_token = %q }\n%s", token, open+config))
	}
	const often = steady + `tls { auto_cert_ttl = "1m" }`
	first := r.start("server { enabled = true }\ntls { auto = true }\n" + open + often)
	early := join(first.joinToken(), withRawExec)
	second := join(first.joinToken("-server"), often)
	r.awaitVoters(first, second)

	// A server that joins later is given the gossip key that is then in use.
	rotated := base64.StdEncoding.EncodeToString([]byte("sixteen bytes ok"))
	for _, change := range []func(string) (*api.KeyringResponse, error){first.API.Agent().InstallKey, first.API.Agent().UseKey} {
		_, err := change(rotated)
		require.NoError(t, err)
	}
	// With only a follower's address, so that it has to ask the leader.
	follower := second
	if r.leader(first, second) == second {
		follower = first
	}
	third := join(altered(t, second.joinToken("-server"), func(i *model.Invitation) { i.Servers = []string{follower.rpc()} }), often)
	r.awaitVoters(first, second, third)
	require.Equal(t, rotated, base64.StdEncoding.EncodeToString(third.identity().GossipKey))
	eventually(t, func() error {
		if known := early.identity().Servers; len(known) < 3 {
			return fmt.Errorf("the node has recorded only %q", known)
		}
		return nil
	})
	// A follower does not lend a node its own certificate on the way to the leader.
	other, err := enrolled(t, first.joinToken(), model.NewID())
	require.NoError(t, err)
	asNode := http.Client{Transport: transport.OverHTTP(func(ctx context.Context, address string) (net.Conn, error) {
		return other.Credentials.Dial(ctx, address, transport.HTTP)
	})}
	response, err := asNode.Post("http://"+follower.rpc()+"/v1/join-tokens", "", nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusForbidden, response.StatusCode)

	first.Kill()
	early.Kill()
	third.Kill()
	third.Start()
	early.Start()
	r.leader(second, third)
	run(t, early, "after")
	early.awaitLog("renewed the certificate", strings.Count(early.Log(), "renewed the certificate")+1)
	late := join(third.joinToken(), withRawExec)
	late.joining = false
	eventually(t, late.ready)

	// The same kind of token starts another region.
	eu := newRegion(t, "eu", "").start(open + fmt.Sprintf("tls { join_token = %q }\nserver { bootstrap_expect = 1 }", second.joinToken("-server")))
	eventually(t, func() error {
		_, _, err := eu.API.Jobs().Info("after", &api.QueryOptions{Region: "global"})
		return err
	})
}

func TestCertificatesRenewThemselves(t *testing.T) {
	t.Parallel()
	server := startAgent(t, `tls { auto_cert_ttl = "1m" }`, "-server", "-auto-tls")
	joined := server.admit(t, withRawExec, server.joinToken())
	first := joined.identity()
	server.awaitLog("renewed the certificate", 1)
	// The second renewal is asked for with the certificate of the first.
	joined.awaitLog("renewed the certificate", strings.Count(joined.Log(), "renewed the certificate")+2)
	joined.Kill()
	require.NotEqual(t, first.Cert, joined.identity().Cert)
	require.NotEqual(t, first.Key, joined.identity().Key)
	joined.Start()
	require.Equal(t, 1, strings.Count(joined.Log(), "joined the cluster"))
	server.runsAJob()
}

func TestJoiningWaitsForAServer(t *testing.T) {
	t.Parallel()
	server := startAgent(t, withRawExec, "-server", "-auto-tls")
	token := server.joinToken()
	server.Stop()
	patient, interrupted := prepareAgent(t, withRawExec, "-join-token", token), prepareAgent(t, withRawExec, "-join-token", token)
	for _, a := range []*agent{patient, interrupted} {
		a.launch()
		a.awaitLog("cannot join yet", 1)
	}
	interrupted.Signal(os.Interrupt)
	interrupted.awaitLog("cannot join: ", 1)
	server.Start()
	server.runsAJob()
}

func (a *agent) get(path string) string {
	body, err := a.API.Raw().Response(path, nil)
	must(a.t, err)
	defer body.Close()
	text, err := io.ReadAll(body)
	must(a.t, err)
	return string(text)
}
