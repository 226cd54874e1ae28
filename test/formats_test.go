package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/test/sandbox"
)

var addFixture = flag.String("add-fixture", "", "store what this build writes in testdata/formats/`NAME`")

// A fixture is made and opened at the same path of a sandbox, since a node's state names its folders.
const (
	fixtureHome  = "/run/fixture"
	fixtureToken = "00000000-0000-4000-8000-000000000001"
	fixtureAgent = durable + bothFaces + `
name = "fixture"
acl { enabled = true }
client { network_interface = "lo" }
discovery {
  acl { enabled = true }
}`
)

// fixtureWrites fill the tables. What each path in the last column then answers must never be lost.
var fixtureWrites = []struct{ face, path, body, read string }{
	{"nomad", "/v1/namespace/team", `{"Name": "team", "Meta": {"a": "b"}}`, "/v1/namespace/team"},
	{"nomad", "/v1/node/pool/gpu", `{"Name": "gpu", "Description": "pool"}`, "/v1/node/pool/gpu"},
	{"nomad", "/v1/var/secret", `{"Items": {"password": "kept"}}`, "/v1/var/secret"},
	{"nomad", "/v1/acl/policy/reader", `{"Name": "reader", "Rules": "node { policy = \"read\" }"}`, "/v1/acl/policy/reader"},
	{"nomad", "/v1/acl/role", `{"Name": "role", "Policies": [{"Name": "reader"}]}`, "/v1/acl/role/name/role"},
	{"nomad", "/v1/acl/token", `{"Name": "token", "Type": "client", "Policies": ["reader"]}`, "/v1/acl/tokens"},
	{"nomad", "/v1/operator/scheduler/configuration", `{"SchedulerAlgorithm": "spread"}`, "/v1/operator/scheduler/configuration"},
	{"nomad", "/v1/volume/host/create", `{"Volume": {"Name": "disk", "PluginID": "mkdir"}}`, ""},
	{"nomad", "/v1/jobs", `{"Job": {"ID": "nightly", "Type": "batch", "Periodic": {"Enabled": true, "Spec": "0 0 29 2 *"}, "TaskGroups": [{"Name": "g",
		"Tasks": [{"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"}}]}]}}`, "/v1/job/nightly"},
	{"nomad", "/v1/jobs", `{"Submission": {"Source": "the source", "Format": "hcl2"}, "Job": {"ID": "web", "TaskGroups": [{"Name": "g",
		"Scaling": {"Max": 3}, "RestartPolicy": {"Delay": 1000000}, "Update": {"MinHealthyTime": 1000000}, "Volumes": {"v": {"Name": "v", "Type": "host", "Source": "disk", "Sticky": true}},
		"Services": [{"Name": "web", "Provider": "nomad"}],
		"Tasks": [{"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/sh", "args": ["-c", "echo started; exec sleep 600"]}}]}]}}`, "/v1/job/web"},
	{"nomad", "/v1/job/web/scale", `{"Target": {"Group": "g"}, "Message": "noted"}`, "/v1/job/web/submission?version=0"},
	{"consul", "/v1/kv/key?flags=7", "value", "/v1/kv/key"},
	{"consul", "/v1/catalog/register", `{"Node": "far", "Address": "192.0.2.1", "Service": {"Service": "db", "Port": 5432, "Tags": ["main"]},
		"Check": {"Name": "up", "Status": "passing", "ServiceID": "db"}}`, "/v1/health/service/db"},
	{"consul", "/v1/session/create", `{"Name": "holder", "Node": "far", "NodeChecks": []}`, "/v1/session/list"},
	{"consul", "/v1/config", `{"Kind": "service-intentions", "Name": "db", "Sources": [{"Name": "web", "Action": "allow"}]}`, "/v1/config/service-intentions/db"},
	{"consul", "/v1/acl/policy", `{"Name": "keys", "Rules": "key_prefix \"\" { policy = \"read\" }"}`, "/v1/acl/policy/name/keys"},
	{"consul", "/v1/acl/role", `{"Name": "role", "Policies": [{"Name": "keys"}]}`, "/v1/acl/role/name/role"},
	{"consul", "/v1/acl/token", `{"AccessorID": "00000000-0000-4000-8000-000000000002", "Roles": [{"Name": "role"}]}`, "/v1/acl/token/00000000-0000-4000-8000-000000000002"},
}

// fixtureNotes are what the build that made a fixture said of it.
type fixtureNotes struct {
	Alloc   string
	Answers map[string]any // by face and path
}

// fixtureAgentIn prepares an agent that does not know the machine's name.
func fixtureAgentIn(t *testing.T, dir string) *agent {
	a := newAgent(t, dir, fixtureAgent)
	a.program, a.args = "unshare", append([]string{"--uts", "sh", "-c", `hostname fixture; exec "$0" "$@"`, binary}, a.args...)
	a.env, a.Token = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, fixtureToken
	a.setPorts("4646", "4647")
	t.Cleanup(func() {
		a.Kill()
		killProcessesIn(t, dir)
		if t.Failed() {
			t.Log(a.Log())
		}
	})
	return a
}

func (a *agent) callFace(method, face, path, body string) (reply any) {
	url := a.URL
	if face == "consul" {
		url = a.DiscoveryURL()
	}
	request, err := http.NewRequest(method, url+path, strings.NewReader(body)) //nolint:noctx // the agent ends with the test
	must(a.t, err)
	request.Header.Set("Authorization", "Bearer "+fixtureToken)
	response, err := http.DefaultClient.Do(request)
	must(a.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		a.t.Fatalf("%s %s: %s: %s (%v)", method, path, response.Status, text, err)
	}
	if len(text) > 0 {
		must(a.t, json.Unmarshal(text, &reply))
	}
	return reply
}

func makeFixture(t *testing.T, folder string) {
	must(t, os.Mkdir(folder, 0o755)) // one that exists is never made again
	a := fixtureAgentIn(t, fixtureHome)
	a.joining, a.Token = true, ""
	a.Start()
	eventually(t, func() error { return errorOf(a.API.ACLTokens().BootstrapOpts(fixtureToken, nil)) })
	a.use(fixtureToken)
	a.joining = false
	eventually(t, a.ready)
	for i, write := range fixtureWrites {
		if i == 3 { // so that some of the state is in a snapshot, and the rest in the log
			_, err := a.API.Operator().SnapshotRestore(backUp(t, a, nil), nil)
			must(t, err)
			eventually(t, a.ready)
		}
		a.callFace(http.MethodPut, write.face, write.path, write.body)
	}
	notes := fixtureNotes{a.awaitAlloc("web", api.AllocClientStatusRunning).ID, map[string]any{}}
	awaitValue(t, true, func() bool { return *a.readJob("web").Stable })
	for _, write := range fixtureWrites {
		if write.read != "" {
			notes.Answers[write.face+" "+write.read] = a.callFace(http.MethodGet, write.face, write.read, "")
		}
	}
	text, err := json.Marshal(notes)
	must(t, err)
	must(t, os.WriteFile(folder+"/notes.json", text, 0o644))
	must(t, os.WriteFile(folder+"/backup.snap", backUp(t, a, nil).Bytes(), 0o644))
	a.Kill()
	killSupervisor(&member{agent: a})
	killProcessesIn(t, a.Dir)
	machine.run(t, fmt.Sprintf("tar --sparse --numeric-owner -czf %s/data.tar.gz -C %s data 2>&1", folder, fixtureHome))
}

// requireKept fails unless now has all that was there. It may have more, and other indexes.
func requireKept(t *testing.T, at string, was, now any) {
	switch was := was.(type) {
	case map[string]any:
		require.IsType(t, was, now, at)
		for name, value := range was {
			if !strings.HasSuffix(name, "Index") && name != "LastContact" {
				requireKept(t, at+"."+name, value, now.(map[string]any)[name])
			}
		}
	case []any:
		require.Len(t, now, len(was), at)
		for i := range was {
			requireKept(t, fmt.Sprint(at, "[", i, "]"), was[i], now.([]any)[i])
		}
	case nil:
	default:
		require.Equal(t, was, now, at)
	}
}

func (n fixtureNotes) require(t *testing.T, a *agent) {
	for question, was := range n.Answers {
		face, path, _ := strings.Cut(question, " ")
		requireKept(t, question, was, a.callFace(http.MethodGet, face, path, ""))
	}
}

func TestWhatEarlierBuildsStoredOpensWhole(t *testing.T) {
	t.Parallel()
	if sandbox.Require(t, "tar", "hostname", "nsenter"); !sandbox.Enter(t, "-add-fixture="+*addFixture) {
		return
	}
	if *addFixture != "" {
		t.Run("add", func(t *testing.T) { makeFixture(t, filepath.Join("testdata/formats", *addFixture)) })
	}
	folders, _ := filepath.Glob("testdata/formats/*")
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		var notes fixtureNotes
		text, err := os.ReadFile(folder + "/notes.json")
		must(t, err)
		must(t, json.Unmarshal(text, &notes))

		t.Run(filepath.Base(folder)+"/data", func(t *testing.T) {
			must(t, os.RemoveAll(fixtureHome))
			a := fixtureAgentIn(t, fixtureHome)
			must(t, exec.Command("tar", "-xzf", folder+"/data.tar.gz", "-C", fixtureHome).Run())
			a.Start()
			notes.require(t, a)
			// The node knows the allocation, the journal says that its process is gone, and the log goes on.
			a.await("started\nstarted\n", "alloc", "logs", notes.Alloc)
		})
		t.Run(filepath.Base(folder)+"/backup", func(t *testing.T) {
			a := fixtureAgentIn(t, t.TempDir())
			a.Token = ""
			a.Start()
			output, err := a.command("", "operator", "snapshot", "restore", folder+"/backup.snap").CombinedOutput()
			require.NoError(t, err, "%s", output)
			notes.require(t, a)
		})
	}
}
