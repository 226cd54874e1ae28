package scheduler

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// registrationOf is the service of the world's jobs, as a node resolves it.
func registrationOf(alloc *model.Alloc) model.Registration {
	return model.Registration{
		Name: alloc.TaskGroup().Services[0].Name, Provider: model.ConsulProvider, Tags: []string{"live"}, CanaryTags: []string{"canary"},
		Checks: []model.CheckState{{Key: "k", Status: model.Passing, Time: 1}},
	}
}

// After every commit the catalog has exactly the services of the allocations that should get traffic.
func TestNoServiceOutlivesItsAllocation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		disturbed(t, func(_ *world, commit *table.Commit) {
			want, got := map[model.ID][]string{}, map[model.ID][]string{}
			for alloc := range store.Allocs.All(commit) {
				node := store.Nodes.Get(commit, alloc.NodeID)
				if alloc.Desired == model.DesiredRun && alloc.Status == model.AllocRunning && alloc.UnknownSince == 0 &&
					node != nil && node.Status == model.NodeReady {
					want[alloc.ID] = []string{node.Name, map[bool]string{false: "live", true: "canary"}[alloc.Canary]}
				}
			}
			for service := range store.CatalogServices.All(commit) {
				got[service.Job.AllocID] = append([]string{service.Node}, service.Tags...)
			}
			require.Equal(t, want, got, "at index %d", commit.Index)
			checks := slices.DeleteFunc(slices.Collect(store.CatalogChecks.All(commit)), func(c *model.CatalogCheck) bool { return c.Job == nil })
			require.Len(t, checks, len(want))
		})
	})
}

func (w *world) submit(name string, s settings) error {
	register, err := s.job(name)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	return w.write(register)
}

// announce has a node report a job's allocation with a service of some name, and returns the names in the catalog.
func (w *world) announce(node string, job model.JobKey, name string) (names []string) {
	w.settle()
	w.must(&store.ReportAllocs{Node: idOf(node), Reports: []model.AllocReport{{
		ID: store.AllocsByJob.First(w.state(), job).ID, Status: model.AllocRunning,
		Services: []model.Registration{{Name: name, Provider: model.ConsulProvider}},
	}}})
	for service := range store.CatalogServices.All(w.state()) {
		names = append(names, service.Name)
	}
	slices.Sort(names)
	return names
}

func TestANodeRegistersOnlyWhatItsOwnAllocationsDeclare(t *testing.T) {
	w := newWorld(t)
	w.must(settings{}.node("n1"))
	require.NoError(t, w.submit("web", settings{"service": "web-${NOMAD_ALLOC_INDEX}"}))
	require.Empty(t, w.announce("n2", keyOf("web"), "web-0"))
	require.Empty(t, w.announce("n1", keyOf("web"), "billing"))
	require.Equal(t, []string{"web-0"}, w.announce("n1", keyOf("web"), "web-0"))
}

func TestAServiceNameBelongsToOneNamespace(t *testing.T) {
	w := newWorld(t)
	share := func(namespace, names string) {
		w.must(&store.PutNamespaces{Namespaces: []model.Namespace{{Name: namespace, Meta: map[string]string{model.SharedServicesKey: names}}}})
	}
	share("blue", "")
	w.must(settings{}.node("n1"))
	require.NoError(t, w.submit("web", nil))
	require.NoError(t, w.submit("old", nil))
	require.NoError(t, w.submit("old", settings{"namespace": "blue"}), "without ACLs any job may have any name")

	w.must(&store.SetServicePolicy{Exclusive: true})
	require.NoError(t, w.submit("old", settings{"namespace": "blue", "image": "b"}), "it had the name already")
	require.NoError(t, w.submit("twin", settings{"service": "web"}))
	const refusal = `the Consul service name "web" belongs to namespace "default"`
	require.ErrorContains(t, w.submit("other", settings{"namespace": "blue", "service": "WEB"}), refusal)
	require.ErrorContains(t, w.submit("web", settings{"namespace": "blue", "service": "${NOMAD_JOB_NAME}"}), refusal)

	late := model.JobKey{Namespace: "blue", JobID: "late"}
	require.NoError(t, w.submit("late", settings{"namespace": "blue", "service": "${meta.role}"}))
	require.Empty(t, w.announce("n1", late, "web"))
	require.Contains(t, store.AllocsByJob.First(w.state(), late).DesiredDescription, refusal)
	require.Equal(t, []string{"db"}, w.announce("n1", late, "db"))
	require.ErrorContains(t, w.submit("db", nil), `belongs to namespace "blue"`)

	share("blue", "api, w*")
	require.ErrorContains(t, w.submit("web", settings{"namespace": "blue"}), refusal)
	share("default", "web")
	require.NoError(t, w.submit("web", settings{"namespace": "blue"}))

	require.NoError(t, w.submit("cache", nil))
	w.must(&store.StopJob{Job: keyOf("cache")})
	require.Error(t, w.submit("cache", settings{"namespace": "blue"}))
	w.must(&store.StopJob{Job: keyOf("cache"), Purge: true})
	require.NoError(t, w.submit("cache", settings{"namespace": "blue"}))
}
