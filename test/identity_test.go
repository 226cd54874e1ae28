package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

// A placed is an allocation, seen through the folder that its node has for it.
type placed struct {
	t       *testing.T
	ID, Dir string
}

// shellTask is a task that saves its environment and process ID at each start, and then runs a script.
func shellTask(name, blocks, script string) string {
	script = `env > local/env.new; mv local/env.new local/env; echo $$ >> local/starts; ` + script
	return fmt.Sprintf(`
task %q {
  driver = "raw_exec"
  config {
    command = "/bin/bash"
    args    = ["-c", %q]
  }
  resources {
    cpu    = 10
    memory = 10
  }
  %s
}`, name, script, blocks)
}

// countsHangups is a script that runs until it is stopped.
const countsHangups = `trap 'echo >> local/hangups' HUP; trap 'kill $(jobs -p); exit' INT; while :; do sleep 600 & wait $!; done`

// submitGroup submits a job of one group through an agent, and returns what the command printed.
func submitGroup(t *testing.T, through *agent, name, group string) string {
	file := fmt.Sprintf("job %q {\n group \"g\" {\n reschedule {\n attempts = 0\n unlimited = false\n }\n restart { delay = \"10ms\" }\n %s\n}\n}", name, group)
	out, err := through.command(file, "job", "run", "-detach", "-").CombinedOutput()
	require.NoError(t, err, string(out))
	return string(out)
}

// placedOn waits until a job has its one allocation.
func placedOn(t *testing.T, node *agent, job string) (p placed) {
	eventually(t, func() error {
		allocs, _, err := node.API.Jobs().Allocations(job, true, nil)
		if err != nil || len(allocs) != 1 {
			return errors.Join(fmt.Errorf("%s does not have one allocation", job), err)
		}
		p = placed{t, allocs[0].ID, filepath.Join(node.Dir, "data", "alloc", allocs[0].ID)}
		return nil
	})
	return p
}

// read waits until a file has something in it.
func (p placed) read(name string) string {
	return p.awaitFile(name, func(text string) bool { return text != "" })
}

func (p placed) awaitFile(name string, good func(string) bool) (text string) {
	eventually(p.t, func() error {
		content, err := os.ReadFile(filepath.Join(p.Dir, name))
		if text = string(content); err == nil && !good(text) {
			return fmt.Errorf("%s is not yet as it should be", name)
		}
		return err
	})
	return text
}

// starts waits for a number of a task's starts, and returns the process IDs of all.
func (p placed) starts(task string, least int) []string {
	return strings.Fields(p.awaitFile(task+"/local/starts", func(text string) bool { return strings.Count(text, "\n") >= least }))
}

// env is a variable that the task last started with.
func (p placed) env(task, name string) string {
	for line := range strings.Lines(p.read(task + "/local/env")) {
		if value, ok := strings.CutPrefix(line, name+"="); ok {
			return strings.TrimSuffix(value, "\n")
		}
	}
	return ""
}

// crash kills a task's present process.
func (p placed) crash(task string) {
	starts := p.starts(task, 1)
	pid, err := strconv.Atoi(starts[len(starts)-1])
	must(p.t, err)
	must(p.t, syscall.Kill(pid, syscall.SIGKILL))
}

// ask returns the status of a request through a task's socket.
func (p placed) ask(task, path, token string) int {
	socket := strings.TrimPrefix(p.env(task, "NOMAD_UNIX_ADDR"), "unix://")
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	return statusWith(p.t, &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}, "http://localhost"+path, token)
}

func statusWith(t *testing.T, client *http.Client, url, token string) int {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := client.Do(request)
	must(t, err)
	must(t, reply.Body.Close())
	return reply.StatusCode
}

func (a *agent) publicJSON(path string, into any) {
	reply, err := http.Get(a.URL + path)
	must(a.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(a.t, errors.Join(err, json.Unmarshal(text, into)))
}

// claimsOf verifies a JWT as an outsider would, and returns its claims.
func (a *agent) claimsOf(token string) (claims map[string]any) {
	var keys jose.JSONWebKeySet
	a.publicJSON("/.well-known/jwks.json", &keys)
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	must(a.t, err)
	must(a.t, parsed.Claims(&keys, &claims))
	return claims
}

func TestIdentitiesHaveNomadsClaimsAndAreRenewed(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable+`server { oidc_issuer = "https://muster.test/" }`)
	submitGroup(t, a, "web", shellTask("main", `
identity {
  env  = true
  file = true
}
identity {
  name          = "cloud"
  aud           = ["cloud.test"]
  ttl           = "3s"
  file          = true
  filepath      = "local/deep/cloud.jwt"
  change_mode   = "signal"
  change_signal = "SIGHUP"
}`, countsHangups)+shellTask("brief", `
identity {
  name        = "short"
  aud         = ["nomadproject.io"]
  ttl         = "3s"
  env         = true
  change_mode = "restart"
}`, "exec sleep 600")+shellTask("plain", "", "exec sleep 600"))
	p := placedOn(t, a, "web")

	var discovery map[string]any
	a.publicJSON("/.well-known/openid-configuration", &discovery)
	require.Equal(t, "https://muster.test/", discovery["issuer"])
	require.Equal(t, "https://muster.test/.well-known/jwks.json", discovery["jwks_uri"])

	own, short := p.env("main", "NOMAD_TOKEN"), p.env("brief", "NOMAD_TOKEN_short")
	require.Equal(t, own, p.read("main/secrets/nomad_token"))
	claims := a.claimsOf(own)
	require.Equal(t, map[string]any{
		"iss": "https://muster.test/", "aud": "nomadproject.io", "sub": "global:default:web:g:main:default",
		"nomad_namespace": "default", "nomad_job_id": "web", "nomad_task": "main", "nomad_allocation_id": p.ID,
		"jti": claims["jti"], "iat": claims["iat"], "nbf": claims["iat"],
	}, claims)

	cloud := p.read("main/local/deep/cloud.jwt")
	claims = a.claimsOf(cloud)
	require.Equal(t, "cloud.test", claims["aud"])
	require.Equal(t, claims["iat"].(float64)+3, claims["exp"])
	p.awaitFile("main/local/deep/cloud.jwt", func(text string) bool { return text != cloud })
	p.read("main/local/hangups")
	require.Len(t, p.starts("main", 1), 1)

	p.awaitFile("brief/local/env", func(text string) bool { return !strings.Contains(text, short) })
	awaitValue(t, http.StatusForbidden, func() int { return p.ask("main", "/v1/jobs", short) })

	require.Empty(t, p.env("plain", "NOMAD_TOKEN"))
	require.NoFileExists(t, p.Dir+"/plain/private/identities.json")
	require.Equal(t, http.StatusForbidden, statusWith(t, http.DefaultClient, a.URL+"/v1/internal/identity/"+p.ID+"?task=main&name=default", own))
	require.NotContains(t, a.Log(), own)
}

func TestTaskSocketTakesOnlyALivingIdentity(t *testing.T) {
	t.Parallel()
	server, node := startServerAndClient(t, "")
	const exposed = "identity { env = true }\n"
	listJobs := fmt.Sprintf(`%s job status -address "$NOMAD_UNIX_ADDR" > local/jobs.new; mv local/jobs.new local/jobs`, binary)
	long := strings.Repeat("long", 25) // no socket's address can hold its path
	submitGroup(t, server, "web", shellTask(long, exposed+`
kill_timeout = "30s"
identity {
  name = "other"
  aud  = ["other.test"]
  env  = true
}`, "trap '"+listJobs+"; kill $!; exit' INT; sleep 600 & echo > local/ready; wait")+
		shellTask("after", exposed+`lifecycle { hook = "poststop" }`, listJobs))
	submitGroup(t, server, "witness", shellTask("main", "", "exec sleep 600"))
	p, witness := placedOn(t, node, "web"), placedOn(t, node, "witness")

	own := p.env(long, "NOMAD_TOKEN")
	for token, want := range map[string]int{
		own: http.StatusOK, "": http.StatusUnauthorized, "nonsense": http.StatusForbidden,
		p.env(long, "NOMAD_TOKEN_other"): http.StatusForbidden, own[:len(own)-8] + "AAAAAAAA": http.StatusForbidden,
	} {
		require.Equal(t, want, p.ask(long, "/v1/jobs", token), "with %.10q", token)
	}
	require.Equal(t, http.StatusNotFound, statusWith(t, http.DefaultClient, node.URL+"/.well-known/openid-configuration", ""))

	// A task that is stopping, and one that runs afterwards, still act as the allocation.
	p.read(long + "/local/ready")
	must(t, errorOf(server.API.Jobs().Deregister("web", false, nil)))
	require.Contains(t, p.read(long+"/local/jobs"), "witness")
	require.Contains(t, p.read("after/local/jobs"), "witness")
	awaitValue(t, http.StatusForbidden, func() int { return witness.ask("main", "/v1/jobs", own) })
}

func TestIdentityOutlastsAgentWithNoServer(t *testing.T) {
	t.Parallel()
	server, node := startServerAndClient(t, "")
	submitGroup(t, server, "web", shellTask("main", `
identity {
  name        = "hour"
  aud         = ["nomadproject.io"]
  ttl         = "1h"
  env         = true
  change_mode = "restart"
}`, "exec sleep 600"))
	p := placedOn(t, node, "web")
	token := p.env("main", "NOMAD_TOKEN_hour")
	awaitAllocStatus(t, server, p.ID, api.AllocClientStatusRunning)

	server.Kill()
	node.Kill()
	node.joining = true
	node.Start()
	p.crash("main")
	p.starts("main", 2)
	require.Equal(t, token, p.env("main", "NOMAD_TOKEN_hour"))

	server.Start()
	awaitValue(t, http.StatusOK, func() int { return p.ask("main", "/v1/jobs", token) })
	require.Len(t, p.starts("main", 2), 2)
}

func awaitAllocStatus(t *testing.T, through *agent, id, status string) (alloc *api.Allocation) {
	eventually(t, func() (err error) {
		if alloc, _, err = through.API.Allocations().Info(id, nil); err == nil && alloc.ClientStatus != status {
			return fmt.Errorf("the allocation is %s, not %s", alloc.ClientStatus, status)
		}
		return err
	})
	return alloc
}
