package test

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// updatesAfter makes a change, and waits until the page has been sent anew.
func (b *tab) updatesAfter(change func()) {
	b.t.Helper()
	must(b.t, failureOf(b.Eval(`() => performance.clearResourceTimings()`)))
	change()
	b.until(`() => performance.getEntriesByType("resource").some((e) => e.name.includes("index=") && e.responseStatus === 200) ? "" : "no update came"`)
}

func TestUIEditsKeys(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul+guardedByRoot, "-ui")
	put := func(key string, value []byte) {
		must(t, failureOf(c.Consul.Raw().Write("/v1/txn", consul.TxnOps{{KV: &consul.KVTxnOp{Verb: consul.KVSet, Key: key, Value: value, Flags: 7}}}, nil, nil)))
	}
	stored := func(key string) *consul.KVPair {
		pairs, _, err := c.Consul.KV().List("", nil)
		must(t, err)
		for _, pair := range pairs {
			if pair.Key == key {
				return pair
			}
		}
		return nil
	}
	b := openBrowser(t, c.URL)
	b.visit("/ui/dc1/kv")
	b.signIn("root")
	b.see("main", "No keys here")
	b.shoot("empty-kv")
	b.press("New key")
	b.fill("[name=name]", "shop/motd")
	b.fill("[name=value]", "\nhello")
	b.shoot("key-new")
	b.press("Save")
	b.see("#value", "hello")
	assert.Equal(t, "\nhello", string(stored("shop/motd").Value))

	t.Log("a change that comes while the editor has the focus is not overwritten unasked")
	put("shop/motd", []byte("one\r\ntwo\r\n"))
	b.see("#value", "two")
	b.shoot("key")
	b.press("Edit")
	b.until(`() => document.querySelector("[name=value]").focus() ?? ""`)
	b.updatesAfter(func() { put("shop/motd", []byte("theirs")) })
	b.fill("[name=value]", "mine\n"+hostile)
	b.press("Save")
	b.see(".result pre", "theirs")
	b.shoot("key-conflict")
	assert.Equal(t, "theirs", string(stored("shop/motd").Value))

	t.Log("what was typed outlasts the key")
	b.updatesAfter(func() { must(t, failureOf(c.Consul.KV().Delete("shop/motd", nil))) })
	b.press("Replace theirs")
	b.press("Create it again")
	b.see("#value", hostile)
	assert.Equal(t, "mine\r\n"+hostile, string(stored("shop/motd").Value))
	assert.EqualValues(t, 7, stored("shop/motd").Flags)

	t.Log("any key is found, and its bytes are edited as Base64")
	binary := bytes.Repeat([]byte("\x00\xff\r"), 1000)
	for _, key := range []string{"..", "/odd", "odd/../up", "odd//twice", "odd/", "odd/new\nline %2F?#" + hostile} {
		put(key, binary)
		b.visit("/ui/kv?q=" + url.QueryEscape(key[max(0, len(key)-4):]))
		b.until(`(key) => { const link = [...document.querySelectorAll("tbody a")].find((a) => a.textContent === key); link?.click(); return link ? "" : "no " + key }`, key)
		b.see("#value", "00 ff 0d")
		b.press("Edit")
		b.until(`() => { const field = document.querySelector("#draft textarea"); field.value += "AAAA"; return "" }`)
		b.press("Save")
		b.miss("#draft", "")
		require.True(t, bytes.Equal(append(binary, 0, 0, 0), stored(key).Value), key)
	}
	b.shoot("key-binary")
	big := bytes.Repeat([]byte("é"), 100_000)
	put("big", big)
	b.visit("/ui/kv/big")
	b.see("#value", "the start of its 195 KiB")
	b.until(`(want) => document.querySelector("[download]").href.endsWith("," + want) ? "" : "the download differs"`, base64.StdEncoding.EncodeToString(big))

	t.Log("a file is stored byte for byte")
	file := filepath.Join(t.TempDir(), "notes")
	must(t, os.WriteFile(file, []byte("\xff\xfea\x00\r\x00\n\x00"), 0o600))
	b.visit("/ui/dc1/kv/shop/motd/edit")
	b.press("Edit")
	b.see("muster-upload:defined", "")
	picker, err := b.Element("[type=file]")
	must(t, err)
	must(t, picker.SetFiles([]string{file}))
	b.until(`() => document.querySelector("[name=spelling]").value === "base64" ? "" : "the file is not read yet"`)
	b.press("Save")
	b.see("#value", "binary")
	assert.Equal(t, "\xff\xfea\x00\r\x00\n\x00", string(stored("shop/motd").Value))

	t.Log("a token sees its own keys, and is offered what it may do with them")
	put("shop/private/salary", []byte("9"))
	b.visit("/ui/kv/odd/")
	b.see("tbody", "own value")
	b.shoot("folder")
	b.press("Delete the folder")
	b.see("#confirm", "4 keys")
	b.agree()
	b.see(".toast", "Deleted odd/")
	assert.Nil(t, stored("odd//twice"))
	clerk := consulToken(t, c.Consul, "clerk", `key_prefix "shop/" { policy = "write" }
key_prefix "shop/private/" { policy = "deny" }`)
	b.visit("/ui/settings/tokens")
	b.signIn(clerk.SecretID)
	b.see("tbody", "1 key")
	b.miss(".menu", "Services")
	b.neverTells("private", "/ui/search?q=shop", "/ui/kv/shop/?q=a", "/ui/kv/shop/")
	b.miss("main", "Delete the folder")
	b.isRefused("/ui/kv/shop/private/salary", "/ui/kv/shop/private/salary?view=edit", "/ui/kv/shop/private/?view=new", "/ui/services", "/ui/catalog", "/ui/intentions")
}

func TestUIShowsDiscovery(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul+guardedByRoot, "-ui")
	b := openBrowser(t, c.URL)
	b.visit("/ui/dc1/intentions")
	b.signIn("root")
	b.see("main", "No intentions")
	b.shoot("empty-intentions")
	b.miss(".menu", "Jobs")

	t.Log("services come and change, live")
	b.click(".menu a", "Services")
	c.enlist("alpha", "web-1", "web", "passing", "public", hostile)
	c.enlist("alpha", "db-1", "ledger", "warning")
	c.enlist("hidden", "web-2", "web", "passing")
	b.see("tbody", "2 / 2")
	b.visit("/ui/dc1/services/web/instances")
	b.see(".title", "passing")
	must(t, failureOf(c.Consul.Catalog().Register(&consul.CatalogRegistration{Node: "hidden", SkipNodeUpdate: true, Check: &consul.AgentCheck{
		CheckID: "disk", Name: "disk", Status: "critical", Output: "full: " + hostile,
	}}, nil)))
	b.see(".title", "degraded")
	b.visit("/ui/services/web")
	b.see(".verdict pre", hostile)
	b.shoot("service")
	b.click(".menu a", "Catalog nodes")
	b.see("tbody tr:first-child", "hidden")
	b.shoot("catalog")
	b.visit("/ui/dc1/nodes/alpha/health-checks")
	b.see(".instance", "ledger")
	b.shoot("catalog-node")
	b.click(".menu a", "Servers")
	b.see("#servers tbody", "leader")
	b.see("#servers", "quorum")

	t.Log("an intention is made, changed and deleted")
	mayConnect := func() bool {
		allowed, _, err := c.Consul.Connect().IntentionCheck(&consul.IntentionCheck{Source: "web", Destination: "ledger"}, nil)
		must(t, err)
		return allowed
	}
	b.search("ledg", "consul service")
	b.click(".tabs a", "Intentions")
	b.press("New intention")
	b.fill("[name=source]", "web")
	b.fill("[name=description]", hostile)
	b.shoot("intention-new")
	b.press("Save")
	b.see("tbody", "web → ledger")
	assert.True(t, mayConnect())
	b.press("Edit")
	b.click("label", "denied")
	b.press("Save")
	b.see("tbody", "deny")
	b.see("tbody", hostile)
	b.shoot("intentions")
	assert.False(t, mayConnect())

	t.Log("a token is made of a role, and an edit keeps what the form does not have")
	b.visit("/ui/dc1/acls/policies")
	b.press("New policy")
	b.fill("[name=name]", "web")
	b.fill("[name=rules]", "service \"web\" { policy = \"read\" }\nnode \"alpha\" { policy = \"read\" }")
	b.press("Save")
	b.see("tbody", "global-management")
	b.shoot("consul-policies")
	b.click(".tabs a", "Roles")
	b.press("New role")
	b.fill("[name=name]", "front")
	b.click(".boxes label", "web")
	b.press("Save")
	b.click(".tabs a", "Tokens")
	b.press("New token")
	b.fill("[name=description]", "the front desk")
	b.fill("[name=ttl]", "1h")
	b.click(".boxes label", "front")
	b.shoot("consul-token-new")
	b.press("Save")
	secret := b.newSecret()
	made, _, err := c.Consul.ACL().TokenCreate(&consul.ACLToken{
		ServiceIdentities: []*consul.ACLServiceIdentity{{ServiceName: "api", Datacenters: []string{"dc2"}}},
		TemplatedPolicies: []*consul.ACLTemplatedPolicy{{TemplateName: "builtin/dns"}},
	}, nil)
	must(t, err)
	b.visit("/ui/dc1/acls/tokens/" + made.AccessorID)
	b.fill("[name=services]", "api, cart")
	b.press("Save")
	b.see("tbody", "service cart")
	b.shoot("consul-tokens")
	edited, _, err := c.Consul.ACL().TokenRead(made.AccessorID, nil)
	must(t, err)
	assert.Equal(t, append(made.ServiceIdentities, &consul.ACLServiceIdentity{ServiceName: "cart"}), edited.ServiceIdentities)
	assert.Equal(t, made.TemplatedPolicies, edited.TemplatedPolicies)

	t.Log("it sees one service on one node")
	b.visit("/ui/settings/tokens")
	b.signIn(secret)
	b.see("tbody", "1 / 1")
	b.neverTells("ledger", "/ui/services", "/ui/catalog/alpha", "/ui/search?q=le")
	b.neverTells(">hidden<", "/ui/services/web", "/ui/catalog", "/ui/search?q=hid")
	b.visit("/ui/intentions")
	b.see("tbody", "web → ledger")
	b.miss("main :is(button, .button)", "")
	b.isRefused("/ui/services/ledger", "/ui/catalog/hidden", "/ui/kv", "/ui/administration/discovery/tokens", "/ui/intentions/edit?source=web&destination=ledger")
	b.signIn("root")
	b.click(".crumbs a", "Intentions")
	b.press("Delete")
	b.agree()
	b.see("main", "No intentions")
}
