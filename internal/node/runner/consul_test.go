package runner

import (
	"errors"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/consullink"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/services"
	"github.com/muster/muster/internal/node/state"
)

func TestOnlyAProbeOfConsulsCountsTowardsARestart(t *testing.T) {
	group := &model.TaskGroup{Name: "g", Tasks: []*model.Task{{Name: "t"}}}
	definition := api.ServiceCheck{Type: "tcp", Interval: time.Second, CheckRestart: &api.CheckRestart{Limit: 3, Grace: new(time.Second)}}
	s := situation{specs: group.Tasks, Record: state.Record{
		Alloc: &model.Alloc{Group: "g", Desired: model.DesiredRun, Job: &model.JobVersion{JobSpec: model.JobSpec{TaskGroups: []*model.TaskGroup{group}}}},
		Tasks: []state.Task{{State: model.TaskState{Name: "t", State: model.TaskRunning, StartedAt: 1}}},
		Services: []state.Service{{
			Registration: model.Registration{Name: "web", External: true},
			Checks:       []state.Check{{Began: 1, Definition: state.Definition{ServiceCheck: definition}}},
		}},
	}}
	id := services.Offer(&s.Record).Services[0].Checks[0].CheckID
	critical := func(output string) consullink.News {
		return consullink.News{Checks: map[string]*consul.AgentCheck{id: {Status: consul.HealthCritical, Output: output}}}
	}
	for _, step := range []struct {
		what             string
		news             consullink.News
		restarts, judged bool
	}{
		{"it has yet to probe", critical(""), false, true},
		{"its probe fails", critical("refused"), true, true},
		{"it is down", consullink.News{Outage: errors.New("no answer")}, false, false},
		{"it has restarted", critical(""), false, true},
		{"its probe fails again", critical("refused"), true, true},
	} {
		s.hear(&s.Record, step.news)
		require.Equal(t, step.restarts, s.nextCheckRestart() != 0, step.what)
		require.Equal(t, step.judged, !s.awaitsConsul(), step.what)
	}
}
