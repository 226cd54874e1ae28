package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/store"
)

func jobForms() []form {
	return []form{{"scale", scaleGroup}, {"dispatch", dispatchJob}, {"restart-job", restartJob}}
}

// mayRegister adds to the route's gate what its handler asks once it has read the job.
func (v *visit) mayRegister(namespace string) bool {
	return v.Grant.In(namespace, acl.RegisterJob) && v.May(nomad("PUT /v1/jobs"))
}

func (v *visit) offerJobActions(j jobState) {
	key := j.Key()
	switch {
	case j.Stop:
		if ran := v.earlier(j.Job, func(*model.Job) bool { return true }); ran != nil {
			start := revertTo(j.Job, ran) // which also brings back the scaling policies that the stop turned off
			start.Label, start.Icon, start.Primary, start.Done = "Start", "play", true, "Started "+j.ID
			start.Confirm = fmt.Sprintf("This runs %s again, as it was at version %d.", j.ID, ran.Version)
			v.offer(start)
		}
	case j.IsParameterized():
		v.offer(button{Label: "Dispatch", Icon: "play", Primary: true, Dialog: "dispatch", Call: onJob("PUT", key, "/dispatch")})
	case j.IsParent():
		v.offer(button{Label: "Launch now", Icon: "play", Primary: true, Call: onJob("PUT", key, "/periodic/force"), Done: "Launched"})
	}
	if j.ParentID == "" && v.mayRegister(key.Namespace) {
		v.offer(button{Label: "Edit", Icon: "pencil", Link: jobURL(key) + "/edit", Call: nomad("PUT /v1/jobs")})
	}
	if !j.Stop && j.Counts.Running > 0 && v.Grant.In(key.Namespace, acl.AllocLifecycle) {
		v.offer(button{Label: "Restart", Icon: "rotate-cw", Dialog: "restart", Call: onJob("GET", key, "/allocations")})
	}
	if !j.Stop && j.Counts.Running > 0 && j.Type == model.Service && j.Deployment == nil && store.CheckNoMoves(v.State, key) == nil {
		v.offer(button{Label: "Rebalance", Icon: "arrow-right-left", Dialog: "rebalance", Call: onJob("PUT", key, "/rebalance")})
	}
	switch {
	case !j.Stop && j.Status != model.JobDead:
		v.offer(button{
			Label: "Stop", Icon: "square", Danger: true, Call: onJob("DELETE", key, ""), Done: "Stopped " + j.ID,
			Confirm: fmt.Sprintf("This stops %s and all its allocations. It can be started again.", j.ID),
		})
	case v.Grant.In(key.Namespace, acl.PurgeJob):
		v.offer(button{
			Label: "Purge", Icon: "trash", Danger: true, Call: onJob("DELETE", key, "?purge=true"), Done: "Purged " + j.ID, Then: "/ui/jobs",
			Confirm: fmt.Sprintf("This removes %s and all its versions for good.", j.ID),
		})
	}
}

func (s *submission) jobKey() model.JobKey {
	return model.JobKey{Namespace: s.Get("namespace"), JobID: s.Get("job")}
}

func scaleGroup(s *submission) (outcome, error) {
	n, err := s.whole("count")
	if err == nil {
		err = s.Ask(onJob("PUT", s.jobKey(), "/scale"),
			api.ScalingRequest{Count: new(int64(n)), Target: map[string]string{"Group": s.Get("group")}, Message: "scaled in the web UI"}, nil)
	}
	return outcome{Toast: fmt.Sprintf("Scaled %s to %d", s.Get("group"), n)}, err
}

func dispatchJob(s *submission) (outcome, error) {
	key := s.jobKey()
	request := api.JobDispatchRequest{Payload: []byte(s.Get("payload")), Meta: map[string]string{}}
	for field := range s.Values {
		if name, ok := strings.CutPrefix(field, "meta."); ok && s.Get(field) != "" {
			request.Meta[name] = s.Get(field)
		}
	}
	var reply api.JobDispatchResponse
	err := s.Ask(onJob("PUT", key, "/dispatch"), request, &reply)
	key.JobID = reply.DispatchedJobID
	return outcome{Toast: "Dispatched", Go: jobURL(key)}, err
}

// restartJob takes one allocation at a time, and ends at the first that fails or when the browser leaves.
func restartJob(s *submission) (outcome, error) {
	pause, err := s.whole("pause")
	if err != nil {
		return outcome{}, err
	}
	var allocs []api.AllocationListStub
	if err := s.Ask(onJob("GET", s.jobKey(), "/allocations"), nil, &allocs); err != nil {
		return outcome{}, err
	}
	done, ctx := 0, s.admitted.Context()
	for _, a := range allocs {
		if a.ClientStatus != api.AllocClientStatusRunning || a.DesiredStatus != api.AllocDesiredStatusRun {
			continue
		}
		if done > 0 && !retry.Sleep(ctx, time.Duration(min(pause, 3600))*time.Second) {
			return outcome{}, fmt.Errorf("ended after %s: %w", count(done, "allocation"), ctx.Err())
		}
		if err := s.Ask(nomad("PUT /v1/client/allocation/%s/restart", a.ID), nil, nil); err != nil {
			return outcome{}, fmt.Errorf("ended after %s, at %s: %w", count(done, "allocation"), a.Name, err)
		}
		done++
	}
	return outcome{Toast: "Restarted " + count(done, "allocation")}, nil
}
