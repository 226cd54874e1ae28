package test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

// withDiscovery opens the Consul face on a free port.
const withDiscovery = "\ndiscovery {\n enabled = true\n ports {\n http = 0\n dns = -1\n }\n}\n"

const onHangup = "change_mode = \"signal\"\nchange_signal = \"SIGHUP\""

func templateBlock(destination, data, more string) string {
	return fmt.Sprintf("template {\n destination = %q\n data = %q\n splay = \"0s\"\n %s\n}\n", destination, data, more)
}

func (a *agent) setItems(path string, pairs ...string) {
	items := api.VariableItems{}
	for i := 0; i < len(pairs); i += 2 {
		items[pairs[i]] = pairs[i+1]
	}
	eventually(a.t, func() error { return errorOf(a.API.Variables().Update(&api.Variable{Path: path, Items: items}, nil)) })
}

func (p placed) awaitText(name, want string) {
	p.awaitFile(name, func(text string) bool { return text == want })
}

// events gives the messages of a task's events, one a line.
func (p placed) events(through *agent, task string) (text string) {
	if alloc, _, err := through.API.Allocations().Info(p.ID, nil); err == nil && alloc.TaskStates[task] != nil {
		for _, event := range alloc.TaskStates[task].Events {
			text += event.DisplayMessage + "\n"
		}
	}
	return text
}

func (p placed) awaitEvent(through *agent, task, want string) (events string) {
	eventually(p.t, func() error {
		if events = p.events(through, task); !strings.Contains(events, want) {
			return fmt.Errorf("no event of %s says %q:\n%s", task, want, events)
		}
		return nil
	})
	return events
}

func TestTemplatesFollowTheCluster(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable+withDiscovery)
	kv := consulClient(t, a.DiscoveryURL(), "").KV()
	setKey := func(key, value string) {
		_, err := kv.Put(&consul.KVPair{Key: key, Value: []byte(value)}, nil)
		must(t, err)
	}
	const colour = `{{key "colour"}}`
	var ports []string
	for _, provider := range []string{"consul", "nomad"} {
		service := fmt.Sprintf("network {\n port \"http\" {}\n}\nservice {\n name = \"in-%s\"\n port = \"http\"\n provider = %[1]q\n}", provider)
		submitGroup(t, a, provider, service+shellTask("t", "", "exec sleep 600"))
		ports = append(ports, placedOn(t, a, provider).env("t", "NOMAD_PORT_http"))
	}
	submitGroup(t, a, "web",
		shellTask("restarted", templateBlock("${NOMAD_SECRETS_DIR}/env", "COLOUR="+colour+"\r\nQUOTED=\"a b\"\r\n", "env = true"), "echo ${COLOUR} > local/argument; exec sleep 600")+
			shellTask("signalled", templateBlock("local/a", colour, onHangup)+templateBlock("/local/deep/b", `[[key "colour"]] {{x}}`,
				onHangup+"\nleft_delimiter = \"[[\"\nright_delimiter = \"]]\"\nperms = \"0400\""), countsHangups)+
			shellTask("scripted", templateBlock("local/a", colour, `change_mode = "script"
			change_script {
				command = "/bin/cp"
				args    = ["${NOMAD_TASK_DIR}/a", "local/copy"]
			}`), "exec sleep 600")+
			shellTask("left", templateBlock("local/once", colour, "once = true")+
				templateBlock("local/held", colour, "wait {\n min = \"1h\"\n max = \"2h\"\n}")+
				templateBlock("local/source", `{{"{{"}}with nomadVar (key "pointer")}}{{"{{"}}.n | printf "%s" | parseInt}}{{"{{"}}end}}`, "")+
				"template {\n source = \"local/source\"\n destination = \"local/number\"\n change_mode = \"noop\"\n}\n"+
				templateBlock("local/own", `{{env "NOMAD_TASK_NAME"}} {{env "node.datacenter"}} [{{env "PATH"}}] {{file "local/once"}}`, "")+
				templateBlock("../alloc/found", `{{range service "in-consul"}}{{.Port}}{{end}} {{range nomadService 1 "k" "in-nomad"}}{{.Port}}{{end}} `+
					`{{range ls "dir"}}{{.Key}}={{.Value}}{{end}} {{keyOrDefault "absent" "default"}} {{range nomadVarList}}{{.}};{{end}} {{datacenters}} `+
					`{{with node}}{{eq .Node.Node (env "node.unique.name")}}{{end}}`, `change_mode = "noop"`), "exec sleep 600"))
	p := placedOn(t, a, "web")

	p.awaitEvent(a, "restarted", "Missing: kv.block(colour)")
	require.NoFileExists(t, p.Dir+"/restarted/local/starts")
	a.setItems("one", "n", "1")
	setKey("dir/k", "v")
	setKey("pointer", "one")
	setKey("colour", "red")
	require.Equal(t, "red", p.env("restarted", "COLOUR"))
	require.Equal(t, "a b", p.env("restarted", "QUOTED"))
	p.awaitEvent(a, "left", "Task started")
	require.Equal(t, "left dc1 [] red", p.read("left/local/own"))
	require.Equal(t, "1", p.read("left/local/number"))
	p.awaitText("alloc/found", strings.Join(ports, " ")+" k=v default one; [dc1] true")
	info, err := os.Stat(p.Dir + "/signalled/local/deep/b")
	must(t, err)
	require.EqualValues(t, 0o400, info.Mode())

	setKey("colour", "blue")
	p.awaitText("restarted/local/argument", "blue\n")
	p.awaitText("signalled/local/deep/b", "blue {{x}}")
	p.read("signalled/local/hangups")
	p.awaitText("scripted/local/copy", "blue")

	setKey("pointer", "two")
	p.awaitEvent(a, "left", "Missing: nomad.var.block(two@default.global)")
	a.setItems("two", "n", "2")
	p.awaitText("left/local/number", "2")
	a.setItems("two", "n", "not a number")
	p.awaitEvent(a, "left", "Keeping the last file, since the template for local/number failed: line 1:")
	require.NotContains(t, p.events(a, "left"), "not a number")
	a.setItems("two", "n", "3")
	p.awaitText("left/local/number", "3")
	require.Equal(t, "red red", p.read("left/local/once")+" "+p.read("left/local/held"))
	for task, starts := range map[string]int{"restarted": 2, "signalled": 1, "scripted": 1, "left": 1} {
		require.Len(t, p.starts(task, starts), starts, task)
	}
}

func TestFailingChangeScriptFailsTheTaskOnlyIfAsked(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable)
	a.setItems("v", "v", "1")
	for job, script := range map[string]string{
		"lenient": "command = \"/bin/sleep\"\nargs = [\"600\"]\ntimeout = \"50ms\"", "strict": "command = \"/bin/false\"\nfail_on_error = true",
	} {
		submitGroup(t, a, job, shellTask("t", templateBlock("local/f", `{{with nomadVar "v"}}{{.v}}{{end}}`,
			"change_mode = \"script\"\nchange_script {\n"+script+"\n}"), "exec sleep 600"))
		awaitAllocStatus(t, a, placedOn(t, a, job).ID, api.AllocClientStatusRunning)
	}
	a.setItems("v", "v", "2")
	lenient, strict := placedOn(t, a, "lenient"), placedOn(t, a, "strict")
	lenient.awaitEvent(a, "t", "its change_script /bin/sleep took more than 50ms")
	strict.awaitEvent(a, "t", "its change_script /bin/false exited with code 1")
	awaitAllocStatus(t, a, strict.ID, api.AllocClientStatusFailed)
	awaitAllocStatus(t, a, lenient.ID, api.AllocClientStatusRunning)
}

func TestTemplatesAndArtifactsHaveTheirOwners(t *testing.T) {
	if t.Parallel(); os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	files := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer files.Close()
	a := startAgent(t, durable)
	must(t, errors.Join(os.Chmod(filepath.Dir(a.Dir), 0o755), os.Chmod(a.Dir, 0o755)))
	submitGroup(t, a, "web", shellTask("t", "user = \"nobody\"\n"+templateBlock("local/own", "x", "")+templateBlock("local/given", "x", "uid = 12\ngid = 34")+
		fmt.Sprintf("artifact { source = \"%s/kept\" }\nartifact {\n source = \"%[1]s/chowned\"\n chown = true\n}", files.URL),
		"cd local; stat -c %U own kept chowned > owners.new; stat -c %u:%g given >> owners.new; mv owners.new owners; exec sleep 600"))
	require.Equal(t, "nobody\nroot\nnobody\n12:34\n", placedOn(t, a, "web").read("t/local/owners"))
}

func TestTemplateWithManyQueries(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}")
	node := startAgent(t, vaultNode(server.RPC, ""))
	submitGroup(t, server, "web", shellTask("t", templateBlock("local/f", `{{range loop 300}}{{if nomadVarExists (print "v" .)}}{{.}}{{end}}{{end}}.`, ""), "exec sleep 600"))
	p := placedOn(t, node, "web")
	p.awaitText("t/local/f", ".")
	server.setItems("v299", "k", "v")
	p.awaitText("t/local/f", "299.")
}

func TestBrokenTemplatesSayWhy(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable+"client {\n template { function_denylist = [\"sprig_*\"] }\n}")
	outside := t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("hush"), 0o644))
	plant := shellTask("plant", `lifecycle { hook = "prestart" }`, "ln -s "+outside+" ../t/local/out; ln -s ../../plant ../t/local/sibling")
	for i, c := range []struct{ blocks, want string }{
		{templateBlock("local/f", "a\n{{nonesuch}}", ""), `the template for local/f failed: line 2: function "nonesuch" not defined`},
		{templateBlock("local/f", `{{(parseJSON "{}").a}}`, "error_on_missing_key = true"), `no entry for key "a"`},
		{templateBlock("local/f", `{{sprig_upper "a"}}`, ""), "function is disabled"},
		{templateBlock("local/f", `{{secret "a"}}`, ""), "the task has no vault block"},
		{templateBlock("local/f", "no pair", "env = true"), "not lines of NAME=value"},
		{templateBlock("local/out/f", "x", ""), "failed: local/out/f leads out of the task's folder by a symlink"},
		{templateBlock("local/sibling/f", "x", ""), "by a symlink"},
		{templateBlock("local/f", `{{file "local/out/secret"}}`, ""), "by a symlink"},
		{templateBlock("local/f", `{{file "../plant/local/env"}}`, ""), "outside the task's folder"},
		{fmt.Sprintf("template {\n source = %q\n destination = \"f\"\n}", outside+"/secret"), "/secret in the task's folder: no such file"},
	} {
		job := fmt.Sprint("broken", i)
		submitGroup(t, a, job, plant+shellTask("t", c.blocks, "true"))
		p := placedOn(t, a, job)
		p.awaitEvent(a, "t", c.want)
		awaitAllocStatus(t, a, p.ID, api.AllocClientStatusFailed)
	}
	require.NoFileExists(t, outside+"/f")
}

func TestTemplatesReadWithTheirTasksRights(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable+"acl { enabled = true }")
	a.setItems("nomad/jobs/owner", "password", "hush", "user-name", "me")
	reads := templateBlock("local/f", `{{with nomadVar "nomad/jobs/owner"}}{{.password}}{{end}}`, "")
	submitGroup(t, a, "owner", shellTask("t", reads+`
secret "db" {
  provider = "nomad"
  path     = "nomad/jobs/${NOMAD_JOB_ID}"
}
env { LOGIN = "${secret.db.user-name}:${secret.db.password}" }`, "echo ${secret.db.password} > local/argument; exec sleep 600"))
	owner := placedOn(t, a, "owner")
	require.Equal(t, "hush", owner.read("t/local/f"))
	require.Equal(t, "hush\n", owner.read("t/local/argument"))
	require.Equal(t, "me:hush", owner.env("t", "LOGIN"))
	require.Equal(t, 1, strings.Count(owner.read("t/local/env"), "hush"), "a secret is no variable")

	submitGroup(t, a, "other", shellTask("t", reads, "exec sleep 600"))
	other := placedOn(t, a, "other")
	other.awaitEvent(a, "t", "Permission denied")
	require.NoFileExists(t, other.Dir+"/t/local/f")
}

// A change that came while the agent was down fires once, and with no server a task keeps running and keeps its variables.
func TestTemplatesOutlastTheAgentAndTheServers(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}")
	node := startAgent(t, vaultNode(server.RPC, ""))
	server.setItems("changing", "v", "1")
	server.setItems("steady", "v", "same")
	submitGroup(t, server, "web", shellTask("t",
		templateBlock("local/f", `{{with nomadVar "changing"}}{{.v}}{{end}}`, onHangup)+
			templateBlock("local/vars", `V={{with nomadVar "steady"}}{{.v}}{{end}}`+"\nAT={{timestamp `15:04:05.000000`}}", "env = true")+
			"secret \"s\" {\n provider = \"nomad\"\n path = \"changing\"\n}\nenv { S = \"${secret.s.v}\" }", countsHangups))
	p := placedOn(t, node, "web")
	awaitAllocStatus(t, server, p.ID, api.AllocClientStatusRunning)
	p.starts("t", 1)

	node.Kill()
	server.setItems("changing", "v", "2")
	node.Start()
	p.awaitText("t/local/f", "2")
	p.awaitText("t/local/hangups", "\n")

	node.Stop()
	server.Kill()
	node.joining = true
	node.Start()
	require.Len(t, p.starts("t", 1), 1)
	awaitValue(t, true, func() bool { // a task that the agent finds dead renders anew, which takes a server
		var usage api.AllocResourceUsage
		_, err := node.API.Raw().Query("/v1/client/allocation/"+p.ID+"/stats", &usage, nil)
		return err == nil && usage.Tasks["t"] != nil
	})
	p.crash("t")
	p.starts("t", 2)
	require.Equal(t, "same 1", p.env("t", "V")+" "+p.env("t", "S"))

	server.Start()
	server.setItems("changing", "v", "3")
	p.awaitText("t/local/f", "3")
	p.awaitText("t/local/hangups", "\n\n")
	require.Len(t, p.starts("t", 2), 2)
}

func TestTemplateSignalDuringRestartDelayKillsNothing(t *testing.T) {
	t.Parallel()
	a := startAgent(t, durable)
	a.setItems("v", "v", "1")
	submitGroup(t, a, "web", shellTask("t", templateBlock("local/f", `{{with nomadVar "v"}}{{.v}}{{end}}`, onHangup)+
		`restart { delay = "5s" }`, "cp local/f local/seen; exec sleep 600"))
	p := placedOn(t, a, "web")
	p.awaitText("t/local/seen", "1")
	p.crash("t")
	p.awaitEvent(a, "t", "restarting in")
	a.setItems("v", "v", "2")
	p.awaitText("t/local/seen", "2")
	awaitAllocStatus(t, a, p.ID, api.AllocClientStatusRunning)
	require.NotContains(t, p.events(a, "t"), "re-rendered", "it started with the new file")
	var pid int
	_, _ = fmt.Sscan(p.starts("t", 2)[1], &pid)
	must(t, syscall.Kill(pid, 0))
}

func TestTemplatesReadVault(t *testing.T) {
	t.Parallel()
	v := startTokenVault(t)
	server := startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}")
	v.trust(server)
	v.write("sys/policies/acl/reader", vaultData{"policy": `path "*" { capabilities = ["read", "list", "create", "update"] }`})
	v.role("tasks", vaultData{"token_period": "1h", "token_policies": "reader"})
	v.write("sys/mounts/old", vaultData{"type": "kv"})
	v.write("old/short", vaultData{"v": "1", "ttl": "1s"})
	v.write("sys/mounts/pki", vaultData{"type": "pki"})
	v.write("pki/root/generate/internal", vaultData{"common_name": "root", "key_type": "ec", "ttl": "24h"})
	v.write("pki/roles/any", vaultData{"allow_any_name": true, "key_type": "ec"})
	node := startAgent(t, vaultNode(server.RPC, v.block("")))
	submitGroup(t, server, "web", shellTask("t", `vault {}
secret "db" {
  provider = "vault"
  path     = "secret/data/db"
  config { engine = "kv_v2" }
}
env { PASSWORD = "${secret.db.password}" }
`+templateBlock("local/static", `{{with secret "secret/db"}}{{.Data.data.password}}{{end}} {{secrets "secret/"}}`, "")+
		templateBlock("local/short", `{{with secret "old/short"}}{{.Data.v}}{{end}}`, `change_mode = "noop"`)+
		templateBlock("local/cert", `{{with pkiCert "pki/issue/any" "common_name=a" "ttl=1h"}}{{.Cert}}{{.Key}}{{end}}`, "")+
		templateBlock("local/brief", `{{with pkiCert "pki/issue/any" "common_name=b" "ttl=3s"}}{{.Cert}}{{end}}`, `change_mode = "noop"`)+
		templateBlock("local/leased", `{{with secret "auth/token/create" "ttl=15s"}}{{.Auth.ClientToken}}{{end}}`, ""), "exec sleep 600"))
	v.role("brief", vaultData{"token_ttl": "3s", "token_max_ttl": "3s", "token_policies": "reader"})
	submitGroup(t, server, "brief", shellTask("t", "vault {\n role = \"brief\"\n change_mode = \"noop\"\n}\n"+
		templateBlock("local/own", `{{with secret "auth/token/lookup-self"}}{{.Data.id}}{{end}}`, `change_mode = "noop"`), "exec sleep 600"))
	replaced := placedOn(t, node, "brief")
	firstToken := replaced.read("t/local/own")
	p := placedOn(t, node, "web")
	p.awaitEvent(server, "t", "Missing: vault.read(secret/data/db): no secret exists")
	v.write("secret/data/db", vaultData{"data": vaultData{"password": "hush"}})
	require.Equal(t, "hush", p.env("t", "PASSWORD"))
	require.Equal(t, "hush [db]", p.read("t/local/static"))
	cert, leased := p.read("t/local/cert"), p.read("t/local/leased")
	require.Contains(t, cert, "PRIVATE KEY")
	awaitAllocStatus(t, server, p.ID, api.AllocClientStatusRunning)

	node.Stop()
	node.Start()
	brief, expiry := p.read("t/local/brief"), v.about(leased)["expire_time"]
	v.write("old/short", vaultData{"v": "2"})
	p.awaitText("t/local/short", "2")
	p.awaitFile("t/local/brief", func(text string) bool { return text != brief })
	awaitValue(t, true, func() bool { return v.about(leased)["expire_time"] != expiry })
	require.NotNil(t, v.about(leased), "it was to be renewed")
	require.Equal(t, cert+leased, p.read("t/local/cert")+p.read("t/local/leased"), "a restart of the agent is to issue nothing anew")
	require.Len(t, p.starts("t", 1), 1)

	replaced.awaitFile("t/local/own", func(text string) bool { return text != firstToken && text == replaced.read("t/secrets/vault_token") })

	require.NotEmpty(t, filesWith(t, p.Dir+"/t/private", "hush"))
	must(t, errorOf(server.API.Jobs().Deregister("web", false, nil)))
	eventually(t, func() error {
		if left, _ := filepath.Glob(p.Dir + "/t/private/[ls]e*"); left != nil {
			return fmt.Errorf("leases or secrets are left: %s", left)
		}
		return nil
	})
}
