package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

type auditEvent struct {
	ID, Stage string
	Auth      struct{ Kind, Name string }
	Request   struct {
		Face, Operation, Endpoint string
		Meta                      struct {
			From string `json:"remote_address"`
		} `json:"request_meta"`
		Objects json.RawMessage
	}
	Response struct {
		Status  int `json:"status_code"`
		Objects json.RawMessage
	}
}

// auditTrail tells each completed request in the files as a line, and checks that each line of them is whole.
func auditTrail(t *testing.T, paths ...string) (told []string, text string) {
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		text += string(data)
		for line := range bytes.Lines(data) {
			var e struct{ Payload auditEvent }
			require.NoError(t, json.Unmarshal(line, &e), "%s", line)
			if p := e.Payload; p.Stage == "OperationComplete" {
				require.NotEmpty(t, p.Request.Meta.From)
				told = append(told, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s %s %s %d %s",
					p.Auth.Kind, p.Auth.Name, p.Request.Face, p.Request.Operation, p.Request.Endpoint, p.Request.Objects, p.Response.Status, p.Response.Objects)), " "))
			}
		}
	}
	return told, text
}

func (a *agent) auditLog() string { return filepath.Join(a.Dir, "data", "audit", "audit.log") }

func statusOf(t *testing.T, method, address, token, body string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	must(t, err)
	request.Header.Set("X-Nomad-Token", token)
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(t, err)
	return reply.StatusCode, string(text)
}

func TestAuditAcrossAnElection(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady+"audit { enabled = true }", "", "", "")
	leader := r.leader()
	follower := r.others(leader)[0]
	node := r.addNode(follower) // it keeps no log, so a server records what it forwards
	logs := []string{r.servers[0].auditLog(), r.servers[1].auditLog(), r.servers[2].auditLog()}

	_, _, err := follower.API.Jobs().Register(sleeper("before"), nil)
	must(t, err)
	leader.Kill()
	r.forget(leader)
	r.leader()
	alloc := run(t, node, "after")
	exec := "/exec?task=" + sleeper("after").TaskGroups[0].Tasks[0].Name + "&command=%5B%22true%22%5D"
	socket, _, err := websocket.Dial(t.Context(), follower.URL+"/v1/client/allocation/"+alloc+exec, nil) //nolint:bodyclose // it has none
	must(t, err)
	must(t, socket.CloseNow())

	told, _ := auditTrail(t, logs...)
	for _, want := range []string{`"ID":"before"`, `"ID":"after"`, exec + " 101"} {
		found := slices.DeleteFunc(slices.Clone(told), func(line string) bool { return !strings.Contains(line, want) })
		require.Len(t, found, 1, "%s in\n%s", want, strings.Join(told, "\n"))
	}
}

func TestAuditNamesCallersAndKeepsNoSecret(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "acl { enabled = true }\naudit { enabled = true }"+withDiscovery, "-dev")
	guest, _, err := a.API.ACLTokens().Create(&api.ACLToken{Name: "guest", Type: "client", Policies: []string{"none"}}, nil)
	must(t, err)
	_, _, err = a.API.Variables().Create(&api.Variable{Path: "db", Items: api.VariableItems{"password": "hunter2"}}, nil)
	must(t, err)
	statusOf(t, "DELETE", a.URL+"/v1/job/web?purge=true", guest.SecretID, "")
	statusOf(t, "GET", a.URL+"/v1/jobs", "00000000-0000-0000-0000-00000000dead", "")
	statusOf(t, "GET", a.URL+"/v1/acl/token/"+guest.SecretID, guest.SecretID, "")
	statusOf(t, "PUT", a.URL+"/v1/var/bad", a.Token, `{"Items": "hunter2"}`)

	discovery := a.DiscoveryURL()
	client, err := consul.NewClient(&consul.Config{Address: discovery, Token: a.Token})
	must(t, err)
	made, _, err := client.ACL().TokenCreate(&consul.ACLToken{Description: "robot"}, nil)
	must(t, err)
	_, _, _, err = client.Txn().Txn(consul.TxnOps{{KV: &consul.KVTxnOp{Verb: consul.KVSet, Key: "k", Value: []byte("v")}}}, nil)
	must(t, err)
	statusOf(t, "PUT", discovery+"/v1/kv/k?token="+made.SecretID, "", `{"Name": "hunter2"}`)

	told, text := auditTrail(t, a.auditLog())
	require.Subset(t, told, []string{
		fmt.Sprintf(`management Bootstrap Token Nomad PUT /v1/acl/token [{"Name":"guest"}] 200 [{"Name":"guest","AccessorID":%q}]`, guest.AccessorID),
		`management Bootstrap Token Nomad PUT /v1/var/db [{"Path":"db"}] 200 [{"Namespace":"default","Path":"db"}]`,
		`client guest Nomad DELETE /v1/job/web?purge=true 403`,
		`unknown Nomad GET /v1/jobs 403`,
		`client Bootstrap Token Consul PUT /v1/txn [{"KV":{"Verb":"set","Key":"k"}}] 200`,
		`client robot Consul PUT /v1/kv/k?token=<hidden> 403`,
	}, strings.Join(told, "\n"))
	for _, secret := range []string{a.Token, guest.SecretID, made.SecretID, "hunter2"} {
		require.NotContains(t, text, secret)
	}
	require.Equal(t, strings.Count(text, "OperationReceived"), strings.Count(text, "OperationComplete"))
}

func TestAuditCoversTheUI(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+aclsOn+"audit { enabled = true }")
	a.unplaced("web", "shop")
	a.unplaced("vault", "hush")
	must(t, failureOf(a.API.ACLPolicies().Upsert(&api.ACLPolicy{Name: "web", Rules: `namespace "web" {
		policy = "read"
		variables {
			path "db" { capabilities = ["write", "read"] }
		}
	}`}, nil)))
	ann := a.makeToken(api.ACLToken{Name: "ann", Type: "client", Policies: []string{"web"}})
	const key, guess = "the-key-of-this-session", "00000000-0000-0000-0000-00000000dead"
	jar, err := cookiejar.New(nil)
	must(t, err)
	send := func(method, path string, form url.Values) string {
		request, err := http.NewRequestWithContext(t.Context(), method, a.URL+path, strings.NewReader(form.Encode()))
		must(t, err)
		request.Header = http.Header{"X-Muster-Key": {key}, "Content-Type": {"application/x-www-form-urlencoded"}}
		reply, err := (&http.Client{Jar: jar}).Do(request)
		must(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		must(t, err)
		return string(text)
	}
	press := func(method, path, body string) string {
		return send("POST", "/ui/do/call", url.Values{"face": {"nomad"}, "method": {method}, "path": {path}, "body": {body}})
	}

	require.Contains(t, send("POST", "/ui/do/sign-in", url.Values{"token": {guess}}), "not known")
	require.Contains(t, send("POST", "/ui/do/sign-in", url.Values{"token": {ann.SecretID}}), "Signed in")
	require.Contains(t, send("GET", "/ui/jobs?ott="+guess, nil), "shop")
	press("PUT", "/v1/var/db?namespace=web", `{"Items": {"password": "hunter2"}}`)
	press("DELETE", "/v1/job/hush?namespace=vault", "")

	told, text := auditTrail(t, a.auditLog())
	require.Subset(t, told, []string{
		`unknown Nomad GET /v1/acl/token/self?stale 403`,
		`client ann Nomad GET /v1/acl/token/self?stale 200`,
		`client ann UI GET /ui/jobs?ott=<hidden> 200`,
		`client ann Nomad PUT /v1/var/db?namespace=web 200 [{"Namespace":"web","Path":"db"}]`,
		`client ann Nomad DELETE /v1/job/hush?namespace=vault 403`,
	}, strings.Join(told, "\n"))
	for line := range strings.Lines(text) {
		if strings.Contains(line, `"name":"ann"`) {
			require.Contains(t, line, `"via":"ui"`)
		}
	}
	for _, secret := range []string{ann.SecretID, guess, key, "hunter2"} {
		require.NotContains(t, text, secret)
	}
}

func TestAuditOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t, "256k")
	example, err := os.ReadFile("../examples/governed.hcl")
	must(t, err)
	config := strings.NewReplacer(`sink "file" {`, fmt.Sprintf("sink \"file\" {\npath = %q", disk+"/audit.log"), "/var/backups/muster", t.TempDir()).Replace(string(example))
	a := startAgent(t, config+withDiscovery, "-dev")
	refusedWith(t, os.WriteFile(disk+"/ballast", make([]byte, 256<<10), 0o600), "no space left")

	var acknowledged []string
	put := func(n int) (int, string) {
		path := fmt.Sprint("/v1/var/v", n)
		status, text := statusOf(t, "PUT", a.URL+path, "", `{"Items": {"a": "b"}}`)
		if status == http.StatusOK {
			acknowledged = append(acknowledged, path)
		}
		return status, text
	}
	for n := range 20 { // the file's last page has room for a few
		put(n)
	}
	status, text := put(20)
	require.Equal(t, http.StatusInternalServerError, status)
	require.Contains(t, text, "audit log cannot be written")
	status, _ = statusOf(t, "GET", a.URL+"/v1/status/leader", "", "")
	require.Equal(t, http.StatusOK, status, "what is filtered out is still answered")

	must(t, os.Remove(disk+"/ballast"))
	status, _ = put(21)
	require.Equal(t, http.StatusOK, status)
	stored, _, err := a.API.Variables().List(nil)
	must(t, err)
	require.Len(t, stored, len(acknowledged))
	told, _ := auditTrail(t, disk+"/audit.log")
	for _, path := range acknowledged {
		require.Contains(t, strings.Join(told, "\n"), "PUT "+path+" 200")
	}
}
