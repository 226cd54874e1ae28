package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
)

// answeringJob has a service of each provider, and the second one's check fails.
const answeringJob = `job "shop" {
  update { max_parallel = 0 }
  group "web" {
    count = 3
    migrate {
      health_check     = "task_states"
      min_healthy_time = "1ms"
    }
    network {
      port "http" {}
    }
    service {
      name = "shop"
      port = "http"
      tags = ["public", "v2"]
    }
    task "server" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["600"]
      }
      resources { memory = 64 }
    }
  }
  group "cart" {
    network {
      port "http" {}
    }
    migrate {
      health_check     = "task_states"
      min_healthy_time = "1ms"
    }
    service {
      name     = "cart"
      port     = "http"
      provider = "nomad"
      check {
        type     = "tcp"
        interval = "1s"
        timeout  = "1s"
      }
    }
    task "server" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["600"]
      }
      resources { memory = 64 }
    }
  }
}`

func (a *agent) runAnsweringJob() {
	job, err := a.API.Jobs().ParseHCL(answeringJob, false)
	must(a.t, err)
	a.submitJob(job)
}

// search opens the palette's first hit with this text.
func (b *tab) search(query, hit string) {
	b.t.Helper()
	b.click("#open-palette", "")
	b.fill("#palette input", query)
	b.click("#palette-hits a", hit)
}

// neverTells fails if any of the pages holds the text, even out of sight.
func (b *tab) neverTells(text string, paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		b.visit(path)
		b.until(`(text) => document.querySelector("#app").innerHTML.includes(text) ? location.href + " tells of " + text : ""`, text)
	}
}

func (b *tab) isRefused(paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		b.visit(path)
		b.see("main", "does not allow this page")
	}
}

func TestUIDrainsAndRebalances(t *testing.T) {
	t.Parallel()
	a := startAgent(t, aclsOn+fmt.Sprintf("name = \"first\"\nclient { meta { note = %q, rack = \"r1\" } }\nsnapshot { path = %q }", hostile, filepath.Join(t.TempDir(), "backups")), "-dev")
	a.runAnsweringJob()
	id := a.nodeID()
	b := openBrowser(t, a.URL)
	b.visit("/ui/clients/" + id)
	b.signIn(a.Token)
	b.see("#recent", "4 live")
	b.see("#drivers", "raw_exec")
	b.see(".plot output", "MiB")
	b.shoot("node")
	b.click(".tabs a", "Attributes")
	b.see("#meta", hostile)
	b.shoot("node-attributes")

	t.Log("services of both providers show their instances and checks")
	b.click(".menu a", "Services")
	b.see("tbody tr:first-child", "critical")
	b.shoot("services")
	b.click("tbody a", "cart")
	b.see(".verdict pre", "refused")
	b.shoot("service-failing")

	t.Log("new nodes appear, and are found by their meta")
	b.click(".menu a[href='/ui/clients']", "")
	a.simulateNodes(t, 60)
	b.see(".pager", "of 61")
	b.fill("[name=order]", "most allocations")
	b.see("tbody tr:first-child", "first")
	b.shoot("nodes")
	b.fill("#filter", "rack=r1 FIR")
	b.miss("tbody tr + tr", "")
	b.see("tbody", "first")

	t.Log("a rebalance moves nothing until its dry run is agreed to")
	b.click(".menu a", "Pools")
	b.see("tbody", "default")
	b.shoot("pools")
	b.click("tbody a", "default")
	b.press("Dry run")
	b.see(".result", "shop.web[")
	b.miss("#moves", "")
	b.shoot("pool-plan")
	b.click(".result button", "Rebalance")
	b.agree()
	b.see("#moves", "done")
	b.shoot("pool")

	t.Log("a reader is offered nothing to do, and sees no allocation")
	b.visit("/ui/settings/tokens")
	b.signIn(a.tokenFor("watcher", `node { policy = "read" }`).SecretID)
	b.neverTells("shop", "/ui/clients/"+id, "/ui/clients/"+id+"/allocations", "/ui/clients")
	b.neverTells("cart", "/ui/search?q=car", "/ui/services")
	b.visit("/ui/clients/" + id)
	b.miss(".head button", "")
	b.visit("/ui/servers")
	b.see("#servers", "may not read how Raft stands")
	b.miss("#backups", "")
	b.isRefused("/ui/pools", "/ui/pools/default", "/ui/services/cart/in/default", "/ui/variables", "/ui/administration/tokens")
	b.signIn(a.Token)

	t.Log("a node is set aside and drained")
	b.search("firs", "node in")
	b.press("Make ineligible")
	b.agree()
	b.see(".title", "ineligible")
	b.press("Make eligible")
	b.see(".title", "ready")
	b.press("Drain")
	b.fill("[name=deadline]", "soon")
	b.fill("[name=message]", hostile)
	b.click("dialog[open] .primary", "Drain")
	b.see(".result", "such as 30m")
	b.shoot("drain")
	b.fill("[name=deadline]", "2s")
	b.click("dialog[open] .primary", "Drain")
	b.see("#facts", "complete")
	b.see("#facts", hostile)
	b.see("#recent", "0 live")
	b.shoot("node-drained")
	node, _, err := a.API.Nodes().Info(id, nil)
	must(t, err)
	assert.Equal(t, api.NodeSchedulingIneligible, node.SchedulingEligibility)

	b.click(".menu a", "Servers")
	b.see(".title", "healthy")
	b.see("#servers tbody", "leader")
	b.see("#backups", "Last stored")
	b.shoot("servers")
}

func TestUIFollowsServersThatFail(t *testing.T) {
	t.Parallel()
	zone := func(name string) string { return fmt.Sprintf("server { redundancy_zone = %q }", name) }
	r := startRegion(t, "autopilot { cleanup_dead_servers = false }", zone("east"), zone("west"), zone("north"))
	b := openBrowser(t, r.servers[0].URL)
	b.visit("/ui/servers")
	b.see("#servers", "outlasts the loss of 1 server")
	b.see("#servers", "north")
	r.servers[2].Kill()
	b.see(".title", "unhealthy")
	b.see("#servers", "would not outlast")
	b.shoot("servers-unhealthy")
	r.servers[1].Kill()
	b.see(".title", "no leader")
	b.see("#servers tr", r.servers[0].Name)
	b.shoot("servers-leaderless")
}

func TestUIEditsVariablesAndAccess(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+aclsOn)
	b := openBrowser(t, a.URL)
	b.visit("/ui/clients")
	b.signIn(a.Token)
	for _, page := range [][2]string{{"Nodes", "No nodes yet"}, {"Servers", "No scheduled snapshot"}, {"Variables", "No variables yet"}} {
		b.click(".menu a", page[0])
		b.see("main", page[1])
		b.shoot("empty-" + page[0])
	}

	t.Log("a value is not in the page until it is asked for")
	b.press("New variable")
	b.fill("[name=path]", "shop//db")
	b.fill(".item [name=name]", "password")
	b.fill(".item [name=value]", "hunter2")
	b.click("muster-items:defined .add", "")
	b.fill(".item + .item [name=name]", hostile)
	b.fill(".item + .item [name=value]", "\ntwo lines")
	b.shoot("variable-new")
	b.press("Save")
	b.see("#items", hostile)
	b.neverTells("hunter2", "/ui/variables", "/ui/variables/var/%2Fshop%2F%2Fdb@default")
	b.click("tr + tr .button", "Show")
	b.see("#items", "hunter2")
	b.miss("#items", "two lines")
	b.shoot("variable")

	t.Log("an edit does not go over another unasked, and leaves alone what it did not touch")
	odd := api.VariableItems{"a": "old", "line\nbreak": "x\r\ny\r\n", "mixed": "\nx\ry\x00"}
	put := func() {
		must(t, errorOf(a.API.Variables().Update(&api.Variable{Path: "shop/db", Items: odd}, nil)))
	}
	put()
	b.search("shop/db", "variable in")
	b.see("h1", "shop/db")
	b.press("Edit")
	b.fill(".item [name=value]", "mine")
	odd["a"] = "theirs"
	put()
	b.press("Save")
	b.see(".result", "Somebody has changed this variable")
	b.see(".result summary", "Their value of a")
	b.shoot("variable-conflict")
	b.press("Replace theirs")
	b.see("#items", "3 items")
	stored, _, err := a.API.Variables().Read("shop/db", nil)
	must(t, err)
	odd["a"] = "mine"
	assert.Equal(t, odd, stored.Items)

	t.Log("a namespace shows the use of its quota")
	must(t, failureOf(a.API.Quotas().Register(&api.QuotaSpec{Name: "thrifty", Limits: []*api.QuotaLimit{{Region: "global", RegionLimit: &api.QuotaResources{
		CPU: new(2000), MemoryMB: new(4096), Storage: &api.QuotaStorageResources{VariablesMB: 1},
	}}}}, nil)))
	must(t, failureOf(a.API.Namespaces().Register(&api.Namespace{Name: "lab", Description: hostile, Quota: "thrifty"}, nil)))
	b.click(".menu a", "Namespaces")
	b.see(".limits", "0 B of 1.0 MiB")
	must(t, errorOf(a.API.Variables().Create(&api.Variable{Namespace: "lab", Path: "x", Items: api.VariableItems{"k": strings.Repeat("x", 60<<10)}}, nil)))
	b.see(".limits", "60 KiB of 1.0 MiB")
	b.shoot("namespaces")

	t.Log("a policy, a role and a token are made")
	b.click(".menu a", "Access")
	b.click(".tabs a", "Policies")
	b.see("main", "No policies yet")
	b.shoot("empty-policies")
	const rules = `namespace "default" {
  variables {
    path "shop/d*" { capabilities = ["list", "read"] }
  }
}`
	for range 2 {
		b.visit("/ui/administration/new-policy")
		b.fill("[name=name]", "shop")
		b.fill("[name=rules]", "namespace {")
		b.press("Save")
		b.see(".result", "")
		b.fill("[name=rules]", rules)
		b.press("Save")
		b.see("tbody, .result .warn", "")
	}
	b.see(".result", "There is already a policy of this name")
	b.shoot("policy")
	b.press("Cancel")
	b.agree()
	b.click(".tabs a", "Roles")
	b.press("New role")
	b.fill("[name=name]", "clerk")
	b.click(".boxes label", "shop")
	b.press("Save")
	b.see("tbody", "clerk")
	b.click(".tabs a", "Tokens")
	b.press("New token")
	b.fill("[name=name]", "till")
	b.fill("[name=ttl]", "2h")
	b.click(".boxes label", "clerk")
	b.shoot("token-new")
	b.press("Save")
	secret := b.newSecret()
	b.press("Done")
	b.see("tbody", "role clerk")
	b.shoot("tokens")
	b.click("tbody a", "till")
	b.fill("[name=name]", hostile)
	b.shoot("token")
	b.press("Save")
	b.see("tbody", hostile)
	token, _, err := a.API.ACLTokens().Self(&api.QueryOptions{AuthToken: secret})
	must(t, err)
	assert.NotNil(t, token.ExpirationTime)
	b.neverTells(secret, "/ui/administration/tokens", "/ui/administration/tokens/"+token.AccessorID)

	t.Log("that token reads one variable and changes none, until it is deleted")
	b.visit("/ui/settings/tokens")
	b.signIn(secret)
	b.click("tbody a", "shop/db")
	b.see("#items", "3 items")
	b.miss(".head :is(button, .button)", "")
	b.neverTells("thrifty", "/ui/namespaces")
	b.neverTells("shop//db", "/ui/variables", "/ui/search?q=shop")
	b.isRefused("/ui/variables/var/%2Fshop%2F%2Fdb@default", "/ui/variables/var/shop/db@default/edit", "/ui/variables/new",
		"/ui/administration/policies/shop", "/ui/administration/new-token", "/ui/administration/tokens/"+token.AccessorID)
	b.signIn(a.Token)
	b.press("Delete")
	b.agree()
	b.see("tbody", "Bootstrap")
	assert.Error(t, a.knows(secret))
}

func (b *tab) newSecret() string {
	b.t.Helper()
	b.see(".once", "Copy its secret now")
	b.shoot("token-made")
	secret, err := b.Eval(`() => document.querySelector(".once code").textContent`)
	must(b.t, err)
	return secret.Value.Str()
}
