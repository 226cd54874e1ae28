package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/migrate"
)

// withBothAPIs configures a destination, which serves Consul's API too.
const withBothAPIs = durable + `
acl { enabled = true }
discovery {
  enabled = true
  ports { http = 0, dns = -1 }
}`

// A move runs the migrate commands from one folder, which holds their record.
type move struct {
	t     *testing.T
	dir   string
	to    *agent
	flags []string
}

func (m move) with(flags ...string) move {
	m.flags = slices.Concat(m.flags, flags)
	return m
}

func (m move) run(code int, verb string, args ...string) (stdout, stderr string) {
	m.t.Helper()
	cmd := m.to.command("", slices.Concat([]string{"migrate", verb}, m.flags, args)...)
	var out, errs bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dir, &out, &errs
	cmd.Env = append(cmd.Env, "CONSUL_HTTP_ADDR="+m.to.DiscoveryURL())
	_ = cmd.Run() // the code tells
	require.Equal(m.t, code, cmd.ProcessState.ExitCode(), "%s%s", &out, &errs)
	return out.String(), errs.String()
}

// outcomes returns those other than "unchanged", by "kind: name", with any notes after a dash.
func (m move) outcomes(code int, verb string, args ...string) map[string]string {
	m.t.Helper()
	text, _ := m.run(code, verb, append([]string{"-json"}, args...)...)
	var report migrate.Report
	require.NoError(m.t, json.Unmarshal([]byte(text), &report))
	found := map[string]string{}
	for _, o := range report.Objects {
		found[o.Kind+": "+o.Name] = strings.Join(append([]string{string(o.Outcome)}, o.Notes...), " - ")
	}
	return found
}

// expect requires just these outcomes, each of which may leave out its end.
func (m move) expect(want map[string]string, code int, verb string, args ...string) {
	m.t.Helper()
	found := m.outcomes(code, verb, args...)
	for name, outcome := range found {
		if start, ok := want[name]; ok && strings.HasPrefix(outcome, start) {
			found[name] = start
		}
	}
	require.Equal(m.t, want, found)
}

func (m move) fails(want, verb string, args ...string) {
	m.t.Helper()
	_, stderr := m.run(1, verb, args...)
	require.Contains(m.t, stderr, want)
}

// A rawAPI is either API without a client, so that a comparison sees the fields as they are sent.
type rawAPI struct {
	t          *testing.T
	url, token string
}

func (a rawAPI) try(method, path, body string) (int, string) {
	request, err := http.NewRequest(method, a.url+"/v1/"+path, strings.NewReader(body))
	must(a.t, err)
	request.Header.Set("Authorization", "Bearer "+a.token)
	response, err := http.DefaultClient.Do(request)
	must(a.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(a.t, err)
	return response.StatusCode, string(text)
}

func (a rawAPI) call(method, path, body string) string {
	a.t.Helper()
	status, text := a.try(method, path, body)
	require.Less(a.t, status, 300, "%s %s: %s", method, path, text)
	return text
}

// make returns the IDs of what it has written.
func (a rawAPI) make(path, body string) (made struct{ ID, AccessorID, SecretID string }) {
	a.t.Helper()
	_ = json.Unmarshal([]byte(a.call(http.MethodPut, path, body)), &made) // some answer with nothing, or with true
	return made
}

func (a rawAPI) status(token, method, path string) int {
	a.token = token
	status, _ := a.try(method, path, "")
	return status
}

// content leaves out what is empty, and the fields that a pattern names.
func (a rawAPI) content(path string, without *regexp.Regexp) any {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(a.call(http.MethodGet, path, "")))
	decoder.UseNumber()
	must(a.t, decoder.Decode(&tree))
	var trim func(any) any
	trim = func(tree any) any {
		switch tree := tree.(type) {
		case []any:
			for i := range tree {
				tree[i] = trim(tree[i])
			}
		case map[string]any:
			for name := range tree {
				tree[name] = trim(tree[name])
			}
			maps.DeleteFunc(tree, func(name string, value any) bool { return value == nil || without.MatchString(name) })
		}
		if text := fmt.Sprint(tree); text == "" || text == "0" || text == "0s" || text == "false" || text == "[]" || text == "map[]" {
			return nil
		}
		return tree
	}
	return trim(tree)
}

// indexes returns all that the objects at the paths have.
func (a rawAPI) indexes(paths []string, field string) (all []string) {
	for _, path := range paths {
		all = append(all, regexp.MustCompile(`"`+field+`":\d+`).FindAllString(a.call(http.MethodGet, path, ""), -1)...)
	}
	slices.Sort(all) // a JSON object has no order
	return all
}

// assigned matches the fields that each cluster fills in for itself.
const assigned = `CreateIndex|ModifyIndex|^Hash$|^Index$|ModifyTime`

func requireSame(t *testing.T, from, to rawAPI, without string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		assert.Equal(t, from.content(path, regexp.MustCompile(without)), to.content(path, regexp.MustCompile(without)), path)
	}
}

// submit runs a job file through the source's own parser, and keeps the file with the job.
func submit(t *testing.T, client *api.Client, file string) {
	job, err := client.Jobs().ParseHCL(file, false)
	require.NoError(t, err)
	_, _, err = client.Jobs().RegisterOpts(job, &api.RegisterOptions{Submission: &api.JobSubmission{Source: file, Format: "hcl2"}}, nil)
	require.NoError(t, err)
}

func jobFile(name, inJob, inGroup, script string) string {
	return fmt.Sprintf(`job %q {
  %s
  group "g" {
    %s
    task "t" {
      driver       = "raw_exec"
      kill_signal  = "SIGUSR1"
      kill_timeout = "30s"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources {
        cpu    = 10
        memory = 16
      }
    }
  }
}`, name, inJob, inGroup, script)
}

func awaitRunning(t *testing.T, client *api.Client, namespace, job string, count int) {
	eventually(t, func() error {
		summary, _, err := client.Jobs().Summary(job, &api.QueryOptions{Namespace: namespace})
		if err == nil && summary.Summary["g"].Running != count {
			return fmt.Errorf("%s has %+v, want %d running", job, summary.Summary, count)
		}
		return err
	})
}

func TestMovingInFromNomad(t *testing.T) {
	t.Parallel()
	from := rawAPI{t: t, url: startRealNomad(t, "acl { enabled = true }\ntelemetry { circonus_api_app = \"x\" }")}
	from.token = from.make("acl/bootstrap", "").SecretID
	nomad, err := api.NewClient(&api.Config{Address: from.url, SecretID: from.token})
	require.NoError(t, err)
	muster := startAgent(t, withBothAPIs)
	to := rawAPI{t, muster.URL, muster.Token}
	m := move{t, t.TempDir(), muster, []string{"-from-nomad", from.url, "-from-nomad-token", from.token}}

	from.make("node/pools", `{"Name": "gpu", "Description": "big", "Meta": {"a": "b"}}`)
	from.make("namespace", `{"Name": "prod", "Meta": {"team": "x"}, "Capabilities": {"DisabledTaskDrivers": ["docker"]}}`)
	from.make("namespace", `{"Name": "default", "Description": "ours"}`)
	from.make("acl/policy/reader", `{"Name": "reader", "Rules": "namespace \"prod\" { policy = \"read\" }"}`)
	from.make("acl/policy/of-web", `{"Name": "of-web", "Rules": "node { policy = \"read\" }", "JobACL": {"Namespace": "prod", "JobID": "web"}}`)
	role := from.make("acl/role", `{"Name": "readers", "Policies": [{"Name": "reader"}]}`)
	reader := from.make("acl/token", `{"Name": "r", "Type": "client", "Roles": [{"Name": "readers"}], "ExpirationTTL": "1h"}`)
	boss := from.make("acl/token", `{"Name": "boss", "Type": "management", "Global": true}`)
	from.make("acl/auth-method", `{"Name": "sso", "Type": "OIDC", "TokenLocality": "local", "MaxTokenTTL": "1h", "Config": {
		"OIDCDiscoveryURL": "http://127.0.0.1:1", "OIDCClientID": "id", "OIDCClientSecret": "hush", "AllowedRedirectURIs": ["http://127.0.0.1/"]}}`)
	rule := from.make("acl/binding-rule", `{"AuthMethod": "sso", "BindType": "role", "BindName": "readers", "Selector": "a in list.groups"}`)
	from.make("operator/scheduler/configuration", `{"SchedulerAlgorithm": "spread", "MemoryOversubscriptionEnabled": true}`)
	eventually(t, func() error { // Nomad makes its root key after it begins to lead
		if status, text := from.try(http.MethodPut, "var/many/0", `{"Items": {"n": "1"}}`); status != http.StatusOK {
			return errors.New(text)
		}
		return nil
	})
	for i := range 510 { // more than a page
		from.make(fmt.Sprint("var/many/", i), `{"Items": {"n": "1"}}`)
	}
	from.make("var/nomad/jobs/web?namespace=prod", `{"Items": {"password": "p\"\nü", "empty": ""}}`)
	web := jobFile("web", `namespace = "prod"
  update { max_parallel = 0 }`, "scaling {\nmin = 1\nmax = 9\n}\nservice { name = \"web\" }", "exec sleep 600")
	submit(t, nomad, web)
	from.make("job/web/scale?namespace=prod", `{"Count": 3, "Target": {"Group": "g"}}`)
	submit(t, nomad, jobFile("nightly", "type = \"batch\"\nperiodic { crons = [\"@yearly\"] }", "", "true"))
	submit(t, nomad, jobFile("on-demand/ü", "type = \"batch\"\nparameterized {}", "", "true"))
	submit(t, nomad, jobFile("retired", "", "", "exec sleep 600"))
	from.call(http.MethodDelete, "job/retired", "")
	submit(t, nomad, strings.Replace(jobFile("meshed", "", "network { mode = \"bridge\" }\nservice {\nname = \"api\"\nport = 80\nconnect {\nsidecar_service {}\n}\n}", "true"), "raw_exec", "exec", 1))
	submit(t, nomad, "job \"jar\" {\ngroup \"g\" {\ntask \"t\" {\ndriver = \"java\"\nconfig { jar_path = \"a.jar\" }\n}\n}\n}")
	child, _, err := nomad.Jobs().Dispatch("on-demand/ü", nil, nil, "", nil)
	require.NoError(t, err)

	objects := []string{
		"node/pool/gpu", "namespaces", "acl/policy/reader", "acl/policy/of-web", "acl/role/" + role.ID, "acl/binding-rule/" + rule.ID,
		"operator/scheduler/configuration", "var/nomad/jobs/web?namespace=prod", "var/many/509", "vars?namespace=*",
	}
	tokens := []string{"acl/token/" + reader.AccessorID, "acl/token/" + boss.AccessorID}
	jobs := []string{"job/web?namespace=prod", "job/nightly", "job/" + url.PathEscape("on-demand/ü"), "job/retired"}
	indexes := func(a rawAPI) []string {
		return append(a.indexes(append(objects, "acl/tokens", "acl/auth-methods"), "ModifyIndex"), a.indexes(jobs, "JobModifyIndex")...)
	}
	before := indexes(from)

	text, _ := m.run(3, "check")
	assert.Regexp(t, `unsupported: jobs: default/jar\n.*the driver "java"`, text)
	assert.Contains(t, text, "telemetry.circonus_api_app")
	assert.Regexp(t, `variables +511 +0 +0 +0`, text)

	m.with("-from-nomad-token", reader.SecretID).fails("management token", "copy")
	m.with("-from-nomad", to.url, "-from-nomad-token", to.token).fails("the same cluster", "copy", "-to-nomad", strings.Replace(to.url, "127.0.0.1", "localhost", 1))
	m.with("-from-nomad", to.url, "-from-nomad-token", to.token).fails("not muster", "copy", "-to-nomad", from.url, "-to-nomad-token", from.token)
	foreseen := m.outcomes(2, "copy", "-dry-run")
	assert.Equal(t, http.StatusNotFound, to.status(to.token, http.MethodGet, "namespace/prod"))
	assert.NoFileExists(t, filepath.Join(m.dir, "muster-migration.json"))
	assert.Equal(t, foreseen, m.outcomes(2, "copy"))

	requireSame(t, from, to, assigned+"|CreateTime|RulesJSON", objects...)
	requireSame(t, from, to, assigned, tokens...)
	requireSame(t, from, to, assigned+"|CreateTime|OIDCClientSecret", "acl/auth-method/sso")
	// The constraints are Nomad's own additions, and an ID within a job is that of a scaling policy.
	requireSame(t, from, to, assigned+"|^(Stop|Status|Version|VersionTag|SubmitTime|NomadTokenID|Constraints|ID|Namespace)$", jobs...)
	assert.Equal(t, http.StatusOK, to.status(reader.SecretID, http.MethodGet, "job/web?namespace=prod"))
	assert.Equal(t, http.StatusForbidden, to.status(reader.SecretID, http.MethodGet, "job/nightly"))
	assert.Equal(t, http.StatusOK, to.status(boss.SecretID, http.MethodGet, "acl/tokens"))
	source, _, err := muster.API.Jobs().Submission("web", 0, &api.QueryOptions{Namespace: "prod"})
	require.NoError(t, err)
	assert.Equal(t, web, source.Source)
	meshed, _, err := muster.API.Jobs().Info("meshed", nil)
	require.NoError(t, err)
	assert.Len(t, meshed.TaskGroups[0].Tasks, 1, "Envoy stays behind")

	to.make("system/gc", "") // which takes stopped jobs, but none that waits
	assert.JSONEq(t, "[]", to.call(http.MethodGet, "allocations?namespace=*", ""))
	_, _, err = muster.API.Jobs().Dispatch("on-demand/ü", nil, nil, "", nil)
	require.ErrorContains(t, err, "stopped")
	copied := indexes(to)
	m.expect(map[string]string{"jobs: default/jar": "refused", "Nomad auth methods: sso": "incomplete - Nomad does not reveal OIDCClientSecret"}, 2, "copy")
	assert.Equal(t, copied, indexes(to), "a second run writes nothing")
	assert.Equal(t, before, indexes(from), "and neither writes to the source")

	to.make("acl/auth-method/sso", strings.Replace(to.call(http.MethodGet, "acl/auth-method/sso", ""), `"OIDCClientSecret":""`, `"OIDCClientSecret":"hush"`, 1))
	m.expect(map[string]string{}, 0, "copy", "-only", "acl")

	// The cut-over.
	m.expect(map[string]string{"jobs: prod/web": "refused - it still runs at the source"}, 2, "start", "-namespace", "prod", "web")
	from.make("job/web/scale?namespace=prod", `{"Count": 2, "Target": {"Group": "g"}}`)
	for _, job := range []string{"web?namespace=prod", "nightly?purge=true", url.PathEscape("on-demand/ü"), "jar?purge=true"} {
		from.call(http.MethodDelete, "job/"+job, "")
	}
	m.expect(map[string]string{"jobs: prod/web": "refused - it has been changed or scaled"}, 2, "start", "-namespace", "prod", "web")
	m.expect(map[string]string{"jobs: prod/web": "updated"}, 0, "copy", "-only", "jobs")
	m.expect(map[string]string{
		"jobs: prod/web": "started", "jobs: default/nightly": "started", "jobs: default/retired": "skipped - it was already stopped",
		"jobs: default/meshed": "refused - it still runs", "jobs: default/on-demand/ü": "refused - it has not ended at the source, where its child",
	}, 2, "start", "-all")
	awaitRunning(t, muster.API, "prod", "web", 2)
	assert.Contains(t, to.call(http.MethodGet, "scaling/policies?namespace=prod", ""), `"Enabled":true`)
	assert.NotContains(t, to.call(http.MethodGet, "job/web/versions?namespace=prod", ""), "migrated-")
	from.call(http.MethodDelete, "job/"+url.PathEscape(child.DispatchedJobID)+"?purge=true", "")
	m.expect(map[string]string{"jobs: default/on-demand/ü": "started"}, 0, "start", "on-demand/ü")

	submit(t, nomad, strings.Replace(web, "600", "700", 1))
	started := to.indexes(jobs, "JobModifyIndex")
	m.expect(map[string]string{"jobs: prod/web": "conflict - the job has been started"}, 2, "copy", "-only", "jobs", "-overwrite")
	assert.Equal(t, started, to.indexes(jobs, "JobModifyIndex"))
}

func TestMovingInFromConsul(t *testing.T) {
	t.Parallel()
	from := rawAPI{t, startRealConsul(t, `connect { enabled = true }
acl { enabled = true, default_policy = "deny", tokens { master = "root", agent = "root" } }`), "root"}
	eventually(t, func() error { // the server lists itself once its ACLs are ready
		if _, text := from.try(http.MethodGet, "health/state/any", ""); !strings.Contains(text, "serfHealth") {
			return fmt.Errorf("the catalog has %s", text)
		}
		return nil
	})
	muster := startAgent(t, withBothAPIs)
	to := rawAPI{t, muster.DiscoveryURL(), muster.Token}
	m := move{t, t.TempDir(), muster, []string{"-from-consul", from.url, "-from-consul-token", from.token}}

	policy := from.make("acl/policy", `{"Name": "app", "Description": "d", "Rules": "key_prefix \"app/\" { policy = \"read\" }", "Datacenters": ["dc1"]}`)
	role := from.make("acl/role", `{"Name": "apps", "Policies": [{"Name": "app"}], "ServiceIdentities": [{"ServiceName": "web"}]}`)
	token := from.make("acl/token", `{"Description": "t", "Roles": [{"Name": "apps"}], "Local": true, "ExpirationTTL": "1h"}`)
	from.make("acl/token/00000000-0000-0000-0000-000000000002", `{"Description": "Anonymous Token", "Policies": [{"Name": "app"}]}`)
	from.make("acl/create", `{"ID": "old-secret", "Name": "old", "Type": "client",
		"Rules": "key \"old/\" { policy = \"write\" }\nkey \"old/no\" { policy = \"deny\" }\nkey_prefix \"\" { policy = \"write\" }"}`)
	from.make("acl/create", `{"ID": "old-boss", "Name": "boss", "Type": "management"}`)
	from.make("acl/policy", `{"Name": "no-secrets", "Rules": "key_prefix \"secret/\" { policy = \"deny\" }"}`)
	partial := from.make("acl/token", `{"Policies": [{"Name": "global-management"}, {"Name": "no-secrets"}]}`)

	keys := []string{"app", "app/", "app/a", "app/b", "app/c", "app/d", "app/e", "/lead", "a//b", "a/../b", ".", "sp ace?#%41&+", "ü/日本", "line\nbreak"}
	for i := range 1100 {
		keys = append(keys, fmt.Sprintf("many/%d/%d", i%7, i))
	}
	client := consulClient(t, from.url, from.token)
	for len(keys) > 0 {
		var ops consul.TxnOps
		for i, key := range keys[:min(64, len(keys))] {
			value := bytes.Repeat([]byte{0, 0xff, byte(i)}, i%3)
			ops = append(ops, &consul.TxnOp{KV: &consul.KVTxnOp{Verb: consul.KVSet, Key: key, Value: value, Flags: math.MaxUint64 - uint64(i)}})
		}
		done, _, _, err := client.Txn().Txn(ops, nil)
		require.True(t, done, err)
		keys = keys[len(ops):]
	}
	from.make("kv/big", strings.Repeat("\xfe", 512<<10))
	from.make("config", `{"Kind": "proxy-defaults", "Name": "global", "Config": {"protocol": "http"}}`)
	from.make("config", `{"Kind": "service-router", "Name": "web", "Routes": [{"Match": {"HTTP": {"PathPrefix": "/a"}}, "Destination": {"Service": "a"}}]}`)
	var intention struct{ ID string }
	for _, body := range []string{`"SourceName": "*", "Action": "deny"`, `"SourceName": "web", "Action": "allow", "Meta": {"by": "x"}`} {
		must(t, json.Unmarshal([]byte(from.call(http.MethodPost, "connect/intentions", `{"DestinationName": "db", "SourceType": "consul", `+body+"}")), &intention))
	}
	const external = `{"Node": "rds", "Address": "db.example", "NodeMeta": {"external-node": "true"}, `
	from.make("catalog/register", external+`"Service": {"Service": "db", "Port": 5432, "Tags": ["a"]},
		"Check": {"Name": "up", "ServiceID": "db", "Status": "warning", "Definition": {"TCP": "db.example:5432", "Interval": "10s"}}}`)
	from.make("catalog/register", external+`"Service": {"Service": "cache"}}`)
	var query, odd struct{ ID string }
	must(t, json.Unmarshal([]byte(from.call(http.MethodPost, "query", `{"Name": "nearest", "Service": {"Service": "db"}}`)), &query))
	const arithmetic = `{"Name": "odd-", "Template": {"Type": "name_prefix_match"}, "Service": {"Service": "${1 + 1}"}}`
	must(t, json.Unmarshal([]byte(from.call(http.MethodPost, "query", arithmetic)), &odd))

	text, _ := m.run(3, "check")
	assert.Contains(t, text, "unsupported: prepared queries: odd-")
	objects := []string{
		"acl/policy/" + policy.ID, "acl/role/" + role.ID, "acl/token/" + token.AccessorID, "kv/?recurse",
		"config/proxy-defaults", "config/service-router", "connect/intentions/" + intention.ID, "catalog/node/rds", "health/node/rds",
	}
	before := from.indexes(append(objects, "acl/tokens"), "ModifyIndex")
	m.with("-from-consul-token", partial.SecretID).fails("no other policy", "copy")
	m.with("-from-consul-token", token.SecretID).fails("management token", "copy")
	assert.Contains(t, m.outcomes(2, "copy")["prepared queries: odd-"], "refused")
	assert.Contains(t, to.call(http.MethodGet, "query/"+query.ID+"/execute", ""), `"Port":5432`)

	requireSame(t, from, to, assigned+"|^Type$", objects...) // of a check, which an old Consul leaves empty
	assert.Equal(t, http.StatusOK, to.status(token.SecretID, http.MethodGet, "kv/app/a"))
	assert.Equal(t, http.StatusForbidden, to.status(token.SecretID, http.MethodGet, "kv/big"))
	assert.Equal(t, http.StatusOK, to.status("", http.MethodGet, "kv/app/a"))
	assert.Equal(t, http.StatusOK, to.status("old-boss", http.MethodGet, "acl/tokens"))
	assert.Contains(t, to.call(http.MethodGet, "connect/intentions/check?source=web&destination=db", ""), "true")
	assert.Contains(t, to.call(http.MethodGet, "connect/intentions/check?source=other&destination=db", ""), "false")
	assert.Equal(t, before, from.indexes(append(objects, "acl/tokens"), "ModifyIndex"))
	for key, want := range map[string]int{"old/x": http.StatusOK, "old/not": http.StatusForbidden, "other": http.StatusForbidden} {
		for _, end := range []rawAPI{from, to} {
			assert.Equal(t, want, end.status("old-secret", http.MethodDelete, "kv/"+key), "%s at %s", key, end.url)
		}
	}

	from.call(http.MethodDelete, "query/"+odd.ID, "")
	m = m.with("-only", "acl,kv,mesh")
	copied := to.indexes(append(objects, "acl/tokens", "acl/policies"), "ModifyIndex")
	m.expect(map[string]string{}, 0, "copy")
	assert.Equal(t, copied, to.indexes(append(objects, "acl/tokens", "acl/policies"), "ModifyIndex"))

	// Both ends move on.
	from.make("kv/app/a", "source")
	to.make("kv/app/b", "destination")
	from.make("kv/app/c", "source")
	to.make("kv/app/c", "destination")
	from.call(http.MethodDelete, "kv/app/d", "")
	to.call(http.MethodDelete, "kv/app/e", "")
	to.call(http.MethodDelete, "acl/token/"+token.AccessorID, "")
	to.make("acl/policy", `{"Name": "namesake", "Rules": "operator = \"write\""}`)
	from.make("acl/policy", `{"Name": "namesake", "Rules": "operator = \"read\""}`)
	late := from.make("acl/token", `{"Policies": [{"Name": "namesake"}]}`)
	revoked := "Consul tokens: " + token.AccessorID + " (t)"
	m.expect(map[string]string{
		"keys: app/a": "updated", "keys: app/b": "kept", "keys: app/c": "conflict", "keys: app/d": "gone", "keys: app/e": "kept", revoked: "kept",
		"Consul policies: namesake": "conflict", "Consul tokens: " + late.AccessorID: `refused - it refers to "namesake"`,
	}, 2, "copy")
	for key, want := range map[string]string{"a": "source", "b": "destination", "c": "destination"} {
		assert.Equal(t, want, to.call(http.MethodGet, "kv/app/"+key+"?raw", ""))
	}
	to.call(http.MethodDelete, "kv/app/d", "")
	m.expect(map[string]string{
		"keys: app/b": "updated", "keys: app/c": "updated", "keys: app/e": "created", revoked: "created",
		"Consul policies: namesake": "updated", "Consul tokens: " + late.AccessorID: "created",
	}, 0, "copy", "-overwrite")
	from.make("kv/app/d", "back")
	m.expect(map[string]string{"keys: app/d": "created"}, 0, "copy")
	from.make("catalog/deregister", `{"Node": "rds", "ServiceID": "db"}`)
	m.run(0, "copy", "-only", "catalog")
	requireSame(t, from, to, assigned, "kv/?recurse", "catalog/node/rds", "health/node/rds")
}

func TestACopiedJobWaitsForTheLastTaskAtTheSource(t *testing.T) {
	t.Parallel()
	old, muster := startAgent(t, "acl { enabled = true }", "-dev"), startAgent(t, "", "-dev")
	m := move{t, t.TempDir(), muster, []string{"-from-nomad", old.URL, "-from-nomad-token", old.Token}}
	ready, release := filepath.Join(m.dir, "ready"), filepath.Join(m.dir, "release")
	submit(t, old.API, jobFile("slow", "", "", fmt.Sprintf(
		"test -e %[2]s && exec sleep 600; trap '' USR1; touch %[1]s; until test -e %[2]s; do sleep 0.05; done", ready, release)))
	submit(t, old.API, batchJob(1, "true"))
	old.await("dead\n", "job", "inspect", "-t", "{{.Status}}", "work")
	eventually(t, func() error {
		_, err := os.Stat(ready)
		return err
	})

	m.fails("would be open to all", "copy")
	m.expect(map[string]string{"jobs: default/slow": "created", "jobs: default/work": "created"}, 0, "copy", "-without-acls")
	_, _, err := old.API.Jobs().Deregister("slow", true, nil)
	require.NoError(t, err)
	m.expect(map[string]string{
		"jobs: default/slow": "refused - it has not ended at the source, where its allocation", "jobs: default/work": "skipped - it is a batch job",
	}, 2, "start", "-all")

	must(t, os.WriteFile(release, nil, 0o644))
	old.await("complete\n", "alloc", "status", "-t", `{{range .}}{{if eq .JobID "slow"}}{{.ClientStatus}}{{end}}{{end}}`)
	m.expect(map[string]string{"jobs: default/slow": "started"}, 0, "start", "slow")
	awaitRunning(t, muster.API, "default", "slow", 1)
	m.expect(map[string]string{"jobs: default/slow": "unchanged - it has been started"}, 0, "start", "slow")
}
