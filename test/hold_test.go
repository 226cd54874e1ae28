package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

// tells runs the CLI once, and checks its exit code and that it prints all the patterns.
func (a *agent) tells(code int, stdin, line string, patterns ...string) string {
	command := a.command(stdin, strings.Fields(line)...)
	said, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		a.t.Fatalf("%s exits with %d, want %d:\n%s", line, command.ProcessState.ExitCode(), code, said)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).Match(said) {
			a.t.Fatalf("%s does not say %s:\n%s", line, pattern, said)
		}
	}
	return string(said)
}

// awaitLive waits until a job has so many allocations running, and none starting.
func (a *agent) awaitLive(namespace, job string, want int) {
	eventually(a.t, func() error {
		summary, _, err := a.API.Jobs().Summary(job, &api.QueryOptions{Namespace: namespace})
		if err == nil && (summary.Summary["g"].Running != want || summary.Summary["g"].Starting > 0) {
			err = fmt.Errorf("%s has %+v, want %d running", job, summary.Summary, want)
		}
		return err
	})
}

func TestHoldsOutlastTheLeader(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	leader := r.leader()
	m := r.others(leader)[0]
	for pool, memory := range map[string]int{"tight": 1000, "default": 9000} {
		node := r.start(fmt.Sprintf(`client {
			enabled = true
			servers = [%q]
			node_pool = %q
			memory_total_mb = %d
			cpu_total_compute = 9000
		}
		plugin "raw_exec" {
			config { enabled = true }
		}`, m.rpc(), pool, memory))
		node.joining = false
		eventually(t, node.ready)
	}

	// Each task runs until a file has the name of its job, or of its dispatch.
	dir := t.TempDir()
	finish := func(name string) { must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644)) }
	job := func(name, top string, count, memory int) string {
		return fmt.Sprintf(`job %q {
			%s
			meta { name = %[1]q }
			group "g" {
				count = %[3]d
				task "t" {
					driver = "raw_exec"
					config {
						command = "sh"
						args = ["-c", "until test -e %[5]s/$NOMAD_META_name; do sleep 0.1; done"]
					}
					resources { memory = %[4]d }
				}
			}
		}`, name, top, count, memory, dir)
	}
	const batch, tight, quick = "type = \"batch\"\n", "type = \"batch\"\nnode_pool = \"tight\"\n", "update { min_healthy_time = \"1ms\" }\n"

	web := job("web", quick+`depends_on "db" { condition = "healthy" }`+"\n"+`depends_on "migrate" { condition = "complete" }`, 1, 32)
	m.tells(1, web, "job plan -", `If submitted now, it waits for job "db" to be healthy, but that job does not exist`)
	m.tells(0, web, "job run -", `Job "web" waits for job "migrate" to be complete`)
	m.tells(1, job("db", `depends_on "web" { condition = "healthy" }`, 1, 32), "job run -", "cycle: db -> web -> db")
	m.tells(0, job("db", quick, 1, 32), "job run -detach -")
	m.tells(0, job("migrate", batch, 1, 32), "job run -")
	m.tells(2, job("never", `depends_on "db" { condition = "complete" }`, 1, 32), "job run -", "a service job, which never completes")

	calls := func(limit int) string {
		return job("calls", fmt.Sprintf("%sparameterized {\nmax_running = %d\nmeta_required = [\"name\"]\n}", batch, limit), 1, 32)
	}
	dispatch := func(flags string, patterns ...string) string {
		return regexp.MustCompile(`calls/\S+`).FindString(m.tells(0, "", "job dispatch "+flags+" calls", patterns...))
	}
	m.tells(0, calls(1), "job run -")
	first := dispatch("-meta name=first")
	dropped, last := dispatch("-meta name=dropped", "is number 1 of 1 in line"), dispatch("-meta name=last", "is number 2 of 2 in line")
	urgent := dispatch("-meta name=urgent -priority 80", `is number 1 of 3 in line; job "calls" runs 1 at a time`)

	m.tells(0, job("small", tight, 1, 600), "job run -")
	m.tells(2, job("huge", tight+"gang = true", 3, 400), "job run -", "3 allocations would not fit at once even if all other work ended")
	m.tells(2, job("train", tight+"gang = true", 2, 400), "job run -", "waits until 2 allocations can be placed at once; room is kept")
	m.tells(2, job("late", tight, 1, 300), "job run -", `is behind the gang "train"`, `Dimension "kept for a gang"`)

	m.tells(0, "", "quota apply ../examples/team.quota.hcl")
	m.tells(0, "", "namespace apply -quota team shop")
	cart := job("cart", quick+`namespace = "shop"`, 2, 300)
	m.tells(0, cart, "job run -")
	m.tells(2, job("audit", batch+`namespace = "shop"`, 2, 100), "job run -", `Quota limit hit "memory exhausted \(700 needed > 600 limit\)"`)

	leader.Kill()
	r.forget(leader)
	r.leader()

	m.saysWhy("web", 2, `It waits for job "migrate" to be complete, but that job is running`)
	m.tells(0, "", "job status web", `^Status += pending$`, `^Status Description += waits for job "migrate"`)
	blocked, _, err := m.API.Evaluations().List(&api.QueryOptions{Filter: `JobID == "web" and Status == "blocked"`})
	require.NoError(t, err)
	require.Len(t, blocked, 1)
	require.Equal(t, `waits for job "migrate" to be complete`, blocked[0].StatusDescription)
	finish("migrate")
	m.awaitLive("default", "web", 1)

	m.tells(0, "", "job stop "+dropped)
	m.tells(0, "", "job status calls", `^Max Running += 1$`, first+` +running +-$`, urgent+` +pending +1\n`+last+` +pending +2$`)
	finish("first")
	m.awaitLive("default", urgent, 1)
	m.saysWhy(last, 2, "It is number 1 of 1 in line", "raise max_running")
	m.tells(0, calls(2), "job run -")
	m.awaitLive("default", last, 1)

	m.saysWhy("late", 2, `It is behind the gang "train"`)
	m.awaitLive("default", "train", 0)
	finish("small")
	m.awaitLive("default", "train", 2)
	m.awaitLive("default", "late", 0)
	finish("train")
	m.awaitLive("default", "late", 1)

	m.tells(0, strings.Replace(cart, "sleep 0.1", "sleep 0.2", 1), "job run -")
	m.tells(0, "", "namespace status shop", `^global +200 / 2000 +0 / 0 +600 / 600 +600 / inf +0 / 1$`)
	m.tells(2, "", "job why -namespace shop audit", `It waits for quota "team": memory exhausted`, "muster quota status team")
	m.tells(0, `{"Name": "team", "Limits": [{"Region": "global", "RegionLimit": {"MemoryMB": 700}}]}`, "quota apply -json -")
	m.awaitLive("shop", "audit", 1)
	m.tells(0, "", "job stop -namespace shop cart")
	m.awaitLive("shop", "audit", 2)
}

func TestRegionsShareQuotas(t *testing.T) {
	t.Parallel()
	east, west, _ := twoRegions(t)
	limit := func(settings string) string {
		return "name = \"team\"\nlimit {\nregion = \"west\"\nregion_limit {\n" + settings + "\n}\n}"
	}
	for name, settings := range map[string]string{
		"device": `device "gpu" { count = 1 }`, "node_pool": `node_pool "a" { cpu = 1 }`, "host_volumes": `storage { host_volumes = "1 GiB" }`,
	} {
		west.tells(1, limit(settings), "quota apply -", "does not enforce a limit on "+name)
	}
	west.tells(1, "", "namespace apply -quota team shop", `quota "team" does not exist`)
	west.tells(0, "", "quota init "+west.Dir+"/spec.hcl")
	west.tells(0, "", "quota apply "+west.Dir+"/spec.hcl", `no region is named "global"`)
	west.tells(0, limit(`storage { variables = "1 MiB" }`), "quota apply -")
	west.tells(0, "", "namespace apply -quota team shop")
	west.await("default-quota team \n", "quota", "list", "-t", "{{range .}}{{.Name}} {{end}}")
	west.await("team\n", "namespace", "status", "-t", "{{.Quota}}", "shop")
	found, _, err := west.API.Search().PrefixSearch("te", "quotas", nil)
	require.NoError(t, err)
	require.Equal(t, []string{"team"}, found.Matches["quotas"])

	put := func(m *member, n int) error {
		variable := &api.Variable{Path: fmt.Sprint("v", n), Items: api.VariableItems{"k": strings.Repeat("x", 60_000)}}
		_, _, err := m.API.Variables().Update(variable, &api.WriteOptions{Namespace: "shop"})
		return err
	}
	for n := range 17 {
		must(t, errors.Join(put(west, n), put(east, n)))
	}
	require.ErrorContains(t, put(west, 17), `quota "team", in bytes: variables exhausted`)
	must(t, errors.Join(put(west, 16), put(east, 17)))
	east.tells(0, "", "quota status team", `^west .* 1 / 1$`)

	east.tells(1, "", "quota delete team", `has the namespace "shop" in regions: \[east west\]`)
	east.tells(0, "", "namespace apply -quota= shop")
	eventually(t, func() error { return put(west, 17) })
	east.tells(0, "", "quota delete team")
	west.await("default-quota \n", "quota", "list", "-t", "{{range .}}{{.Name}} {{end}}")
}
