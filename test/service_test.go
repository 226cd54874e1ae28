package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
)

// As a task, the tests' own program is a web server. It takes a moment to open its port, and dies without ceremony.
func init() {
	if version := os.Getenv("WEB_VERSION"); version != "" {
		time.Sleep(300 * time.Millisecond)
		log.Fatal(http.ListenAndServe(os.Getenv("NOMAD_ADDR_http"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, version)
		})))
	}
}

// submitWeb runs a version of that server, with these lines in its group and in its service.
func (a *agent) submitWeb(version, group, service string) {
	a.submitJob(a.webJob(version, group, service))
}

func (a *agent) webJob(version, group, service string) *api.Job {
	program, err := os.Executable()
	must(a.t, err)
	job, err := a.API.Jobs().ParseHCL(fmt.Sprintf(`
job "web" {
  update { min_healthy_time = "1ms" }
  group "g" {
    %s
    network {
      port "http" {}
    }
    service {
      name = "web"
      port = "http"
      %s
      check {
        type     = "http"
        path     = "/"
        interval = "1m"
        timeout  = "1m"
      }
    }
    task "t" {
      driver = "raw_exec"
      config { command = %q }
      env { WEB_VERSION = %q }
    }
  }
}`, group, service, program, version), false)
	must(a.t, err)
	return job
}

func (a *agent) awaitDeployment(version uint64) {
	awaitValue(a.t, fmt.Sprint(version, " successful"), func() string {
		d, _, err := a.API.Jobs().LatestDeployment("web", nil)
		if must(a.t, err); d == nil {
			return ""
		}
		return fmt.Sprint(d.JobVersion, " ", d.Status)
	})
}

// healthyTags returns the tags of each healthy instance of the service.
func healthyTags(t *testing.T, client *consul.Client) (tags []string) {
	entries, _, err := client.Health().Service("web", "", true, nil)
	must(t, err)
	for _, entry := range entries {
		tags = append(tags, strings.Join(entry.Service.Tags, ","))
	}
	slices.Sort(tags)
	return tags
}

func TestAJobsServiceFromCanaryToStop(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	client := consulClient(t, a.DiscoveryURL(), "")
	healthy := func() []string { return healthyTags(t, client) }
	const group = "update { canary = 1 }\nshutdown_delay = \"1h\""
	const service = "tags = [\"live\"]\ncanary_tags = [\"canary\"]\nmeta { index = \"${NOMAD_ALLOC_INDEX}\" }\nweights { passing = 7 }"
	a.submitWeb("one", group, service)
	a.awaitDeployment(0)
	entries, _, err := client.Health().Service("web", "", true, nil)
	must(t, err)
	wantValue(t, 1, len(entries))
	wantValue(t, map[string]string{"external-source": "nomad", "index": "0"}, entries[0].Service.Meta)
	wantValue(t, consul.AgentWeights{Passing: 7, Warning: 1}, entries[0].Service.Weights)
	awaitValue(t, true, func() bool {
		services, errServices := client.Agent().Services()
		checks, errChecks := client.Agent().Checks()
		must(t, errors.Join(errServices, errChecks))
		return services[entries[0].Service.ID] != nil && len(checks) == 1
	})
	wantRefusal(t, `belongs to job "web"`, func() error {
		_, err := client.Catalog().Deregister(&consul.CatalogDeregistration{Node: entries[0].Node.Node, ServiceID: entries[0].Service.ID}, nil)
		return err
	}())

	// A restore of the catalog brings back no instance that has gone, and takes away none that has come.
	snapshot, _, err := client.Snapshot().Save(nil)
	must(t, err)
	saved, err := io.ReadAll(snapshot)
	must(t, errors.Join(err, snapshot.Close()))
	a.submitWeb("two", group, service)
	awaitValue(t, []string{"canary", "live"}, healthy)
	eventually(t, func() error {
		d, _, err := a.API.Jobs().LatestDeployment("web", nil)
		must(t, err)
		return errorOf(a.API.Deployments().PromoteAll(d.ID, nil))
	})
	wantValue(t, false, slices.Contains(healthy(), "canary"))
	awaitValue(t, []string{"live"}, healthy)
	must(t, client.Snapshot().Restore(nil, strings.NewReader(string(saved))))
	restored, _, err := client.Health().Service("web", "", true, nil)
	must(t, err)
	wantValue(t, 1, len(restored))
	wantValue(t, false, restored[0].Service.ID == entries[0].Service.ID)

	must(t, errorOf(a.API.Jobs().Deregister("web", false, nil)))
	awaitValue(t, nil, healthy)
	allocs, _, err := a.API.Jobs().Allocations("web", true, nil)
	must(t, err)
	for _, alloc := range allocs {
		wantValue(t, "stop running", alloc.DesiredStatus+" "+alloc.ClientStatus)
	}
}

func TestOthersTagsLastUntilTheJobChangesItsOwn(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	catalog := consulClient(t, a.DiscoveryURL(), "").Catalog()
	submit := func(tag, note string) (row *consul.CatalogService) {
		job := sleeper("web")
		job.TaskGroups[0].Services = []*api.Service{{Name: "web", Tags: []string{tag}, Meta: map[string]string{"note": note}, EnableTagOverride: true}}
		a.submitJob(job)
		awaitValue(t, note, func() string {
			rows, _, err := catalog.Service("web", "", nil)
			if must(t, err); len(rows) != 1 {
				return ""
			}
			row = rows[0]
			return row.ServiceMeta["note"]
		})
		return row
	}
	row := submit("replica", "first")
	_, err := catalog.Register(&consul.CatalogRegistration{
		Node: row.Node, SkipNodeUpdate: true, Service: &consul.AgentService{ID: row.ServiceID, Service: "web", Tags: []string{"primary"}, Port: 1},
	}, nil)
	must(t, err)
	if row = submit("replica", "second"); fmt.Sprint(row.ServiceTags, row.ServicePort) != "[primary] 0" {
		t.Errorf("after an override, the tags are %v and the port is %d", row.ServiceTags, row.ServicePort)
	}
	if row = submit("standby", "third"); fmt.Sprint(row.ServiceTags) != "[standby]" {
		t.Errorf("after the job's change, the tags are %v", row.ServiceTags)
	}
}

func TestServicesOfTheNomadProvider(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	a.submitWeb("one", "count = 4", `provider = "nomad"`)
	a.awaitDeployment(0)
	ids := func(instances []*api.ServiceRegistration, _ *api.QueryMeta, err error) (ids []string) {
		must(t, err)
		for _, instance := range instances {
			ids = append(ids, instance.ID)
		}
		return ids
	}
	all, _, err := a.API.Services().Get("web", nil)
	wantValue(t, 4, len(ids(all, nil, err)))
	wantValue(t, ids(all, nil, nil), ids(a.API.Jobs().Services("web", nil)))
	wantValue(t, []string{all[0].ID}, ids(a.API.Allocations().Services(all[0].AllocID, nil)))
	wantValue(t, nil, ids(a.API.Services().Get("web", &api.QueryOptions{Namespace: "other"})))
	wantValue(t, nil, healthyTags(t, consulClient(t, a.DiscoveryURL(), "")))

	// A choice lasts while its instances do.
	choice := &api.QueryOptions{Params: map[string]string{"choose": "2|me"}}
	chosen := ids(a.API.Services().Get("web", choice))
	wantValue(t, 2, len(chosen))
	other := all[slices.IndexFunc(all, func(i *api.ServiceRegistration) bool { return !slices.Contains(chosen, i.ID) })]
	_, err = a.API.Services().Delete("web", other.ID, nil)
	must(t, err)
	wantValue(t, chosen, ids(a.API.Services().Get("web", choice)))
	choice.Params["choose"] = "2"
	wantRefusal(t, "must be in form", errorOf(a.API.Services().Get("web", choice)))

	events := eventsUntil(t, a, "", map[api.Topic][]string{api.TopicService: {"web"}}, 1, ofType("ServiceDeregistration"))
	wantValue(t, 5, len(events))
	last, err := events[4].Service()
	must(t, err)
	wantValue(t, other, last)
}

// Health does not flap when the agent restarts, and the service goes with a node that does not come back.
func TestAServiceAndItsNode(t *testing.T) {
	t.Parallel()
	server, node := startServerAndClient(t, "")
	server.submitWeb("one", "", `provider = "nomad"`)
	server.awaitDeployment(0)
	instances, before, err := server.API.Services().Get("web", nil)
	must(t, err)
	checks, err := server.API.Allocations().Checks(instances[0].AllocID, nil)
	must(t, err)

	node.Kill()
	node.Start()
	eventually(t, func() error { // a harmless signal, whose event shows that the new agent's report has arrived
		return server.API.Allocations().Signal(&api.Allocation{ID: instances[0].AllocID}, nil, "t", "SIGWINCH")
	})
	awaitValue(t, true, func() bool { return strings.Contains(server.get("/v1/allocation/"+instances[0].AllocID), "Signaling") })
	_, after, err := server.API.Services().Get("web", nil)
	must(t, err)
	wantValue(t, before.LastIndex, after.LastIndex)
	again, err := node.API.Allocations().Checks(instances[0].AllocID, nil)
	must(t, err)
	wantValue(t, checks, again)

	node.Kill()
	must(t, errorOf(server.API.Nodes().Purge(instances[0].NodeID, nil)))
	instances, _, err = server.API.Services().Get("web", nil)
	must(t, err)
	wantValue(t, 0, len(instances))
}

func TestTraefikDropsNoRequestInARollingUpdate(t *testing.T) {
	t.Parallel()
	for provider, flags := range map[string]func(*agent) []string{
		"consul": func(a *agent) []string {
			address := strings.TrimPrefix(a.DiscoveryURL(), "http://")
			return []string{"--providers.consulcatalog.watch=true", "--providers.consulcatalog.endpoint.address=" + address}
		},
		"nomad": func(a *agent) []string {
			return []string{"--providers.nomad.refreshInterval=100ms", "--providers.nomad.endpoint.address=" + a.URL}
		},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath("traefik"); err != nil {
				t.Skip("traefik is not on PATH")
			}
			a := startAgent(t, "", "-dev")
			const group = "count = 2\nshutdown_delay = \"3s\""
			service := fmt.Sprintf("provider = %q\ntags = [\"traefik.http.routers.web.rule=Path(`/web`)\"]", provider)
			a.submitWeb("one", group, service)
			url := startTraefik(t, flags(a)...) + "/web"
			a.awaitDeployment(0)
			eventually(t, func() error { return fetch(url, "one") })

			var load sync.WaitGroup
			var served atomic.Int64
			ctx, stop := context.WithCancel(t.Context())
			t.Cleanup(load.Wait)
			for range 4 {
				load.Go(func() {
					for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
						if err := fetch(url, "one", "two"); err != nil {
							t.Errorf("after %d requests: %v", served.Load(), err)
							return
						}
						served.Add(1)
					}
				})
			}
			a.submitWeb("two", group, service)
			a.awaitDeployment(1)
			for range 4 {
				must(t, fetch(url, "two"))
			}
			stop()
			t.Logf("%d requests were served", served.Load())
		})
	}
}

// startTraefik returns the URL of a Traefik that ends with the test.
func startTraefik(t *testing.T, flags ...string) string {
	free, err := net.Listen("tcp", "127.0.0.80:0") // an address where no other test takes a port
	must(t, err)
	must(t, free.Close())
	var output strings.Builder
	traefik := exec.Command("traefik", append(flags,
		"--entrypoints.web.address="+free.Addr().String(), "--providers.providersThrottleDuration=1ms",
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false")...)
	traefik.Dir, traefik.Env, traefik.Stdout, traefik.Stderr = t.TempDir(), []string{}, &output, &output
	must(t, traefik.Start())
	t.Cleanup(func() {
		_ = traefik.Process.Kill() // fails only if it has ended
		if _ = traefik.Wait(); t.Failed() {
			t.Logf("Traefik's log:\n%s", &output)
		}
	})
	return "http://" + free.Addr().String()
}

// fetch requires one of the bodies.
func fetch(url string, bodies ...string) error {
	reply, err := http.Get(url) //nolint:noctx // the server ends with the test
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && !slices.Contains(bodies, string(body)) {
		return fmt.Errorf("%s: %s", reply.Status, body)
	}
	return err
}
