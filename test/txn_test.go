package test

import (
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"
)

func TestARefusedTransactionChangesNothing(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul+"limits { kv_max_value_size = 4 }")
	const set = `{"KV": {"Verb": "set", "Key": "k", "Value": "dg=="}}, {"Node": {"Verb": "set", "Node": {"Node": "n", "Address": "10.0.0.1"}}}`
	for rest, want := range map[string]string{
		`{"KV": {"Verb": "check-not-exists", "Key": "k"}}`:                            `409 {"Results":null,"Errors":[{"OpIndex":2,"What":"key \"k\" exists"}]}`,
		`{"KV": {"Verb": "shred", "Key": "k"}}`:                                       `unknown KV verb`,
		`{"Service": {"Verb": "set", "Node": "absent", "Service": {"Service": "s"}}}`: `Missing node registration`,
		`{"Kv": {"Verb": "set", "Key": "k", "Vaule": "dg=="}}`:                        `400 Failed to parse body`,
		`{"Key": {}}`: `an operation takes one of`,
		`{"KV": {"Verb": "set", "Key": "k", "Value": "bG9uZ2Vy"}}`: `413 Value for key "k" is too large (6 > 4 bytes)`,
		strings.Repeat(set+",", 63) + set:                          `413 Transaction contains too many operations (130 > 128)`,
		set + strings.Repeat(" ", 512<<10):                         `413 Request body(`,
	} {
		require.Contains(t, c.says("PUT", "/v1/txn", "["+set+","+rest+"]"), want)
	}
	require.Equal(t, "404", c.says("GET", "/v1/kv/k", ""))
	require.Equal(t, "200 null", c.says("GET", "/v1/catalog/node/n", ""))
	require.Contains(t, c.says("PUT", "/v1/txn", "["+set+"]"), `200 {"Results":[{"KV":`)
	require.Equal(t, "200 v", c.says("GET", "/v1/kv/k?raw", ""))
}

func TestAStaleTransactionReadsWithoutALeader(t *testing.T) {
	t.Parallel()
	leader := startConsul(t, loneConsul)
	follower := startConsul(t, "server = true\n"+joining(leader))
	transact := func(op string) string { return follower.says("PUT", "/v1/txn?stale", `[{"KV": `+op+`}]`) }
	require.Contains(t, transact(`{"Verb": "set", "Key": "k", "Value": "dg=="}`), "200 ")
	const get = `{"Verb": "get", "Key": "k"}`
	awaitValue(t, "200", func() string { return transact(get)[:3] })
	leader.Kill()
	require.Contains(t, transact(get), `"Value":"dg=="`)
}

func TestKeysSessionsEventsAndDNSObeyTheToken(t *testing.T) {
	t.Parallel()
	const root = "?token=5f9a2c1e-7b34-4d68-9e01-a2b3c4d5e6f7"
	acls := `acl { enabled = true, default_policy = "deny", tokens { initial_management = "` + root[7:] + `" } }` + "\n"
	c := startConsul(t, loneConsul+acls)
	policy, _, err := c.Consul.ACL().PolicyCreate(&consul.ACLPolicy{Name: "app", Rules: `
		key_prefix "app/" { policy = "write" }
		key "app/secret" { policy = "deny" }
		event "mine" { policy = "write" }
		node_prefix "" { policy = "read" }
		service "web" { policy = "read" }
		service "app" { policy = "write" }`}, nil)
	require.NoError(t, err)
	token, _, err := c.Consul.ACL().TokenCreate(&consul.ACLToken{Policies: []*consul.ACLTokenPolicyLink{{ID: policy.ID}}}, nil)
	require.NoError(t, err)
	as := "?token=" + token.SecretID
	for _, path := range []string{"/v1/kv/app/a", "/v1/kv/app/secret", "/v1/kv/other/b", "/v1/event/fire/theirs"} {
		require.Contains(t, c.says("PUT", path+root, "v"), "200")
	}
	c.listInstance("n", "10.0.0.1", "passing")
	session, _, err := c.Consul.Session().Create(nil, nil)
	require.NoError(t, err)

	const denied = "Permission denied"
	txn := func(op, want string) [4]string { return [4]string{"PUT", "/v1/txn" + as, "[" + op + "]", want} }
	for _, step := range [][4]string{
		{"GET", "/v1/kv/" + as + "&keys&separator=/", "", `200 ["app/"]`},
		{"GET", "/v1/kv/app/" + as + "&keys", "", `200 ["app/a"]`},
		{"GET", "/v1/kv/other" + as + "&recurse", "", "404"},
		{"GET", "/v1/kv/app/secret" + as, "", denied},
		{"PUT", "/v1/kv/other/b" + as, "", denied},
		{"DELETE", "/v1/kv/app/" + as + "&recurse", "", denied},
		{"PUT", "/v1/session/create" + as, "", denied},
		{"PUT", "/v1/session/renew/" + session + as, "", denied},
		{"PUT", "/v1/session/destroy/" + session + as, "", denied},
		{"GET", "/v1/session/list" + as, "", "200 []"},
		{"GET", "/v1/session/info/" + session + as, "", "200 []"},
		{"PUT", "/v1/event/fire/theirs" + as, "", denied},
		{"GET", "/v1/event/list" + as, "", "200 []"},
		{"PUT", "/v1/event/fire/mine" + as, "", "200"},
		txn(`{"KV": {"Verb": "get-tree", "Key": "other"}}, {"KV": {"Verb": "get", "Key": "other/absent"}}`, `200 {"Results":[],`),
		txn(`{"KV": {"Verb": "check-not-exists", "Key": "app/secret"}}`, denied),
		txn(`{"KV": {"Verb": "delete-tree", "Key": "app/"}}`, denied),
		txn(`{"Session": {"Verb": "delete", "Session": {"ID": "`+session+`"}}}`, denied),
		txn(`{"Node": {"Verb": "delete", "Node": {"Node": "n"}}}`, denied),
		txn(`{"Service": {"Verb": "set", "Node": "n", "Service": {"ID": "web", "Service": "app"}}}`, denied),
		txn(`{"Service": {"Verb": "delete", "Node": "n", "Service": {"ID": "web", "Service": "app"}}}`, denied),
		txn(`{"Service": {"Verb": "set", "Node": "n", "Service": {"ID": "app", "Service": "app"}}}`, "200"),
		txn(`{"Check": {"Verb": "set", "Check": {"Node": "n", "CheckID": "up", "ServiceID": "app"}}}`, denied),
		txn(`{"Check": {"Verb": "set", "Check": {"Node": "n", "CheckID": "new", "ServiceID": "web", "ServiceName": "app"}}}`, denied),
		txn(`{"Check": {"Verb": "set", "Check": {"Node": "n", "CheckID": "new", "ServiceID": "app"}}}`, "200"),
	} {
		require.Contains(t, c.says(step[0], step[1], step[2]), step[3], step[:3])
	}

	client := startConsul(t, joining(c)+strings.Replace(acls, "tokens {", `tokens { agent = "`+root[7:]+`",`, 1))
	for _, agent := range []*consulAgent{c, client} {
		require.NoError(t, resolves(agent.DNS, "web.service.consul", "NXDOMAIN"))
		_, err = agent.Consul.Agent().UpdateDNSToken(token.SecretID, nil)
		require.NoError(t, err)
		eventually(t, func() error { return resolves(agent.DNS, "web.service.consul", "10.0.0.1") })
	}
}
