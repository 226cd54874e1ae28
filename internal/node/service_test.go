//go:build linux

package node_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

// A site stands where an allocation's port "http" is, and answers with the status that the test sets.
type site struct{ status, probes atomic.Int32 }

// serving gives an allocation a port and a service with one check of it.
func serving(t *testing.T, alloc *model.Alloc, status int32) (*site, *api.Service) {
	s := new(site)
	s.status.Store(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.probes.Add(1)
		w.WriteHeader(int(s.status.Load()))
	}))
	t.Cleanup(server.Close)
	service := &api.Service{Name: "web", Provider: "consul", AddressMode: "auto", PortLabel: "http", Checks: []api.ServiceCheck{
		{Name: "alive", Type: "http", Path: "/", Interval: 20 * time.Millisecond, Timeout: patience},
	}}
	alloc.TaskGroup().Networks = []model.Network{{DynamicPorts: []model.Port{{Label: "http"}}}}
	alloc.Ports = []model.Address{{IP: "127.0.0.1", Port: uint16(server.Listener.Addr().(*net.TCPAddr).Port)}}
	alloc.TaskGroup().Services = []*api.Service{service}
	return s, service
}

func sleeper(name string) *model.Task { return shell(name, "exec sleep 1d") }

func (r *rig) awaitCheck(alloc *model.Alloc, status model.CheckStatus) model.AllocReport {
	r.t.Helper()
	return r.awaitReport(alloc, func(got model.AllocReport) bool {
		return len(got.Services) > 0 && !got.Services[0].Checks[0].Pending() && got.Services[0].Checks[0].Status == status
	})
}

// revise gives an allocation the next version of its job, with another service block.
func revise(alloc *model.Alloc, service api.Service) {
	job, group := *alloc.Job, *alloc.TaskGroup()
	job.JobModifyIndex++
	job.TaskGroups, group.Services = []*model.TaskGroup{&group}, []*api.Service{&service}
	alloc.Job = &job
}

func TestACheckKeepsItsStateThroughUpdatesAndTheAgentsRestart(t *testing.T) {
	r := startRig(t)
	alloc := newAlloc(model.Service, sleeper("t"))
	site, service := serving(t, alloc, http.StatusOK)
	service.Name, service.Tags = "web-${meta.rack}", []string{"${NOMAD_GROUP_NAME}", "${unknown}"}
	r.assign(alloc)
	first := r.awaitCheck(alloc, model.Passing).Services[0]
	require.Equal(t, []any{"web-r1", []string{"g", "${unknown}"}, "127.0.0.1", int(alloc.Ports[0].Port)}, []any{first.Name, first.Tags, first.Address, first.Port})

	r.stop()
	r.start()
	for from := site.probes.Load(); site.probes.Load() < from+2; {
		time.Sleep(time.Millisecond)
	}
	next := *service
	next.Tags = []string{"new"}
	revise(alloc, next)
	r.assign(alloc)
	updated := r.awaitReport(alloc, func(got model.AllocReport) bool { return slices.Equal(got.Services[0].Tags, next.Tags) })
	require.Equal(t, first.Checks, updated.Services[0].Checks)

	site.status.Store(http.StatusTooManyRequests)
	require.Contains(t, r.awaitCheck(alloc, model.Warning).Services[0].Checks[0].Output, "429")
}

func TestARestartWithdrawsServicesBeforeTheShutdownDelay(t *testing.T) {
	r := startRig(t)
	task := sleeper("t")
	task.ShutdownDelay, task.Services = time.Hour, []*api.Service{{Name: "own", Provider: "nomad", AddressMode: "auto", Address: "example.com", PortLabel: "80"}}
	alloc := newAlloc(model.Service, task)
	serving(t, alloc, http.StatusOK)
	r.assign(alloc)
	own := r.awaitReport(alloc, func(got model.AllocReport) bool { return len(got.Services) == 2 }).Services
	require.Contains(t, own, model.Registration{Name: "own", Provider: "nomad", Task: "t", PortLabel: "80", Address: "example.com", Port: 80})

	go func() { _ = r.node.Restart(t.Context(), alloc.ID, "t", false) }() // which waits out the delay
	report := r.awaitEvent(alloc, 0, "Waiting for shutdown delay")
	require.Equal(t, model.AllocRunning, report.Status)
	require.Empty(t, report.Services)
}

func TestChecksDecideHealth(t *testing.T) {
	r := startRig(t)
	for _, c := range []struct {
		status          int32
		onUpdate, judge string
		port, complaint string
	}{
		{status: 200, judge: "checks"},
		{status: 500, judge: "task_states"},
		{status: 500, judge: "checks", onUpdate: "ignore"},
		{status: 429, judge: "checks", onUpdate: "ignore_warnings"},
		{status: 429, judge: "checks", complaint: `Check "alive" of service "web" `},
		{status: 500, judge: "checks", onUpdate: "ignore_warnings", complaint: `Check "alive" of service "web" `},
		{status: 200, judge: "checks", port: "htp", complaint: `Service "web" is not registered: check "alive": the group has no port "htp"`},
	} {
		alloc := deployed(0, time.Hour, sleeper("t"))
		_, service := serving(t, alloc, c.status)
		alloc.TaskGroup().Update.HealthCheck, service.Checks[0].OnUpdate, service.Checks[0].PortLabel = c.judge, c.onUpdate, c.port
		if c.complaint == "" {
			require.Equal(t, model.Healthy, r.verdict(alloc).Health, "%+v", c)
			continue
		}
		// The short deadline comes with a second deployment, so that a slow start cannot be what misses it.
		r.run(alloc, model.AllocRunning)
		revise(alloc, *service)
		alloc.Deployment = model.NewID()
		alloc.TaskGroup().Update = &model.UpdateStrategy{HealthCheck: c.judge, HealthyDeadline: 200 * time.Millisecond}
		report := r.verdict(alloc)
		require.Equal(t, model.Unhealthy, report.Health, "%+v", c)
		require.Contains(t, lastEvent(t, report.Tasks[0], "Alloc Unhealthy").Message, c.complaint)
	}
}

func TestMinHealthyTimeCountsFromWhenTheChecksPass(t *testing.T) {
	r := startRig(t)
	alloc := deployed(200*time.Millisecond, time.Hour, sleeper("t"))
	site, _ := serving(t, alloc, http.StatusServiceUnavailable)
	r.assign(alloc)
	require.Equal(t, model.HealthUnset, r.awaitCheck(alloc, model.Critical).Health)
	site.status.Store(http.StatusOK)
	report := r.verdict(alloc)
	require.Equal(t, model.Healthy, report.Health)
	require.GreaterOrEqual(t, model.Now(), report.Services[0].Checks[0].Time.Add(200*time.Millisecond))
}

func TestCheckRestartUsesUpTheRestartPolicy(t *testing.T) {
	r := startRig(t)
	task := sleeper("t")
	task.RestartPolicy.Attempts = 1
	alloc := newAlloc(model.Service, task)
	site, service := serving(t, alloc, http.StatusInternalServerError)
	service.Checks[0].CheckRestart = &api.CheckRestart{Limit: 2, Grace: new(50 * time.Millisecond)}
	state := r.run(alloc, model.AllocFailed).Tasks[0]
	require.EqualValues(t, 1, state.Restarts)
	signalled := lastEvent(t, state, "Restart Signaled")
	require.Equal(t, `healthcheck: check "alive" unhealthy`, signalled.Message)
	require.GreaterOrEqual(t, signalled.Time, state.StartedAt.Add(70*time.Millisecond))
	require.Positive(t, site.probes.Load())
}

func TestAScriptRunsBesideItsTask(t *testing.T) {
	r := startRig(t)
	task := sleeper("t")
	task.Env = map[string]string{"MOOD": "so-so"}
	alloc := newAlloc(model.Service, task)
	_, service := serving(t, alloc, http.StatusOK)
	service.TaskName = "t"
	service.Checks[0].Type, service.Checks[0].Command, service.Checks[0].Args = "script", "sh", []string{"-c", "echo $MOOD in ${NOMAD_GROUP_NAME}; exit 1"}
	r.assign(alloc)
	require.Equal(t, "so-so in g\n", r.awaitCheck(alloc, model.Warning).Services[0].Checks[0].Output)
}

func TestACheckShowsNothingThatItsTaskRedirectsItTo(t *testing.T) {
	private := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("hush")) }))
	t.Cleanup(private.Close)
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(private.URL, http.StatusFound))
	mux.Handle("/near", http.RedirectHandler("/own", http.StatusFound))
	mux.HandleFunc("/own", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("well")) })
	own := httptest.NewServer(mux)
	t.Cleanup(own.Close)

	for path, want := range map[string]string{"/near": "Output: well", "/away": "Output: (not shown, since it is from " + private.Listener.Addr().String()} {
		t.Run(path[1:], func(t *testing.T) {
			r, alloc := startRig(t), newAlloc(model.Service, sleeper("t"))
			_, service := serving(t, alloc, http.StatusOK)
			alloc.Ports[0].Port, service.Checks[0].Path = uint16(own.Listener.Addr().(*net.TCPAddr).Port), path
			r.assign(alloc)
			output := r.awaitCheck(alloc, model.Passing).Services[0].Checks[0].Output
			require.Contains(t, output, want)
			require.NotContains(t, output, "hush")
		})
	}
}
