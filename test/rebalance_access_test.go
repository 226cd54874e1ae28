package test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

func TestARebalanceKeepsToItsTokensNamespaces(t *testing.T) {
	t.Parallel()
	// These nodes start nothing, so no move ever ends.
	a := &member{agent: startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n heartbeat_grace = \"1h\"\n}"+aclsOn)}
	addNodes := func(count string) {
		a.prints(true, "", "simulate", "nodes", "-servers", a.RPC, "-register-only", "-count", count)
	}
	addNodes("1")
	for _, namespace := range []string{"own", "seen", "hidden"} {
		must(t, failureOf(a.API.Namespaces().Register(&api.Namespace{Name: namespace}, nil)))
		job := sleeper("app")
		job.Namespace, job.TaskGroups[0].Count, job.Update = &namespace, new(2), &api.UpdateStrategy{MaxParallel: new(0)}
		must(t, errorOf(a.API.Jobs().Register(job, nil)))
	}
	awaitValue(t, 6, func() int {
		allocs, _, _ := a.API.Allocations().List(&api.QueryOptions{Namespace: "*"})
		return len(allocs)
	})
	addNodes("2")
	const namespaces = `namespace "own" { policy = "write" }` + "\n" + `namespace "seen" { policy = "read" }` + "\n"
	team := a.tokenFor("team", namespaces+`node_pool "default" { policy = "read" }`).SecretID
	poolless := a.tokenFor("poolless", namespaces).SecretID

	const pool = "/v1/node/pool/default/rebalance?namespace="
	ask := func(token, method, body string) (statuses map[string]string, denied bool) {
		status, text := statusOf(t, method, a.URL+pool+"*", token, body)
		require.Equal(t, http.StatusOK, status, text)
		var reply struct {
			Moves  []struct{ Namespace, Status string }
			Denied bool
		}
		must(t, json.Unmarshal([]byte(text), &reply))
		statuses = map[string]string{}
		for _, move := range reply.Moves {
			statuses[move.Namespace] = map[bool]string{false: "open", true: "dropped"}[move.Status == "dropped"]
		}
		return statuses, reply.Denied
	}

	for _, refused := range [][3]string{
		{poolless, "PUT", pool + "*"},
		{team, "PUT", pool + "seen"}, {team, "DELETE", pool + "seen"}, {team, "GET", pool + "hidden"}, {team, "PUT", pool + "absent"},
		{team, "PUT", "/v1/job/app/rebalance?namespace=seen"}, {team, "GET", "/v1/job/app/rebalance?namespace=hidden"},
	} {
		status, _ := statusOf(t, refused[1], a.URL+refused[2], refused[0], "")
		require.Equal(t, http.StatusForbidden, status, refused[1:])
	}
	planned, denied := ask(team, "PUT", `{"DryRun": true}`)
	require.Equal(t, map[string]string{"own": "open"}, planned)
	require.True(t, denied)

	_, denied = ask(a.Token, "PUT", "")
	require.False(t, denied)
	status, _ := statusOf(t, "DELETE", a.URL+pool+"*", team, "")
	require.Equal(t, http.StatusOK, status)
	shown, _ := ask(team, "GET", "")
	require.Equal(t, map[string]string{"own": "dropped", "seen": "open"}, shown)

	begun, _ := ask(team, "PUT", "") // the rebalances of the others are no conflict
	require.Equal(t, map[string]string{"own": "open"}, begun)
	shown, _ = ask(a.Token, "GET", "")
	require.Equal(t, map[string]string{"own": "open", "seen": "open", "hidden": "open"}, shown)
}
