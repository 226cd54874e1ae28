package test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/nomadapi"
	"github.com/muster/muster/internal/route"
)

var rewriteAccess = flag.Bool("rewrite-access", false, "write what the routes answer to testdata/access.table, for review")

const withACLs = "\nacl {\n enabled = true\n token_min_expiration_ttl = \"1ns\"\n}\n"

// tokenFor makes a policy and a token that has it.
func (a *agent) tokenFor(name, rules string) *api.ACLToken {
	must(a.t, failureOf(a.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: name, Rules: rules}, nil)))
	return a.makeToken(api.ACLToken{Type: "client", Policies: []string{name}})
}

func failureOf[T any](_ T, err error) error { return err }

// A team has one of everything, and its name is in every name. Requests never hold its Secret.
type team struct {
	name, secret string
	ids          map[string]string // by the wildcard of a route
}

func (a *agent) newTeam(t *testing.T, name string) team {
	tm := team{name, name + "hush", map[string]string{}}
	write, query := &api.WriteOptions{Namespace: name}, &api.QueryOptions{Namespace: name}
	must(t, failureOf(a.API.Namespaces().Register(&api.Namespace{Name: name, Description: tm.secret}, nil)))
	must(t, failureOf(a.API.NodePools().Register(&api.NodePool{Name: name, Description: tm.secret}, nil)))
	must(t, errorOf(a.API.Variables().Create(&api.Variable{Path: "nomad/jobs/" + name, Items: api.VariableItems{"k": tm.secret}}, write)))
	for _, id := range []string{name, name + "-bystander"} {
		job, err := a.API.Jobs().ParseHCL(strings.NewReplacer("ID", id, "NAME", name, "SECRET", tm.secret).Replace(`job "ID" {
  namespace = "NAME"
  group "SECRET" {
    scaling { max = 2 }
    service {
      name     = "NAME"
      provider = "nomad"
      tags     = ["SECRET"]
    }
    task "t" {
      driver = "raw_exec"
      identity { file = true }
      config {
        command = "sh"
        args    = ["-c", "echo SECRET; exec sleep 600"]
      }
    }
  }
}`), false)
		must(t, err)
		must(t, errorOf(a.API.Jobs().Register(job, write)))
		eventually(t, func() error {
			allocs, _, err := a.API.Jobs().Allocations(id, false, query)
			if err != nil || len(allocs) == 0 || allocs[0].ClientStatus != "running" {
				return fmt.Errorf("%s is not running (%w)", id, err)
			}
			if tm.ids["bystander"] = allocs[0].ID; id == name {
				tm.ids["alloc"], tm.ids["eval"], tm.ids["node"] = allocs[0].ID, allocs[0].EvalID, allocs[0].NodeID
			}
			return nil
		})
	}
	deployment, _, err := a.API.Jobs().LatestDeployment(name, query)
	must(t, err)
	policies, _, err := a.API.Scaling().ListPolicies(query)
	must(t, err)
	tm.ids["deployment"], tm.ids["policy"], tm.ids["path..."], tm.ids["profile"] = deployment.ID, policies[0].ID, "nomad/jobs/"+name, "cmdline"
	return tm
}

var wildcard = regexp.MustCompile(`\{[^}]*\}`)

// ask calls a route about a team's objects, and says that it is about a namespace.
func (a *agent) ask(t *testing.T, token, call string, about team, namespace string) (status int, reply string) {
	method, path, _ := strings.Cut(call, " ")
	path = wildcard.ReplaceAllStringFunc(path, func(name string) string {
		if id := about.ids[strings.Trim(name, "{}")]; id != "" {
			return id
		} else if slices.Contains([]string{"{id}", "{key}", "{token}"}, name) {
			return model.NewID().String()
		}
		return about.name
	})
	body := fmt.Sprintf(`{"Context": "all", "Text": "hush", "Jobs": [{"ID": %[1]q, "Namespace": %[1]q}], "Job": {"ID": %[1]q}, "Name": %[1]q}`, about.name)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, a.URL+path+"?allocID="+about.ids["alloc"]+"&task=t&type=stdout&plain=true&path=alloc/logs/t.stdout.0&namespace="+namespace, strings.NewReader(body))
	must(t, err)
	request.Header.Set("X-Nomad-Token", token)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if strings.HasSuffix(path, "/stream") || strings.HasSuffix(path, "/monitor") || strings.Contains(path, "/fs/stream/") {
		time.AfterFunc(100*time.Millisecond, cancel) // it has sent its backlog, and goes on for ever
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// allCalls lists every route, those that do least harm first.
func allCalls(t *testing.T) (calls []string) {
	for _, row := range (&nomadapi.API{Config: new(config.Agent), Tokens: &route.Tokens[*acl.Grant]{Path: nomadapi.GrantPath}}).Routes() {
		for _, call := range []string{"GET " + row.Get, "PUT " + row.Put, "DELETE " + row.Delete} {
			if !strings.HasSuffix(call, " ") {
				require.NotNil(t, row.Allow, "%s has no authorizer", call)
				calls = append(calls, call)
			}
		}
	}
	harm := func(call string) int {
		return strings.Index("GPD", call[:1]) + 3*len(regexp.MustCompile(`/(gc|purge|drain|stop)$`).FindString(call))
	}
	slices.Sort(calls)
	slices.SortStableFunc(calls, func(a, b string) int { return harm(a) - harm(b) })
	return calls
}

// Every route is called as every kind of principal. Who is let in has to be as in testdata/access.table,
// and nothing of the other team's may show in any reply.
func TestEveryRouteAsEveryPrincipal(t *testing.T) {
	t.Parallel()
	a := prepareAgent(t, durable+withACLs+"enable_debug = true\nlog_level = \"TRACE\"")
	nodeID, nodeSecret, err := node.Identify(filepath.Join(a.Dir, "data", "client"))
	must(t, err)
	a.Start()
	ours, theirs := a.newTeam(t, "ours"), a.newTeam(t, "theirs")
	identity, err := os.ReadFile(filepath.Join(a.Dir, "data", "alloc", ours.ids["bystander"], "t", "secrets", "nomad_token"))
	must(t, err)
	const everyVariable = `variables { path "*" { capabilities = [%s] } }`
	principals := []struct{ name, token string }{
		{"none", ""},
		{"expired", a.makeToken(api.ACLToken{Type: "management", ExpirationTTL: time.Nanosecond}).SecretID},
		{"node", string(model.NodeToken(nodeID, nodeSecret))},
		{"workload", string(identity)},
		{"reader", a.tokenFor("reader", fmt.Sprintf(`namespace "ours" { policy = "read" `+everyVariable+` }
			node_pool "ours" { policy = "read" }
			node { policy = "read" }
			operator { policy = "read" }`, `"read"`)).SecretID},
		{"writer", a.tokenFor("writer", fmt.Sprintf(`namespace "*" { policy = "write" `+everyVariable+` }
			namespace "their*" { policy = "deny" }`, `"read", "write", "destroy"`)).SecretID},
	}

	secrets := []string{a.Token, string(nodeSecret)}
	for _, p := range principals[1:] {
		secrets = append(secrets, p.token)
	}
	keepsSecrets := func(text, where string) {
		for i, secret := range secrets {
			assert.False(t, strings.Contains(text, secret), "secret %d is in %s", i, where)
		}
	}

	calls, admitted := allCalls(t), map[string][]string{}
	for _, call := range calls {
		admitted[call] = make([]string, len(principals))
	}
	// The workload goes before the node, which drains itself and so ends the workload's identity.
	for _, name := range []string{"none", "expired", "workload", "node", "reader", "writer"} {
		i := slices.IndexFunc(principals, func(p struct{ name, token string }) bool { return p.name == name })
		p := principals[i]
		for _, call := range calls {
			own, foreign := false, false
			// The stored object's namespace counts, not the request's.
			for _, c := range []struct {
				about     team
				namespace string
			}{{theirs, "theirs"}, {theirs, "ours"}, {theirs, "*"}, {ours, "*"}, {ours, "ours"}} {
				status, reply := a.ask(t, p.token, call, c.about, c.namespace)
				unknown := theirs.secret
				if c.about.name == ours.name {
					unknown = theirs.name
				}
				assert.NotContains(t, reply, unknown, "%s as %s, about %s in %s", call, p.name, c.about.name, c.namespace)
				if call != "GET /v1/acl/token/self" {
					keepsSecrets(reply, call+" as "+p.name)
				}
				own = own || c.namespace == "ours" && c.about.name == "ours" && status != http.StatusForbidden
				foreign = foreign || c.namespace == "theirs" && status != http.StatusForbidden
			}
			if foreign {
				admitted[call][i] = p.name + "*"
			} else if own {
				admitted[call][i] = p.name
			}
		}
	}
	var table strings.Builder
	table.WriteString("# Who is let in besides a management token. With a *, also when asking about another team, which the reply leaves out.\n")
	for _, call := range slices.SortedFunc(slices.Values(calls), func(a, b string) int {
		return strings.Compare(a[strings.Index(a, " "):]+" "+a, b[strings.Index(b, " "):]+" "+b)
	}) {
		names := slices.DeleteFunc(admitted[call], func(name string) bool { return name == "" })
		table.WriteString(strings.TrimSpace(fmt.Sprintf("%-60s %s", call, strings.Join(names, " "))) + "\n")
	}
	if *rewriteAccess {
		must(t, os.WriteFile("testdata/access.table", []byte(table.String()), 0o644))
	}
	want, err := os.ReadFile("testdata/access.table")
	must(t, err)
	require.Equal(t, string(want), table.String())

	for _, call := range calls {
		status, reply := a.ask(t, a.Token, call, theirs, "theirs")
		// Those take a node's token, or a secret in the body.
		refused := strings.Contains(call, "/internal/") && !strings.HasSuffix(call, "/grant") || strings.HasSuffix(call, "/exchange")
		assert.Equal(t, refused, status == http.StatusForbidden && strings.HasPrefix(reply, "Permission denied"), "%s as management: %d %s", call, status, reply)
		if call != "GET /v1/acl/token/self" && call != "GET /v1/operator/snapshot" {
			keepsSecrets(reply, call+" as management")
		}
	}
	keepsSecrets(a.Log(), "the log")
}

// The node has no acl block of its own: it follows its server.
func TestRevocationEndsWatchesAndStreams(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server { bootstrap_expect = 1 }"+withACLs, "-server")
	client := prepareAgent(t, nodeOf(server))
	client.Token = server.Token
	client.Start()
	ours := server.newTeam(t, "ours")
	logs := "/v1/client/fs/logs/" + ours.ids["alloc"] + "?task=t&type=stdout&follow=true"
	status, _ := client.ask(t, "", "GET /v1/client/fs/logs/{alloc}", ours, "ours")
	require.Equal(t, http.StatusForbidden, status)

	const rules = `namespace "ours" { policy = "write" }`
	for name, revoke := range map[string]func(*api.ACLToken) error{
		"deleted": func(token *api.ACLToken) error {
			return failureOf(server.API.ACLTokens().Delete(token.AccessorID, nil))
		},
		"narrowed": func(token *api.ACLToken) error {
			return failureOf(server.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: token.Policies[0], Rules: `node { policy = "read" }`}, nil))
		},
	} {
		token := server.tokenFor(name, rules)
		call := func(method, url, body string) *http.Response {
			request, _ := http.NewRequestWithContext(t.Context(), method, url+"&namespace=ours", strings.NewReader(body))
			request.Header.Set("Authorization", "Bearer "+token.SecretID)
			response, err := (&http.Client{Timeout: patience}).Do(request)
			assert.NoError(t, err)
			return response
		}
		get := func(url string) *http.Response { return call(http.MethodGet, url, "") }
		watches := map[string]string{"/v1/jobs": http.MethodGet, "/v1/jobs/statuses": http.MethodPost, "/v1/search": http.MethodPost}
		watch := make(chan *http.Response)
		for path, method := range watches {
			go func() { watch <- call(method, client.URL+path+"?index=1000000&wait=10m", `{"Context": "jobs"}`) }() //nolint:bodyclose // below
		}
		streams := []*http.Response{get(server.URL + logs), get(client.URL + logs), get(client.URL + "/v1/event/stream?")} //nolint:bodyclose // below
		must(t, revoke(token))
		for _, stream := range streams {
			require.Equal(t, http.StatusOK, stream.StatusCode)
			_, err := io.Copy(io.Discard, stream.Body)
			require.False(t, os.IsTimeout(err), "%s went on after its token was %s", stream.Request.URL, name)
			must(t, stream.Body.Close())
		}
		for range watches {
			response := <-watch
			require.NotNil(t, response, "a watch went on after its token was %s", name)
			require.Equal(t, http.StatusForbidden, response.StatusCode, response.Request.URL)
			must(t, response.Body.Close())
		}
	}

	// It goes on asking for tokens when it restarts with no server to tell it.
	client.Stop()
	client.configure("2-test.hcl", "client { enabled = true }")
	client.connect = func() error { return nil }
	client.Start()
	status, reply := client.ask(t, "", "GET /v1/client/fs/logs/{alloc}", ours, "ours")
	require.NotContains(t, reply, ours.secret)
	require.Contains(t, reply, "cannot check the token", status)
}

// A follower hears of a commit a little after the leader has answered.
func TestANewTokenKeepsItsStreamOnAFollower(t *testing.T) {
	t.Parallel()
	r := newRegion(t, "global", steady+withACLs+"server { bootstrap_expect = 2 }")
	one, other := r.addServer(""), r.addServer("")
	eventually(t, one.bootstrap)
	other.use(one.Token)
	leader := r.leader()
	follower := r.others(leader)[0]
	for i := range 3 {
		name := fmt.Sprint("pool", i)
		token := leader.tokenFor(name, `node_pool "*" { policy = "read" }`)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		stream, err := follower.API.EventStream().Stream(ctx, map[api.Topic][]string{api.TopicNodePool: {name}}, 1, &api.QueryOptions{AuthToken: token.SecretID})
		must(t, err)
		must(t, leader.write(name, "x"))
		batch := <-stream
		cancel()
		require.NotNil(t, batch)
		must(t, batch.Err)
		require.Equal(t, name, batch.Events[0].Key)
	}
}
