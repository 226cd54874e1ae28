package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	vault "github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/require"
)

// A tokenVault is a real Vault in development mode, which gives tokens for muster's identities.
type tokenVault struct {
	*vault.Client
	t         *testing.T
	unsealKey string
}

func startTokenVault(t *testing.T) *tokenVault {
	program, err := exec.LookPath("vault")
	if err != nil {
		t.Skip("there is no vault on PATH")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	process := exec.Command(program, "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root", "-dev-listen-address="+free.Addr().String())
	process.Env, process.Stdout, process.Stderr = []string{"HOME=" + dir}, log, log
	must(t, process.Start())
	t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })

	v := &tokenVault{t: t}
	eventually(t, func() error {
		text, _ := os.ReadFile(log.Name())
		key := regexp.MustCompile(`Unseal Key: (\S+)\n`).FindSubmatch(text)
		if key == nil {
			return fmt.Errorf("the server has not started:\n%s", text)
		}
		v.unsealKey = string(key[1])
		return nil
	})
	v.Client, err = vault.NewClient(&vault.Config{Address: "http://" + free.Addr().String()})
	must(t, err)
	v.SetToken("root")
	return v
}

// block is an agent's configuration for this Vault.
func (v *tokenVault) block(more string) string {
	return fmt.Sprintf("\nvault {\n enabled = true\n address = %q\n %s\n}\n", v.Address(), more)
}

type vaultData = map[string]any

func (v *tokenVault) write(path string, data vaultData) {
	_, err := v.Logical().Write(path, data)
	must(v.t, err)
}

// trust does what docs/vault.md says.
func (v *tokenVault) trust(a *agent) {
	v.write("sys/auth/jwt-nomad", vaultData{"type": "jwt"})
	v.write("auth/jwt-nomad/config", vaultData{"jwks_url": a.URL + "/.well-known/jwks.json", "default_role": "tasks"})
	v.role("tasks", vaultData{"token_period": "1h"})
	v.write("sys/policies/acl/revoke", vaultData{"policy": `path "auth/token/revoke-accessor" { capabilities = ["update"] }`})
	v.role("revoker", vaultData{"user_claim": "sub", "bound_subject": "global:servers", "token_policies": "revoke", "token_ttl": "5m"})
}

func (v *tokenVault) role(name string, settings vaultData) {
	role := vaultData{"role_type": "jwt", "bound_audiences": "vault.io", "user_claim": "nomad_job_id"}
	maps.Copy(role, settings)
	v.write("auth/jwt-nomad/role/"+name, role)
}

func (v *tokenVault) seal()   { must(v.t, v.Sys().Seal()) }
func (v *tokenVault) unseal() { v.write("sys/unseal", vaultData{"key": v.unsealKey}) }

// about returns what Vault knows of a token, or nil if it is not valid.
func (v *tokenVault) about(token string) (data vaultData) {
	eventually(v.t, func() error {
		found, err := v.Auth().Token().Lookup(token)
		if err == nil {
			data = found.Data
		} else if !strings.Contains(err.Error(), "bad token") {
			return err
		}
		return nil
	})
	return data
}

func (v *tokenVault) awaitRevoked(token string) {
	awaitValue(v.t, true, func() bool { return v.about(token) == nil })
}

type accessorRecord struct{ Accessor, AllocID, NodeID, Task string }

func (a *agent) vaultAccessors(query string) (records []accessorRecord) {
	eventually(a.t, func() error {
		_, err := a.API.Raw().Query("/v1/operator/vault/accessors"+query, &records, nil)
		return err
	})
	return records
}

func (a *agent) awaitNoVaultAccessors() {
	awaitValue(a.t, 0, func() int { return len(a.vaultAccessors("")) })
}

func vaultNode(server, more string) string {
	return fmt.Sprintf("client {\n enabled = true\n servers = [%q]\n}\nplugin \"raw_exec\" {\n config { enabled = true }\n}\n%s", server, more)
}

func TestVaultTokensAreGivenRenewedAndReplaced(t *testing.T) {
	t.Parallel()
	v := startTokenVault(t)
	server := startAgent(t, durable+`
vault {
  default_identity {
    file = true
    extra_claims { unique = "${job.namespace}/${job.id}/${task.name}/${vault.role}" }
  }
}`)
	v.trust(server)
	v.role("periodic", vaultData{"token_period": "6s", "claim_mappings": vaultData{"/extra_claims/unique": "unique"}})
	v.role("capped", vaultData{"token_ttl": "4s", "token_max_ttl": "4s"})

	// The group's block is for the tasks that have none.
	printed := submitGroup(t, server, "web", `vault { role = "periodic" }`+
		shellTask("steady", "", "exec sleep 600")+
		shellTask("restarted", "vault {\n role = \"capped\"\n disable_file = true\n}", "exec sleep 600")+
		shellTask("signalled", "vault {\n role = \"capped\"\n env = false\n change_mode = \"signal\"\n change_signal = \"SIGHUP\"\n}", countsHangups)+
		shellTask("expiring", "vault {\n role = \"periodic\"\n allow_token_expiration = true\n}", "exec sleep 600")+
		shellTask("first", "vault { policies = [\"old\"] }\nlifecycle { hook = \"prestart\" }", "true"))
	require.Contains(t, printed, `token_policies and write role = "NAME"`)
	eventually(t, func() error {
		evals, _, err := server.API.Jobs().Evaluations("web", nil)
		if text, _ := json.Marshal(evals); !strings.Contains(string(text), "Vault is not enabled") {
			return errors.Join(errors.New("no evaluation has found that the node lacks Vault"), err)
		}
		return nil
	})
	node := startAgent(t, vaultNode(server.RPC, v.block("")))
	p := placedOn(t, node, "web")

	steady, restarted, expiring := p.env("steady", "VAULT_TOKEN"), p.env("restarted", "VAULT_TOKEN"), p.env("expiring", "VAULT_TOKEN")
	signalled, first := p.read("signalled/secrets/vault_token"), p.env("first", "VAULT_TOKEN")
	require.Equal(t, steady, p.read("steady/secrets/vault_token"))
	require.Equal(t, vaultData{"role": "periodic", "unique": "default/web/steady/periodic"}, v.about(steady)["meta"])
	require.Equal(t, "periodic", server.claimsOf(p.read("steady/secrets/nomad_vault_default.jwt"))["vault_role"])
	require.Empty(t, p.env("signalled", "VAULT_TOKEN"))
	require.NoFileExists(t, p.Dir+"/restarted/secrets/vault_token")
	alloc := awaitAllocStatus(t, server, p.ID, api.AllocClientStatusRunning)
	record := accessorRecord{v.about(steady)["accessor"].(string), p.ID, alloc.NodeID, "steady"}
	require.Contains(t, server.vaultAccessors("?alloc_id="+p.ID), record)
	require.Contains(t, server.vaultAccessors("?node_id="+alloc.NodeID), record)
	eventually(t, func() error {
		info, _, err := server.API.Nodes().Info(alloc.NodeID, nil)
		if err == nil && info.Attributes["vault.version"] == "" {
			return errors.New("the node does not have Vault's version")
		}
		return err
	})

	p.awaitFile("restarted/local/env", func(text string) bool { return !strings.Contains(text, restarted) })
	p.awaitFile("signalled/secrets/vault_token", func(text string) bool { return text != signalled })
	p.read("signalled/local/hangups")
	v.awaitRevoked(expiring)
	require.NotNil(t, v.about(steady), "a token with the same period was to be renewed")
	require.NotNil(t, v.about(first), "the others may be using what the prestart task leased")
	for _, task := range []string{"steady", "signalled", "expiring"} {
		require.Len(t, p.starts(task, 1), 1, task)
	}

	must(t, errorOf(server.API.Jobs().Deregister("web", false, nil)))
	v.awaitRevoked(first)
	server.awaitNoVaultAccessors()
	events, err := json.Marshal(awaitAllocStatus(t, server, p.ID, api.AllocClientStatusComplete))
	must(t, err)
	for _, text := range []string{string(events), server.Log(), node.Log()} {
		require.NotRegexp(t, `hvs\.|eyJ`, text)
	}

	submitGroup(t, server, "astray", shellTask("main", `vault { role = "absent" }`, "true"))
	failed := awaitAllocStatus(t, server, placedOn(t, node, "astray").ID, api.AllocClientStatusFailed)
	events, _ = json.Marshal(failed.TaskStates)
	require.Contains(t, string(events), `role \"absent\" could not be found`)
}

func TestVaultTokenOutlastsOutagesUntilItsNodeRevokesIt(t *testing.T) {
	t.Parallel()
	v := startTokenVault(t)
	server := startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}")
	node := startAgent(t, vaultNode(server.RPC, v.block("")))
	v.trust(server)

	v.seal()
	submitGroup(t, server, "web", shellTask("main", "vault {}", "exec sleep 600"))
	p := placedOn(t, node, "web")
	eventually(t, func() error {
		alloc, _, err := server.API.Allocations().Info(p.ID, nil)
		if text, _ := json.Marshal(alloc); !strings.Contains(string(text), "Vault is sealed") {
			return errors.Join(errors.New("no event says what the task is waiting for"), err)
		}
		return nil
	})
	v.unseal()
	token := p.env("main", "VAULT_TOKEN")
	awaitAllocStatus(t, server, p.ID, api.AllocClientStatusRunning)

	// With neither Vault nor a server, a new agent restarts the task with the token that it had.
	v.seal()
	server.Kill()
	node.Kill()
	node.joining = true
	node.Start()
	p.crash("main")
	p.starts("main", 2)
	require.Equal(t, token, p.env("main", "VAULT_TOKEN"))

	// The allocation ends and is collected while Vault is away, and that agent does not see its return.
	server.Start()
	must(t, errorOf(server.API.Jobs().Deregister("web", true, nil)))
	eventually(t, func() error {
		if _, err := os.Stat(p.Dir); err == nil {
			return errors.Join(errors.New("the allocation still has its folder"), server.API.System().GarbageCollect())
		}
		return nil
	})
	node.Kill()
	v.unseal()
	require.NotNil(t, v.about(token))
	require.Len(t, server.vaultAccessors(""), 1)
	node.Start()
	v.awaitRevoked(token)
	server.awaitNoVaultAccessors()
}

const quickToLose = "server {\n min_heartbeat_ttl = \"1s\"\n heartbeat_grace = \"2s\"\n failover_heartbeat_ttl = \"3s\"\n}"

func TestLeaderRevokesVaultTokensOfLostNode(t *testing.T) {
	t.Parallel()
	v := startTokenVault(t)
	r := startRegion(t, steady+quickToLose+v.block(`revoke_role = "revoker"`), "", "", "")
	node := r.start(vaultNode(r.servers[0].rpc(), v.block("")))
	leader := r.leader(r.servers...)
	rest := r.others(leader)
	v.trust(rest[0].agent)
	submitGroup(t, leader.agent, "web", shellTask("main", "vault {}", "exec sleep 600"))
	p := placedOn(t, node.agent, "web")
	token := p.env("main", "VAULT_TOKEN")

	v.seal()
	node.Kill()
	awaitAllocStatus(t, leader.agent, p.ID, api.AllocClientStatusLost)
	leader.Kill()
	next := r.leader(rest...)
	awaitValue(t, true, func() bool { return strings.Contains(next.Log(), "cannot revoke Vault tokens") })
	v.unseal()
	v.awaitRevoked(token)
	next.awaitNoVaultAccessors()
}

func TestVaultTokenOfLostNodeRunsOutWithNoRole(t *testing.T) {
	t.Parallel()
	v := startTokenVault(t)
	server := startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}\n"+quickToLose)
	node := startAgent(t, vaultNode(server.RPC, v.block(`create_from_role = "brief"`)))
	v.trust(server)
	v.role("brief", vaultData{"token_period": "3s"})
	submitGroup(t, server, "web", shellTask("main", "vault {}", "exec sleep 600"))
	token := placedOn(t, node, "web").env("main", "VAULT_TOKEN")
	node.Kill()
	require.NotEmpty(t, server.vaultAccessors(""))
	server.awaitNoVaultAccessors()
	require.Nil(t, v.about(token))
}
