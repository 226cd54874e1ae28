package route_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// An item is what the tests' lists show of any row.
type item struct {
	Key, Namespace string
	Index          uint64
}

func listOf[R any](path string, from route.Source[R], show func(R) item) route.Route {
	view := func(*route.Request, *store.Snapshot) (func(R) item, error) { return show, nil }
	return route.Route{Get: path, Do: route.List[R, item]{From: from, View: view}.Serve}
}

func evalID(e *model.Eval) model.ID     { return e.ID }
func poolName(p *model.NodePool) string { return p.Name }
func showEval(e *model.Eval) item       { return item{Key: e.ID.String(), Index: e.CreateIndex} }
func showPool(p *model.NodePool) item   { return item{Key: p.Name, Index: p.CreateIndex} }

func showSummary(s *model.JobSummary) item { return item{s.JobID, s.Namespace, s.CreateIndex} }

// crowded has a list in each order, of rows whose keys and ages often collide.
func crowded(random *rand.Rand) *lone {
	l := serve(
		listOf("/name", route.ByName(store.Pools, poolName), showPool),
		listOf("/id", route.ByID(store.Evals, evalID), showEval),
		listOf("/age", route.ByAge(store.Evals, store.EvalsByAge, evalID), showEval),
		listOf("/job", route.ByJob(store.Summaries, func(s *model.JobSummary) model.JobKey { return s.JobKey }), showSummary),
		listOf("/among", route.Among(func(_ *route.Request, s *store.Snapshot) ([]*model.Eval, error) {
			return slices.Collect(store.EvalsByAge.All(s)), nil
		}, func(e *model.Eval) string { return e.ID.String() }), showEval),
	)
	for range 12 {
		l.write(func(tx *table.Tx) {
			for range random.IntN(8) {
				store.Pools.Put(tx, &model.NodePool{Name: word(random, "ab-", 4)})
				store.Evals.Put(tx, &model.Eval{ID: model.ID{0xaa + 0x10*byte(random.IntN(2)) + byte(random.IntN(2)), byte(random.Int())}})
				store.Summaries.Put(tx, &model.JobSummary{JobKey: model.JobKey{Namespace: word(random, "a-", 2), JobID: word(random, "ab./", 3)}})
			}
		})
	}
	return l
}

func word(random *rand.Rand, letters string, longest int) (word string) {
	for range 1 + random.IntN(longest) {
		word += string(letters[random.IntN(len(letters))])
	}
	return word
}

func page(t *testing.T, l *lone, target string) (items []item, next string) {
	t.Helper()
	reply := l.get(target)
	if err := json.Unmarshal(reply.Body.Bytes(), &items); err != nil || items == nil {
		t.Fatalf("%s: %d %s", target, reply.Code, reply.Body)
	}
	return items, reply.Header().Get("X-Nomad-NextToken")
}

// everything reads what a list is of, straight from the tables.
func everything(s *store.Snapshot, path string) (items []item) {
	switch path {
	case "/name":
		for pool := range store.Pools.All(s) {
			items = append(items, showPool(pool))
		}
	case "/job":
		for summary := range store.Summaries.All(s) {
			items = append(items, showSummary(summary))
		}
	default:
		for eval := range store.Evals.All(s) {
			items = append(items, showEval(eval))
		}
	}
	return items
}

func TestPagesAddUpToTheList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	l := crowded(random)
	for range 1000 {
		path := []string{"/name", "/id", "/age", "/job", "/among"}[random.IntN(5)]
		prefix, namespace, perPage := word(random, "aab", 3)[1:], "*", random.IntN(6)
		reverse, skipped := random.IntN(2) == 0, uint64(random.IntN(12))
		if path == "/job" && (prefix != "" || random.IntN(2) == 0) {
			namespace = word(random, "a-", 2)
		}

		want := slices.DeleteFunc(everything(l.store.Snapshot(), path), func(i item) bool {
			return !strings.HasPrefix(i.Key, prefix) || i.Index == skipped || namespace != "*" && i.Namespace != namespace
		})
		if path == "/age" && prefix == "" {
			slices.SortStableFunc(want, func(a, b item) int { return cmp.Compare(a.Index, b.Index) })
		}
		if reverse {
			slices.Reverse(want)
		}

		query := url.Values{
			"prefix": {prefix}, "namespace": {namespace}, "per_page": {strconv.Itoa(perPage)},
			"reverse": {strconv.FormatBool(reverse)}, "filter": {fmt.Sprint("Index != ", skipped)},
		}
		var got []item
		for more := true; more && len(got) <= len(want); {
			items, next := page(t, l, path+"?"+query.Encode())
			if more = next != ""; more && len(items) != perPage || len(items) == 0 && got != nil {
				t.Fatalf("%s?%s: a page of %d, then %q", path, query.Encode(), len(items), next)
			}
			got = append(got, items...)
			query.Set("next_token", next)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s?%s:\n got %v\nwant %v", path, query.Encode(), got, want)
		}
	}
}

func TestPagingSurvivesTheLossOfTheNextRow(t *testing.T) {
	for _, query := range []string{"/id?", "/age?", "/among?", "/id?reverse&", "/age?reverse&", "/among?reverse&"} {
		l := crowded(rand.New(rand.NewPCG(3, 4)))
		all, _ := page(t, l, query)
		_, next := page(t, l, query+"per_page=5")
		id, _ := model.ParseID(all[5].Key)
		l.write(func(tx *table.Tx) { store.Evals.Delete(tx, id) })
		if rest, _ := page(t, l, query+"next_token="+next); !slices.Equal(rest, all[6:]) {
			t.Errorf("%s:\n got %v\nwant %v", query, rest, all[6:])
		}
	}
}

func TestBadParameters(t *testing.T) {
	l := crowded(rand.New(rand.NewPCG(5, 6)))
	for target, want := range map[string]string{
		"/name?per_page=-1":    "per_page",
		"/name?index=x":        "index",
		"/name?wait=soon":      "wait",
		"/name?prefix=%zz":     "Invalid query",
		"/id?next_token=zz":    "next_token",
		"/age?next_token=a.b":  "next_token",
		"/job?next_token=none": "next_token",
	} {
		expect(t, target, l.get(target), http.StatusBadRequest, want)
	}
	for _, prefix := range []string{"zz", "aaz", strings.Repeat("a", 40)} {
		for _, order := range []string{"", "&reverse"} {
			if items, _ := page(t, l, "/id?prefix="+prefix+order); len(items) > 0 {
				t.Errorf("the prefix %q, which no ID has, found %v", prefix, items)
			}
		}
	}
}

func TestFilters(t *testing.T) {
	type block struct{ Size int }
	type view struct {
		*model.NodePool
		ID      model.ID
		Tags    []string
		Block   *block
		Renamed string `json:"Shown"`
		Secret  string `json:"-"`
	}
	views := map[string]view{
		"a": {ID: model.ID{0xab}, Tags: []string{"x"}, Block: &block{2}, Renamed: "r", Secret: "s"},
		"b": {},
	}
	l := serve(route.Route{Get: "/list", Do: route.List[*model.NodePool, string]{
		From: route.ByName(store.Pools, poolName),
		View: func(*route.Request, *store.Snapshot) (func(*model.NodePool) string, error) { return poolName, nil },
		Subject: func(*store.Snapshot, route.Fields) func(*model.NodePool) any {
			var v view
			return func(pool *model.NodePool) any { v = views[pool.Name]; v.NodePool = pool; return &v }
		},
	}.Serve})
	l.write(func(tx *table.Tx) {
		store.Pools.Put(tx, &model.NodePool{Name: "a", Meta: map[string]string{"k.l": "v"}})
		store.Pools.Put(tx, &model.NodePool{Name: "b"})
	})
	filtered := func(filter string) *httptest.ResponseRecorder {
		return l.get("/list?filter=" + url.QueryEscape(filter))
	}
	for filter, want := range map[string]string{
		`Name == "a" or Name == "b"`: `["a","b"]`,
		`Name == "c"`:                `[]`,
		`Description == ""`:          `["a","b"]`,
		`Description != ""`:          `[]`,
		`ID matches "^ab00"`:         `["a"]`,
		`"x" in Tags`:                `["a"]`,
		`Tags is empty`:              `["b"]`,
		`Block.Size == 2`:            `["a"]`,
		`Meta["k.l"] != "v"`:         `["b"]`,
		`Shown == "r"`:               `["a"]`,
	} {
		expect(t, filter, filtered(filter), http.StatusOK, want)
	}
	for filter, want := range map[string]string{
		`Name ==`:              "failed to read filter expression",
		`Shape == "a"`:         "Shape",
		`Secret == "s"`:        "Secret",
		`Name matches "("`:     "failed to read",
		`CreateIndex is empty`: "failed to read",

		`Name == "` + strings.Repeat("a", 9000) + `"`:                       "longer than the limit",
		strings.Repeat("(", 100) + `Name == "a"` + strings.Repeat(")", 100): "failed to read filter expression",
	} {
		expect(t, filter, filtered(filter), http.StatusBadRequest, want)
	}
}

func TestAListBlocksOnItsPrefixAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := serve(listOf("/name", route.ByName(store.Pools, poolName), showPool))
		put := func(name string) {
			l.write(func(tx *table.Tx) { store.Pools.Put(tx, &model.NodePool{Name: name}) })
			synctest.Wait()
		}
		put("a1")
		replies := make(chan *httptest.ResponseRecorder, 1)
		go func() { replies <- l.get("/name?prefix=a&index=1") }()
		synctest.Wait()
		if put("b"); len(replies) > 0 {
			t.Fatal("a row outside the prefix woke the query")
		}
		put("a2")
		reply := <-replies
		if expect(t, "the woken query", reply, http.StatusOK, "a2"); reply.Header().Get("X-Nomad-Index") != "3" {
			t.Errorf("its index is %s, want 3", reply.Header().Get("X-Nomad-Index"))
		}

		for wait, want := range map[string]time.Duration{"": 5 * time.Minute, "16s": 16 * time.Second, "9h": 10 * time.Minute} {
			start := time.Now()
			expect(t, "a query that nothing wakes", l.get("/name?index=3&wait="+wait), http.StatusOK, "a2")
			if waited := time.Since(start); waited < want || waited > want+want/16 {
				t.Errorf("wait=%s took %v of the test's clock", wait, waited)
			}
		}
	})
}
