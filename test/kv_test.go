package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"
)

// says sends a request as curl would, and returns its status and body as one line.
func (c *consulAgent) says(method, path, body string) string {
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	must(c.t, err)
	reply, err := http.DefaultTransport.RoundTrip(request)
	must(c.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(c.t, err)
	return strings.TrimSpace(fmt.Sprint(reply.StatusCode, " ", string(text)))
}

func TestKeysAndValuesStayAsWritten(t *testing.T) {
	t.Parallel()
	server := startConsul(t, loneConsul+"limits { kv_max_value_size = 1000 }")
	client := startConsul(t, joining(server))
	require.Equal(t, "200 []", client.says("GET", "/v1/kv/?keys", ""))

	keys := []string{".", "a", "a b?#%", "a/", "a/../b", "a/./b", "a//", "a//b", "a/b", "ключ/\n"}
	for _, key := range keys {
		_, err := client.Consul.KV().Put(&consul.KVPair{Key: key, Value: []byte(key), Flags: 1 << 63}, nil)
		require.NoError(t, err, key)
	}
	for _, key := range keys {
		pair, _, err := client.Consul.KV().Get(key, nil)
		require.NoError(t, err, key)
		require.Equal(t, []any{key, key, uint64(1 << 63)}, []any{pair.Key, string(pair.Value), pair.Flags})
	}
	listed, _, err := client.Consul.KV().Keys("", "", nil)
	require.NoError(t, err)
	require.Equal(t, keys, listed)

	nested := strings.Repeat("[", 1000)
	for _, step := range [][4]string{
		{"PUT", "/v1/kv/big", nested, "200 true"},
		{"PUT", "/v1/kv/big", nested + "!", "413 Request body(1001 bytes) too large, max size: 1000 bytes. See limits.kv_max_value_size."},
		{"PUT", "/v1/kv/big?cas=0", "x", "200 false"},
		{"PUT", "/v1/kv/big?cas=", "x", `400 Invalid cas: ""`},
		{"PUT", "/v1/kv/big?cas=1&acquire=x", "x", "400 Conflicting flags: acquire=x&cas=1"},
		{"PUT", "/v1/kv/big?acquire=x", "x", `500 invalid session "x"`},
		{"PUT", "/v1/kv/big?dc=dc9", "x", "500 No path to datacenter"},
		{"DELETE", "/v1/kv/big?cas=1", "", "200 false"},
		{"DELETE", "/v1/kv/", "", "400 Missing key name"},
		{"GET", "/v1/kv/big?raw", "", "200 " + nested},
		{"DELETE", "/v1/kv/a//?recurse", "", "200 true"},
		{"GET", "/v1/kv/a/?keys&separator=/", "", `200 ["a/","a/../","a/./","a/b"]`},
		{"GET", "/v1/kv/a//b", "", "404"},
	} {
		require.Equal(t, step[3], client.says(step[0], step[1], step[2]), step[:2])
	}
}

func TestAPrefixIndexIgnoresOtherKeysAndNeverFalls(t *testing.T) {
	t.Parallel()
	c := startConsul(t, loneConsul)
	index := func(after uint64, wait time.Duration) uint64 {
		_, meta, err := c.Consul.KV().List("app/", &consul.QueryOptions{WaitIndex: after, WaitTime: wait})
		require.NoError(t, err)
		return meta.LastIndex
	}
	c.says("PUT", "/v1/kv/app/old", "")
	c.says("PUT", "/v1/kv/app/new", "")
	written := index(0, 0)
	c.says("PUT", "/v1/kv/other", "")
	c.says("DELETE", "/v1/kv/other", "")
	require.Equal(t, written, index(written, 20*time.Millisecond))

	time.AfterFunc(20*time.Millisecond, func() { _, _ = c.Consul.KV().Delete("app/new", nil) })
	deleted := index(written, time.Minute)
	require.Greater(t, deleted, written)
	c.Kill()
	c.Start()
	require.Equal(t, deleted, index(0, 0))
}

func TestALockSurvivesAnElectionAndStillExpires(t *testing.T) {
	t.Parallel()
	const server = "server = true\nsession_ttl_min = \"1s\"\n"
	servers := []*consulAgent{startConsul(t, server+"bootstrap_expect = 3")}
	for range 2 {
		servers = append(servers, startConsul(t, server+"bootstrap_expect = 3", "-retry-join", servers[0].LAN))
	}
	var leader, survivor *consulAgent
	eventually(t, func() error {
		address, _ := servers[0].Consul.Status().Leader()
		for i, s := range servers {
			if s.RPC == address {
				leader, survivor = s, servers[(i+1)%3]
				if strings.HasPrefix(survivor.says("PUT", "/v1/session/create", ""), "200") { // so it is in the catalog
					return nil
				}
			}
		}
		return errors.New("the cluster has not formed")
	})
	sessions, kv := survivor.Consul.Session(), survivor.Consul.KV()
	lock := func(session string) bool {
		locked, _, err := kv.Acquire(&consul.KVPair{Key: "leader", Session: session}, nil)
		require.NoError(t, err)
		return locked
	}
	rival, _, err := sessions.CreateNoChecks(nil, nil)
	require.NoError(t, err)
	holder, _, err := sessions.CreateNoChecks(&consul.SessionEntry{TTL: "2s", LockDelay: time.Minute}, nil)
	require.NoError(t, err)
	require.True(t, lock(holder))

	leader.Kill()
	eventually(t, func() error {
		renewed, _, err := sessions.Renew(holder, nil)
		if err == nil {
			require.NotNil(t, renewed, "the session ended with the leader")
			require.Equal(t, survivor.Name, renewed.Node)
		}
		return err
	})
	pair, meta, err := kv.Get("leader", nil)
	require.NoError(t, err)
	require.Equal(t, holder, pair.Session)

	pair, _, err = kv.Get("leader", &consul.QueryOptions{WaitIndex: meta.LastIndex, WaitTime: time.Minute})
	require.NoError(t, err)
	require.Empty(t, pair.Session)
	require.False(t, lock(rival), "the lock delay is not over")
	require.Contains(t, survivor.says("PUT", "/v1/session/renew/"+holder, ""), "404 Session id")
}

func TestAnAgentRunsItsWatches(t *testing.T) {
	t.Parallel()
	payloads := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var events []consul.UserEvent
		_ = json.NewDecoder(r.Body).Decode(&events)
		text := []byte(r.Header.Get("X-From") + ":")
		for _, event := range events {
			text = append(text, event.Payload...)
		}
		payloads <- string(text)
	}))
	t.Cleanup(hook.Close)
	next := func() string {
		select {
		case payload := <-payloads:
			return payload
		case <-time.After(time.Minute):
			return "nothing"
		}
	}
	server := startConsul(t, loneConsul)
	fire := func(node, payload string) {
		_, _, err := server.Consul.Event().Fire(&consul.UserEvent{Name: "deploy", NodeFilter: node, Payload: []byte(payload)}, nil)
		require.NoError(t, err)
	}
	fire("", "before its start")
	client := startConsul(t, joining(server)+fmt.Sprintf(`watches = [{
		type = "event", name = "deploy", handler_type = "http"
		http_handler_config = { path = %q, header = { X-From = ["client"] } }
	}]`, hook.URL))
	require.Equal(t, "client:", next())
	fire("^"+server.Name+"$", "for another")
	fire("^"+client.Name+"$", "v1")
	require.Equal(t, "client:v1", next())
	fire("", "v2")
	require.Equal(t, "client:v2", next())

	client.configure("2-test.hcl", joining(server)+`watches = [{ type = "key", args = ["true"] }]`)
	require.ErrorContains(t, client.Consul.Agent().Reload(), "2-test.hcl:2: watches: Must specify a single key")
	client.configure("2-test.hcl", joining(server)+`watches = [{ type = "key", key = "k", args = ["sh", "-c", "grep -q dg== && exit 7"] }]`)
	require.NoError(t, client.Consul.Agent().Reload())
	server.says("PUT", "/v1/kv/k", "v")
	eventually(t, func() error {
		if !strings.Contains(client.Log(), "exit status 7") {
			return errors.New("the handler has not seen the value")
		}
		return nil
	})
}
