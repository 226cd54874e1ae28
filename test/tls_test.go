package test

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/transport"
)

const (
	serverAlone = "server {\n enabled = true\n bootstrap_expect = 1\n}\n"
	withRawExec = "plugin \"raw_exec\" {\n config { enabled = true }\n}\n"
)

func nodeOf(server *agent) string {
	return fmt.Sprintf("client {\n enabled = true\n servers = [%q]\n}\n", server.RPC) + withRawExec
}

// prepareAgent returns an agent that is not started yet, and ends with the test.
func prepareAgent(t *testing.T, config string, flags ...string) *agent {
	a := newAgent(t, t.TempDir(), config, flags...)
	t.Cleanup(func() {
		started := a.process != nil
		a.Kill()
		killProcessesIn(t, a.Dir)
		if t.Failed() && started {
			t.Logf("the log of %q:\n%s", a.args, a.Log())
		}
	})
	return a
}

func startWithTLS(t *testing.T, config string, own, operator *api.TLSConfig) *agent {
	a := prepareAgent(t, config+tlsBlock(own))
	a.TLS = operator
	a.Start()
	return a
}

// launch starts an agent that is not expected to get ready.
func (a *agent) launch() {
	log, err := os.Create(filepath.Join(a.Dir, "agent.log"))
	must(a.t, err)
	defer log.Close()
	process, exited := exec.Command(a.program, a.args...), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	must(a.t, process.Start())
	a.process, a.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
}

func (a *agent) awaitLog(text string, times int) {
	eventually(a.t, func() error {
		if found := strings.Count(a.Log(), text); found < times {
			return fmt.Errorf("the log has %q %d times, want %d", text, found, times)
		}
		return nil
	})
}

// failsWith requires the agent to exit at its start, and to say why.
func (a *agent) failsWith(reason string) {
	a.launch()
	a.awaitLog(reason, 1)
	eventually(a.t, func() error {
		select {
		case <-a.exited:
			return nil
		default:
			return fmt.Errorf("the agent has said %q but not exited", reason)
		}
	})
	if a.process.ProcessState.Success() {
		a.t.Fatalf("the agent exited with success:\n%s", a.Log())
	}
}

// runsAJob requires that a job runs on some node, and that its output comes back through this agent.
func (a *agent) runsAJob() {
	flags := []string{}
	if a.TLS != nil {
		flags = []string{"-ca-cert", a.TLS.CACert, "-client-cert", a.TLS.ClientCert, "-client-key", a.TLS.ClientKey}
	}
	if output, err := a.command(batchJob(1, "echo sealed"), slices.Concat([]string{"job", "run", "-detach"}, flags, []string{"-"})...).CombinedOutput(); err != nil {
		a.t.Fatalf("%v: %s", err, output)
	}
	a.await("sealed\n", slices.Concat([]string{"alloc", "logs", "-job"}, flags, []string{"work"})...)
}

func credentialsOf(t *testing.T, files *api.TLSConfig) *transport.Credentials {
	trust, err := pki.FromFiles(&config.TLS{CAFile: files.CACert, CertFile: files.ClientCert, KeyFile: files.ClientKey, VerifyServerHostname: true})
	must(t, err)
	return transport.NewCredentials("global", trust, slog.New(slog.DiscardHandler))
}

func clientOf(t *testing.T, a *agent, files *api.TLSConfig) *api.Client {
	client, err := api.NewClient(&api.Config{Address: a.URL, TLSConfig: files})
	must(t, err)
	return client
}

func TestUsersCertificates(t *testing.T) {
	t.Parallel()
	ours, theirs := newCA(t), newCA(t)
	operator, shared := ours.issue("cli.global"), ours.issue("client.global")
	server := startWithTLS(t, serverAlone+`tls { tls_min_version = "tls13" }`, ours.issue("server.global"), operator)
	node := startWithTLS(t, nodeOf(server), shared, operator)
	server.runsAJob()

	t.Run("HTTPS wants a certificate of the CA", func(t *testing.T) {
		foreign := theirs.issue("cli.global")
		foreign.CACert = ours.File
		for _, files := range []*api.TLSConfig{{CACert: ours.File}, foreign} {
			_, err := clientOf(t, server, files).Status().Leader()
			require.Error(t, err)
		}
		_, err := tls.Dial("tcp", strings.TrimPrefix(server.URL, "https://"), &tls.Config{MaxVersion: tls.VersionTLS12})
		require.ErrorContains(t, err, "protocol version")
	})

	t.Run("RPC wants the right CA, region and role", func(t *testing.T) {
		foreign := theirs.issue("server.global")
		foreign.CACert = ours.File
		for _, c := range []struct {
			files    *api.TLSConfig
			protocol transport.Protocol
			refusal  string
		}{
			{ours.issue("server.global"), transport.Raft, ""},
			{ours.issue("server.eu"), transport.HTTP, ""},
			{ours.issue("server.eu"), transport.Raft, `a server of region "eu" gives no right to Raft`},
			{shared, transport.Raft, `a node of region "global" gives no right to Raft`},
			{shared, transport.Enroll, "issues no certificates"},
			{ours.issue("client.eu"), transport.NodeLink, `a node of region "eu" gives no right`},
			{ours.issue("client.eu"), transport.HTTP, `a node of region "eu" gives no right`},
			{operator, transport.NodeLink, "no agent gives no right"},
			{foreign, transport.Raft, "unknown certificate authority"},
		} {
			conn, err := credentialsOf(t, c.files).Dial(t.Context(), server.RPC, c.protocol)
			if c.refusal == "" {
				require.NoError(t, err)
				require.NoError(t, conn.Close())
			} else {
				require.ErrorContains(t, err, c.refusal)
			}
		}
	})

	t.Run("a node that cannot connect says why", func(t *testing.T) {
		for reason, config := range map[string]string{
			"signed by unknown authority":    tlsBlock(theirs.issue("client.global")),
			"lacks the name server.eu.nomad": tlsBlock(ours.issue("client.eu")) + `region = "eu"`,
		} {
			refused := prepareAgent(t, nodeOf(server)+config)
			refused.launch()
			refused.awaitLog(reason, 1)
		}
		nodes, _, err := server.API.Nodes().List(nil)
		require.NoError(t, err)
		require.Len(t, nodes, 1)
	})

	t.Run("a node cannot stand in for a server", func(t *testing.T) {
		prepareAgent(t, serverAlone+tlsBlock(shared)).failsWith("lacks the name server.global.nomad")
		_, err := credentialsOf(t, shared).Dial(t.Context(), strings.TrimPrefix(node.URL, "https://"), transport.NodeLink)
		require.ErrorIs(t, err, transport.ErrUntrusted)
		for _, client := range []*api.Client{node.API, clientOf(t, server, shared)} {
			_, err := client.Operator().Snapshot(nil)
			require.ErrorContains(t, err, "a node may not ask this")
		}
	})

	t.Run("the secret ID tells nodes with one certificate apart", func(t *testing.T) {
		nodes, _, err := server.API.Nodes().List(nil)
		require.NoError(t, err)
		require.Contains(t, greet(t, credentialsOf(t, shared), server.RPC, nodes[0].ID).Refusal, "secret ID does not match")
		output, err := server.command("", "simulate", "nodes", "-count=1", "-register-only", "-servers", server.RPC,
			"-ca-cert", ours.File, "-client-cert", shared.ClientCert, "-client-key", shared.ClientKey).CombinedOutput()
		require.NoError(t, err, "%s", output)
	})
}

func TestSIGHUPReloadsCertificates(t *testing.T) {
	t.Parallel()
	old, next := newCA(t), newCA(t)
	server := startWithTLS(t, serverAlone, old.issue("server.global"), old.issue("cli.global"))
	node := startWithTLS(t, nodeOf(server), old.issue("client.global"), server.TLS)
	reload := func(a *agent, config, outcome string) {
		before := strings.Count(a.Log(), outcome)
		a.configure("2-test.hcl", config)
		a.Signal(syscall.SIGHUP)
		a.awaitLog(outcome, before+1)
	}

	// What is wrong changes nothing.
	mismatched := next.issue("server.global")
	mismatched.ClientKey = server.TLS.ClientKey
	reload(server, serverAlone+tlsBlock(mismatched), "private key does not match")
	reload(server, serverAlone+tlsBlock(next.issue("client.global")), "lacks the name server.global.nomad")
	reload(server, serverAlone, "takes a restart")
	_, err := clientOf(t, server, server.TLS).Status().Leader()
	require.NoError(t, err)

	// A CA that is dropped loses the connections that are open, too.
	files := next.issue("server.global")
	reload(server, serverAlone+tlsBlock(files), "reloaded the certificates")
	node.awaitLog("signed by unknown authority", 1)
	_, err = server.API.Status().Leader()
	require.Error(t, err)

	server.TLS = next.issue("cli.global")
	self, err := clientOf(t, server, server.TLS).Agent().Self()
	require.NoError(t, err)
	require.Equal(t, files.ClientCert, self.Config["TLSConfig"].(map[string]any)["CertFile"])
	reload(node, nodeOf(server)+tlsBlock(next.issue("client.global")), "reloaded the certificates")
	server.runsAJob()
}
