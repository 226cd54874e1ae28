package test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func gaugeOf(a *agent, name string) (float32, error) {
	summary, _, err := a.API.Operator().MetricsSummary(nil)
	if err != nil {
		return 0, err
	}
	for _, gauge := range summary.Gauges {
		if gauge.Name == name {
			return gauge.Value, nil
		}
	}
	return 0, fmt.Errorf("there is no gauge %s", name)
}

func TestSchedulerSettingsOutlastLeader(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady, "", "", "")
	first := r.leader()
	through := r.others(first)[0]
	set := func(flag string) {
		through.await("Scheduler configuration updated!\n", "operator", "scheduler", "set-config", flag)
	}
	set("-pause-eval-broker")
	registered, _, err := through.API.Jobs().Register(sleeper("waiting"), nil)
	must(t, err)
	set("-reject-job-registration")

	const status = "{{.Status}}"
	stillInForce := func(servers ...*member) {
		eventually(t, func() error {
			ready, err := gaugeOf(r.leader(servers...).agent, "nomad.nomad.broker.total_ready")
			if err == nil && ready != 1 {
				t.Fatalf("%v evaluations wait, want 1", ready)
			}
			return err
		})
		_, _, err := through.API.Jobs().Register(sleeper("refused"), nil)
		refusedWith(t, err, "disabled by the scheduler configuration")
		through.await("pending\n", "eval", "status", "-t", status, registered.EvalID)
	}
	stillInForce(r.servers...)
	first.Kill()
	stillInForce(r.others(first)...)
	for _, m := range r.servers {
		m.Kill()
	}
	for _, m := range r.servers {
		m.Start()
	}
	stillInForce(r.servers...)

	set("-pause-eval-broker=false")
	through.await("complete\n", "eval", "status", "-t", status, registered.EvalID)
}

func TestSchedulerCanBeTurnedOffOnOneServer(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	all, err := a.API.Agent().GetSchedulerWorkerConfig(nil)
	must(t, err)
	_, err = a.API.Agent().SetSchedulerWorkerConfig(api.SchedulerWorkerPoolArgs{NumSchedulers: 1, EnabledSchedulers: []string{"_core"}}, nil)
	refusedWith(t, err, `cannot leave out "service"`)
	_, err = a.API.Agent().SetSchedulerWorkerConfig(api.SchedulerWorkerPoolArgs{EnabledSchedulers: all.EnabledSchedulers}, nil)
	must(t, err)

	// Anything that the scheduler did for the first job would be in the log before the second.
	for _, name := range []string{"first", "second"} {
		_, _, err = a.API.Jobs().Register(sleeper(name), nil)
		must(t, err)
	}
	if ready, err := gaugeOf(a, "nomad.nomad.broker.total_ready"); ready != 2 {
		t.Fatalf("%v evaluations wait, want 2 (%v)", ready, err)
	}
	all.NumSchedulers = 8
	if now, err := a.API.Agent().SetSchedulerWorkerConfig(*all, nil); err != nil || now.NumSchedulers != 1 {
		t.Fatalf("got %+v and %v, want the one scheduler", now, err)
	}
	a.await("running\n", "job", "allocs", "-t", "{{range .}}{{.ClientStatus}}{{end}}", "first")
}

func TestMonitorAndProfilesReachNamedAgent(t *testing.T) {
	t.Parallel()
	r := startRegion(t, steady+"enable_debug = true", "", "")
	leader := r.leader()
	follower := r.others(leader)[0]
	node := r.addNode(leader)
	self, err := node.API.Agent().Self()
	must(t, err)

	for _, c := range []struct {
		through, target *member
		options         api.PprofOptions
	}{
		{follower, node, api.PprofOptions{NodeID: self.Stats["client"]["node_id"]}},
		{node, follower, api.PprofOptions{ServerID: follower.Name + ".global"}},
		{leader, follower, api.PprofOptions{ServerID: follower.Name}},
		{follower, leader, api.PprofOptions{ServerID: "leader"}},
		{follower, follower, api.PprofOptions{}},
	} {
		if commandLine, err := c.through.API.Agent().Lookup("cmdline", c.options, nil); c.target == node {
			refusedWith(t, err, "needs enable_debug")
		} else if !strings.Contains(string(commandLine), c.target.Dir) {
			t.Errorf("%+v reached %q (%v)", c.options, commandLine, err)
		}

		ctx, cancel := context.WithTimeout(t.Context(), patience)
		query := api.QueryOptions{Params: map[string]string{"log_level": "debug", "node_id": c.options.NodeID, "server_id": c.options.ServerID}}
		frames, failed := c.through.API.Agent().Monitor(nil, query.WithContext(ctx))
		if frames == nil {
			t.Fatal(<-failed)
		}
		_, err := c.target.API.Raw().Response("/only-here?secret=x", nil)
		refusedWith(t, err, "404")
		for seen := false; !seen; {
			frame, open := <-frames
			if !open {
				t.Fatalf("%+v: %v", c.options, <-failed)
			}
			seen = strings.Contains(string(frame.Data), "[DEBUG] http: request complete: method=GET path=/only-here duration=")
		}
		cancel()
	}
	_, err = node.API.Agent().Lookup("heap", api.PprofOptions{ServerID: "nobody"}, nil)
	refusedWith(t, err, "unknown Nomad server nobody")
}

func TestHangupReloadsLogLevel(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	logs := func(want string) {
		eventually(t, func() error {
			if _, err := a.API.Agent().Health(); err != nil || !strings.Contains(a.Log(), want) {
				return errors.Join(fmt.Errorf("the log has no %q", want), err)
			}
			return nil
		})
	}
	a.configure("3-level.hcl", `log_level = "loud"`)
	a.Signal(syscall.SIGHUP)
	if logs("[ERROR] agent: cannot reload the configuration"); strings.Contains(a.Log(), "[DEBUG]") {
		t.Error("the agent logged below its level")
	}
	a.configure("3-level.hcl", `log_level = "debug"`)
	a.Signal(syscall.SIGHUP)
	logs("[DEBUG] http: request complete")
}
