package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/login/logintest"
)

// unplaced registers a service job on an agent that has no node for it.
func (a *agent) unplaced(namespace, id string) {
	must(a.t, failureOf(a.API.Namespaces().Register(&api.Namespace{Name: namespace}, nil)))
	job := sleeper("x")
	job.ID, job.Name, job.Namespace = &id, &id, &namespace
	a.submitJob(job)
}

func TestUISignIn(t *testing.T) {
	t.Parallel()
	a := startAgent(t, loneServer+aclsOn+`ui { label { text = "staging", background_color = "gold", text_color = "black" } }`)
	b := openBrowser(t, a.URL)
	b.visit("/ui/jobs")
	b.see("#label", "staging")
	b.see("h1", "Sign in")
	b.shoot("sign-in")
	b.fill("[name=token]", "no-such-token")
	b.click("#by-token button", "Sign in")
	b.see(".result", "not known")

	t.Log("a token shows its own namespace, live, and offers only what it may do")
	reader := a.tokenFor("reader", `namespace "web" { policy = "read" }`)
	b.signIn(reader.SecretID)
	b.see("main", "No jobs yet")
	b.shoot("jobs-empty")
	a.unplaced("vault", "hush")
	a.unplaced("web", "shop")
	b.see("tbody", "shop")
	b.miss("body", "hush")
	b.miss("body", "vault")
	b.miss("main", "Run a job")
	b.miss(".menu", "Nodes")
	b.click("#open-palette", "")
	b.fill("#palette input", "sh")
	b.see("#palette", "shop")
	b.miss("#palette", "hush")
	b.shoot("palette")
	b.click("#palette-hits", "")

	t.Log("the page ends with the token")
	must(t, failureOf(a.API.ACLTokens().Delete(reader.AccessorID, nil)))
	b.see("main", "expired or was deleted")
	b.miss("body", "shop")

	t.Log("an identity provider leads back to the page")
	provider := logintest.Start(t)
	provider.Claims = logintest.Claims{"team": "ops", "groups": []string{"root"}}
	a.trust(provider, "OIDC", "local")
	method, _, err := a.API.ACLAuthMethods().Get("sso", nil)
	must(t, err)
	method.Config.AllowedRedirectURIs = []string{a.URL + "/ui/settings/tokens"}
	must(t, errorOf(a.API.ACLAuthMethods().Update(method, nil)))
	b.press("Sign in with sso")
	b.see("tbody", "hush")
	b.shoot("jobs")
	b.click(".menu .user", "sso-ops")
	b.see("main", "management token")
	b.shoot("account")
	b.press("Sign out")
	b.see("h1", "Sign in")

	t.Log("a JWT needs its auth method")
	must(t, failureOf(a.API.ACLAuthMethods().Delete("sso", nil)))
	method.Type = "JWT"
	must(t, errorOf(a.API.ACLAuthMethods().Create(method, nil)))
	must(t, errorOf(a.API.ACLBindingRules().Create(&api.ACLBindingRule{AuthMethod: "sso", BindType: "management"}, nil)))
	b.visit("/ui/jobs")
	jwt := provider.Sign(provider.Claims)
	b.fill("[name=token]", jwt)
	b.click("#by-token button", "Sign in")
	b.see(".result", "looks like a JWT")
	b.fill("[name=jwt]", "sso")
	b.signIn(jwt)
	b.click(".menu .user", "sso-ops")
	b.press("Sign out")
	b.see("h1", "Sign in")

	t.Log("a one-time token works once")
	printed, err := a.command("", "ui", "-authenticate", "-show-url", "-namespace", "vault", "hu").Output()
	must(t, err)
	_, page, _ := strings.Cut(strings.TrimSpace(string(printed)), a.URL)
	_, once, _ := strings.Cut(page, "?ott=")
	b.visit(page)
	b.see("h1", "hush")
	b.until(`(secrets) => secrets.filter((s) => (location.href + document.cookie + JSON.stringify(localStorage)).includes(s)).join()`,
		[]string{once, a.Token})
	b.visit("/ui/jobs?ott=" + once)
	b.see(".toast", "Cannot sign in")

	t.Log("a page on another port of this host can link to the UI, and neither act through it nor use its cookies")
	cookies := make(chan string, 1)
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ui/" {
			cookies <- r.Header.Get("Cookie")
			fmt.Fprintf(w, `<h1>A task</h1><a href="%s/ui/jobs">link</a>`, a.URL)
		}
	}))
	defer neighbour.Close()
	must(t, b.Navigate(neighbour.URL+"/ui/"))
	b.see("h1", "A task")
	purge := url.Values{"face": {"nomad"}, "method": {"DELETE"}, "path": {"/v1/job/hush?namespace=vault&purge=true"}}.Encode()
	must(t, failureOf(b.Eval(`(to, form) => Promise.allSettled([{mode: "no-cors"}, {headers: {"X-Muster-Key": "guess"}}].map(
	  (way) => fetch(to, {method: "POST", body: new URLSearchParams(form), credentials: "include", ...way})))`, a.URL+"/ui/do/call", purge)))
	b.click("a", "link")
	b.see("tbody", "hush")
	assert.NotEmpty(t, b.takeErrors(), "the browser reports the refusals")

	taken := <-cookies
	assert.Contains(t, taken, "muster-nomad-")
	assert.NotContains(t, taken, a.Token)
	request, err := http.NewRequest(http.MethodPost, a.URL+"/ui/do/call", strings.NewReader(purge))
	must(t, err)
	request.Header = http.Header{"Cookie": {taken}, "X-Muster-Key": {"guess"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(t, err)
	assert.JSONEq(t, `{"Error": "Permission denied"}`, string(text))
}
