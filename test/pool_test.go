package test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestListsOfAPool(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev", "-node-pool", "edge")
	pools := a.API.NodePools()
	for _, id := range []string{"a1", "a2", "a3", "b1"} {
		registerIdle(t, a, "default", "edge", id)
	}
	registerIdle(t, a, "default", "default", "a0")

	jobs := func(pool string, query api.QueryOptions) string {
		stubs, meta, err := pools.ListJobs(pool, &query)
		must(t, err)
		var ids []string
		for _, stub := range stubs {
			ids = append(ids, stub.ID)
		}
		return fmt.Sprint(ids, meta.NextToken)
	}
	for want, query := range map[string]api.QueryOptions{
		"[a1 a2 a3 b1]":     {},
		"[a1 a2]default.a3": {PerPage: 2},
		"[a3]":              {Prefix: "a", NextToken: "default.a3"},
		"[a3 a2]default.a1": {Prefix: "a", Reverse: true, PerPage: 2},
		"[a1 b1]":           {Filter: `ID matches "1$"`, Namespace: "*"},
	} {
		if got := jobs("edge", query); got != want {
			t.Errorf("%+v: got %s, want %s", query, got, want)
		}
	}

	for pool, want := range map[string]int{"edge": 1, "all": 1, "default": 0} {
		nodes, _, err := pools.ListNodes(pool, &api.QueryOptions{Filter: `Status == "ready"`})
		if must(t, err); len(nodes) != want {
			t.Errorf("pool %s has %d nodes, want %d", pool, len(nodes), want)
		}
	}
	_, err := pools.Delete("edge", nil)
	refusedWith(t, err, `node pool "edge" has nodes`)

	some, _, err := pools.List(&api.QueryOptions{Params: map[string]string{"name": "edge"}})
	if must(t, err); len(some) != 1 || some[0].Name != "edge" {
		t.Errorf("asked for one pool, got %v", some)
	}

	// A query that waits on a pool returns with the job that enters it.
	_, err = pools.Register(&api.NodePool{Name: "new"}, nil)
	must(t, err)
	woken := make(chan error)
	go func() {
		for query := (&api.QueryOptions{}); ; {
			stubs, meta, err := pools.ListJobs("new", query)
			if err != nil || len(stubs) > 0 {
				woken <- err
				return
			}
			query.WaitIndex = meta.LastIndex
		}
	}()
	registerIdle(t, a, "default", "new", "a1")
	must(t, <-woken)
	if got := jobs("edge", api.QueryOptions{}); got != "[a2 a3 b1]" {
		t.Errorf("after a job left, the pool has %s", got)
	}
}
