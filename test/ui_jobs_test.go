package test

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shopJob logs a greeting, and leaves it in a file.
func shopJob(greeting string) string {
	return `job "shop" {
  ui {
    description = "The storefront."
    link {
      label = "Runbook"
      url   = "javascript:alert(1)"
    }
  }
  update {
    canary           = 1
    max_parallel     = 3
    min_healthy_time = "100ms"
  }
  group "web" {
    count = 3
    task "server" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"$GREETING\" | tee local/note; seq 40 | sed 's,^,GET /item/,'; until [ -e local/more ]; do sleep .2; done; echo later; exec sleep 600"]
      }
      action "greet" {
        command = "/bin/echo"
        args    = ["it's", "an \"action\""]
      }
      env { GREETING = ` + strconv.Quote(greeting) + ` }
      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
`
}

func (b *tab) planAndRun(source, effect string) {
	b.t.Helper()
	b.fill("[name=source]", source)
	b.press("Plan")
	b.see(".result", effect)
	b.click(".result button", "Run")
}

func TestUIRunsAJob(t *testing.T) {
	t.Parallel()
	a := startAgent(t, aclsOn, "-dev")
	b := openBrowser(t, a.URL)
	b.visit("/")
	b.signIn(a.Token)
	b.see("#concerns", "No jobs yet")
	b.see("#map", "1 node")
	b.shoot("overview-empty")

	t.Log("the editor names the line of a fault, plans, and runs")
	b.click(".menu a", "Jobs")
	b.press("Run a job")
	b.see("muster-editor:defined :focus", "")
	must(t, b.Keyboard.Type(input.KeyJ, input.Enter, input.KeyK, input.Tab))
	b.until(`() => document.querySelector("[name=source]:not(:focus)")?.value === "j\nk" ? "" : "the editor does not take keys"`)
	b.fill("[name=source]", strings.Replace(shopJob("hello"), "count = 3", "count = -3", 1))
	b.press("Plan")
	b.see(".result", "job:15")
	b.shoot("editor-fault")
	b.planAndRun(shopJob("hello"), "3 to place")
	b.see(".title", "running")
	b.see("#groups", "3 / 3")
	b.miss(`a[href^="javascript"]`, "")

	t.Log("an edit is not run over somebody else's")
	b.press("Edit")
	b.fill("[name=source]", shopJob(hostile))
	b.press("Plan")
	b.see(".diff ins", hostile)
	b.shoot("editor")
	must(t, errorOf(a.API.Jobs().Scale("shop", "web", new(2), "", false, nil, nil)))
	b.click(".result button", "Run")
	b.see(".result", "Somebody has changed the job")

	t.Log("a canary is promoted")
	b.planAndRun(shopJob(hostile), "1 to try as a canary")
	b.see("#rollout", "awaits promotion")
	b.shoot("job-canary")
	b.press("Promote")
	b.see("#confirm", "rolls version 2 out")
	b.shoot("confirm")
	b.agree()
	b.miss("#rollout", "")
	b.see("#groups", "3 / 3")
	b.click(".tabs a", "Deployments")
	b.see("tbody tr:first-child", "successful")
	b.shoot("deployments")
	b.click(".tabs a", "Versions")
	b.see("#version-2 ins", hostile)
	b.shoot("versions")

	t.Log("the job as the servers have it can be run again, and changes nothing")
	b.visit("/ui/jobs/shop@default/edit?format=json")
	b.press("Plan")
	b.see(".result", "is the same as the one that runs")
	b.click(".crumbs a", "shop") // with no question, since nothing was typed

	t.Log("the back button asks before it drops an edit")
	b.press("Edit")
	b.fill("[name=source]", "half a thought")
	must(t, b.NavigateBack())
	b.click("#confirm button", "Cancel")
	b.until(`() => location.pathname.endsWith("/edit") && document.querySelector("[name=source]").value === "half a thought" ? "" : "the edit is lost"`)
	must(t, b.NavigateBack())
	b.agree()

	t.Log("a question is not answered by the closing of the one before, of which a browser tells late")
	b.press("Edit")
	b.fill("[name=source]", "another")
	must(t, b.NavigateBack())
	b.until(`async () => {
	  const dialog = document.querySelector("#confirm[open]");
	  if (!dialog) return "nothing is asked";
	  const told = new Promise((resolve) => dialog.addEventListener("close", resolve));
	  dialog.close();
	  history.replaceState(null, "", "/ui/jobs/shop@default");
	  dispatchEvent(new PopStateEvent("popstate"));
	  await told;
	  return "" }`)
	b.agree()

	t.Log("an allocation has plots, events, a terminal, logs and files")
	b.click("#recent a", "shop.web[0]")
	b.see(".plot output", "of 64 MiB")
	b.see("#timeline", "Started")
	b.shoot("alloc")
	b.press("Signal")
	b.fill("dialog[open] [name=signal]", "sigcont")
	b.click("dialog[open] .primary", "Send")
	b.see("#timeline", "Signaling")
	b.visit("/ui/exec/shop/web/server?namespace=default") // Nomad's address
	b.see("muster-terminal button:enabled", "Connect")
	b.press("greet")
	b.agree()
	b.see(".xterm-rows", `it's an "action"`)
	b.see("muster-terminal", "exited with 0")
	b.fill("[name=command]", "/bin/sh -i")
	must(t, b.Keyboard.Type(input.Enter))
	b.see("muster-terminal", "Connected")
	must(t, b.InsertText(`touch local/more; printf '\033[38;2;255;128;0m%s\033[0m\n' $((6*7))ok; exit 3`))
	must(t, b.Keyboard.Type(input.Enter))
	b.see(".xterm-rows", "42ok")
	b.see("muster-terminal", "exited with 3")
	b.shoot("terminal")
	b.click(".tabs a", "Logs")
	b.see("muster-logs div", hostile)
	b.see("muster-logs div", "later")
	b.fill("muster-logs [type=search]", "ITEM/3")
	b.see("muster-logs", "Lines that match: 11")
	b.shoot("logs")
	b.until(`async () => (await (await fetch(document.querySelector("[download]").href)).text()).endsWith("later\n") ? "" : "the download differs"`)
	b.click(".tabs a", "Files")
	b.click("tbody a", "server")
	b.see("tbody a", "secrets")
	b.shoot("files")
	b.click("tbody a", "local")
	b.click("tbody a", "note")
	b.see("pre", hostile)
	b.see("[download][href]", "")

	t.Log("a deployment is paused, resumed and failed, and the overview tells of it")
	b.visit("/ui/jobs/shop@default/edit")
	b.planAndRun(shopJob("again"), "1 to try as a canary")
	b.see(".title", "awaits promotion")
	b.press("Pause")
	b.see(".title", "paused")
	b.press("Resume")
	b.see(".title", "awaits promotion")
	b.press("Fail")
	b.see("#confirm", "Its canaries stop")
	b.agree()
	b.see(".title", "deployment failed")
	b.click(".menu a", "Overview")
	b.see("#concerns", "version 3 was not rolled out")
	b.click("#concerns a", "shop")
	b.press("Revert to version 2")
	b.agree()
	b.see(".title", "running")

	t.Log("it is scaled, restarted, stopped, started and purged")
	b.visit("/ui/jobs/shop@default")
	b.press("Scale")
	b.fill("[name=count]", "2")
	b.click("dialog[open] .primary", "Scale")
	b.see("#groups", "2 / 2")
	b.miss("#rollout", "")
	b.click(".tabs a", "Definition")
	b.see("main", "This is the file of version")
	b.see("pre", "count = 3")
	b.shoot("definition")
	b.press("Restart")
	b.fill("[name=pause]", "0")
	b.click("dialog[open] .primary", "Restart")
	b.see(".toast", "Restarted 2 allocations")
	for _, step := range [][2]string{{"Stop", "stopped"}, {"Start", "running"}, {"Stop", "stopped"}, {"Purge", "Jobs"}} {
		b.press(step[0])
		b.agree()
		b.see(".title", step[1])
	}
	assert.Empty(t, a.jobIDs())
}

func TestUIExplainsAndWithholds(t *testing.T) {
	t.Parallel()
	a := startAgent(t, aclsOn, "-dev")
	submit := func(id, kind, block, script string, memory int) {
		output, err := a.command(fmt.Sprintf(`job %q {
  type = %q
  %s
  group "main" {
    restart { attempts = 100 }
    task "run" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", %q]
      }
      resources { memory = %d }
    }
  }
}`, id, kind, block, script, memory), "job", "run", "-detach", "-").CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	awkward := strings.ReplaceAll(hostile, " ", "/") + "/../a@b?c#%2F"
	submit(awkward, "service", "", "sleep 600", 1<<30)
	submit("crasher", "service", "", "echo no database >&2; exit 7", 32)
	submit("export", "batch", `parameterized { meta_required = ["day"] }`, "true", 32)
	submit("nightly", "batch", `periodic { crons = ["0 0 1 1 *"] }`, "true", 32)
	b := openBrowser(t, a.URL)
	b.visit("/ui/")
	b.signIn(a.Token)
	b.see("#concerns tr", "restarting")
	b.see("#concerns tr", "run: Exit Code: 7")

	t.Log("the overview has a deployment whose allocation has failed, and a service that no job runs")
	quitter := sleeper("x")
	quitter.ID, quitter.Name, quitter.Type = new("quitter"), new("quitter"), new("service")
	group := quitter.TaskGroups[0]
	group.RestartPolicy = &api.RestartPolicy{Attempts: new(0), Mode: new("fail")}
	group.ReschedulePolicy = &api.ReschedulePolicy{Delay: new(time.Hour)}
	group.Tasks[0].Config = map[string]any{"command": "/bin/false"}
	a.submitJob(quitter)
	b.see("#concerns tr", "failing")
	b.until(`async (body) => {
	  const { send } = await import(new URL("forms.js", document.querySelector("script[type=module]").src));
	  return (await send("/ui/do/call", { face: "consul", method: "PUT", path: "/v1/catalog/register", body })).Error ?? "" }`,
		`{"Node": "rack", "Address": "127.0.0.9", "Service": {"Service": "ledger"}, "Check": {"Name": "up", "ServiceID": "ledger", "Status": "critical"}}`)
	b.see("#concerns tr", "service with 0 of 1 passing")
	b.shoot("overview")

	t.Log("a job that does not fit says why, whatever its name")
	b.click("#concerns a", awkward)
	b.see("h1", awkward)
	b.see(".finding", "1 node lacks")
	b.see(".finding", "Lower the memory")
	b.shoot("job-blocked")
	b.click(".tabs a", "Evaluations")
	b.see("tbody", "No room on 1 node: memory")
	b.shoot("evals")
	b.press("Stop")
	b.agree()
	b.see(".title", "stopped")

	t.Log("one that fails leads to its log")
	b.visit("/ui/jobs/crasher?namespace=default")
	b.see(".title", "restarting")
	b.see(".finding", "exits with 7")
	b.shoot("job-failing")
	b.click(".finding a", "Logs")
	b.see("muster-logs div", "no database")

	t.Log("one that is held says for what")
	submit("report", "batch", `depends_on "absent" { condition = "complete" }`, "true", 32)
	b.visit("/ui/jobs/report")
	b.see(".title", "waiting")
	b.see(".finding", `Run the job "absent"`)

	t.Log("parents launch children")
	b.visit("/ui/jobs/nightly")
	b.see("main", "No launches")
	b.press("Launch now")
	b.see("tbody tr", "complete")
	b.shoot("job-parent")
	b.visit("/ui/jobs/export")
	b.press("Dispatch")
	b.fill(`[name="meta.day"]`, hostile)
	b.shoot("dispatch")
	b.click("dialog[open] .primary", "Dispatch")
	b.see("h1", "export/dispatch-")
	b.see("#meta", hostile)

	t.Log("a reader is offered nothing to do, and gets no more by asking")
	allocs, _, err := a.API.Jobs().Allocations("crasher", false, nil)
	must(t, err)
	alloc := "/ui/allocations/" + allocs[0].ID
	b.visit("/ui/settings/tokens")
	b.signIn(a.tokenFor("reader", `namespace "default" { policy = "read" }`).SecretID)
	b.see("h1", "Overview")
	b.miss("#map", "")
	for _, path := range []string{"/ui/jobs/crasher@default", "/ui/jobs/" + url.PathEscape(awkward) + "@default/versions", alloc} {
		b.visit(path)
		b.see(".tabs", "Overview")
		b.miss("main :is(button:not([data-copy]), .button, [href*='/clients/'], [href$='/logs'])", "")
	}
	for _, path := range []string{alloc + "/logs", alloc + "/run/logs", alloc + "/fs/", alloc + "/terminal", "/ui/exec/crasher@other", "/ui/jobs/run", "/ui/jobs/crasher/edit", "/ui/jobs/crasher@other"} {
		b.visit(path)
		b.see("main", "does not allow this page")
		b.see("h1", "Not allowed")
	}

	t.Log("the token of another namespace sees none of it")
	must(t, failureOf(a.API.Namespaces().Register(&api.Namespace{Name: "other"}, nil)))
	b.signIn(a.tokenFor("other", `namespace "other" { policy = "write" }`+"\n"+`node { policy = "read" }`).SecretID)
	for _, path := range []string{"/ui/", "/ui/jobs", "/ui/allocations", "/ui/evaluations", "/ui/search?q=" + allocs[0].ID[:8], "/ui/search?q=crash", alloc} {
		b.visit(path)
		b.until(`() => document.querySelector("#app").innerHTML.includes("crasher") ? location.href + " tells of the job" : ""`)
	}
	b.visit("/ui/allocations/00000000")
	b.see("main", "No allocation has the ID")
	b.shoot("not-found")

	t.Log("a page says when it has lost its agent")
	a.Kill()
	b.see("#trouble", "does not answer")
	b.shoot("disconnected")
	must(t, b.Navigate("about:blank"))
	for _, text := range b.takeErrors() {
		assert.Contains(t, text, "net::ERR_")
	}
}
