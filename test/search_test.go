package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

// registerIdle registers a job that no node suits, and returns its evaluation's ID.
func registerIdle(t *testing.T, a *agent, namespace, pool, id string) string {
	t.Helper()
	task := api.NewTask("worker", "raw_exec").SetConfig("command", "/bin/Serve-"+id)
	job := api.NewServiceJob(id, id, "", 50).AddDatacenter("nowhere").AddTaskGroup(api.NewTaskGroup("workers", 1).AddTask(task))
	job.Namespace, job.NodePool = &namespace, &pool
	reply, _, err := a.API.Jobs().Register(job, nil)
	must(t, err)
	return reply.EvalID
}

func TestSearch(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "server {\n search {\n limit_query = 5\n limit_results = 3\n min_term_length = 3\n }\n}", "-dev", "-node", "webhost")
	_, err := a.API.Namespaces().Register(&api.Namespace{Name: "web-team"}, nil)
	must(t, err)
	eval := registerIdle(t, a, "web-team", "", "cobweb")
	registerIdle(t, a, "web-team", "", "website")
	registerIdle(t, a, "web-team", "", "web")
	for i := range 21 {
		registerIdle(t, a, "default", "", fmt.Sprintf("job-%02d", i))
	}

	for _, c := range []struct {
		namespace, text string
		context         contexts.Context
		want            string
	}{
		{"web-team", "web", contexts.Jobs, "[web website] false"},
		{"default", "web", contexts.Jobs, "[] false"},
		{"*", "cob", contexts.Jobs, "[cobweb] false"},
		{"default", "job-2", contexts.Jobs, "[job-20] false"},
		{"default", "job", contexts.Jobs, "job-18 job-19] true"},
		{"web-team", eval[:11], contexts.Evals, "[" + eval + "] false"},
		{"default", eval[:11], contexts.Evals, "[] false"},
		{"*", "-", contexts.Evals, "[] false"},
		{"default", "w", contexts.Namespaces, "[web-team] false"},
		{"default", "", contexts.NodePools, "[all default] false"},
	} {
		for _, asked := range []contexts.Context{c.context, contexts.All} {
			found, _, err := a.API.Search().PrefixSearch(c.text, asked, &api.QueryOptions{Namespace: c.namespace})
			must(t, err)
			if got := fmt.Sprint(found.Matches[c.context], found.Truncations[c.context]); !strings.HasSuffix(got, c.want) {
				t.Errorf("%+v in %s: got %s", c, asked, got)
			}
		}
	}

	for _, c := range []struct {
		namespace, text string
		context         contexts.Context
		want            string // and whether the jobs were truncated
	}{
		{"web-team", "WEB", contexts.Jobs, "[{web [web-team web]} {website [web-team website]} {cobweb [web-team cobweb]}] false"},
		{"web-team", "serve-c", contexts.Commands, "[{/bin/Serve-cobweb [web-team cobweb workers worker]}] false"},
		{"web-team", "team", contexts.Namespaces, "[{web-team []}] false"},
		{"web-team", eval[:8], contexts.Evals, "[{" + eval + " []}] false"},
		{"default", "job-04", contexts.Jobs, "[{job-04 [default job-04]}] true"},
		{"default", "job-05", contexts.Jobs, "[] true"},
		{"default", "kers", contexts.Groups, "[{workers [default job-00]} {workers [default job-01]} {workers [default job-02]}] true"},
	} {
		found, _, err := a.API.Search().FuzzySearch(c.text, contexts.All, &api.QueryOptions{Namespace: c.namespace})
		must(t, err)
		if got := fmt.Sprint(found.Matches[c.context], found.Truncations[contexts.Jobs]); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	found, _, err := a.API.Search().FuzzySearch("host", contexts.Nodes, nil)
	if must(t, err); len(found.Matches) != 1 || found.Matches[contexts.Nodes][0].ID != "webhost" {
		t.Errorf("among nodes it found %v", found.Matches)
	}

	_, _, err = a.API.Search().FuzzySearch("we", contexts.All, nil)
	refusedWith(t, err, "at least 3 characters, got 2")
	_, _, err = a.API.Search().PrefixSearch("web", "things", nil)
	refusedWith(t, err, "context must be one of")
}
