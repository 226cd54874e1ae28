package nomadapi

import (
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) childRoutes() []route.Route {
	return []route.Route{
		{Put: "/v1/job/{job}/dispatch", Allow: whileOpen(inNamespace(acl.DispatchJob)), Do: route.With(a.dispatchJob)},
		{Put: "/v1/job/{job}/dispatch/payload", Allow: whileOpen(inNamespace(acl.DispatchJob)), Do: route.Do(a.dispatchPayload)},
		{Put: "/v1/job/{job}/periodic/force", Allow: inNamespace(acl.DispatchJob, acl.ForcePeriodicJob), Do: route.Do(forcePeriodic)},
	}
}

// The limits, in bytes, on what a dispatch adds to its child's ID and keeps to know it again.
const maxIDPrefix, maxIdempotencyToken = 256, 1024

// maxPendingChildren keeps dispatches that come faster than the work is done from filling the servers' memory.
const maxPendingChildren = 250_000

type dispatchReply struct {
	DispatchedJobID string
	JobCreateIndex  uint64
	jobReply
}

func (a *API) dispatchJob(r *route.Request, body *api.JobDispatchRequest) (reply dispatchReply, err error) {
	key, err := jobNamed(r, body.JobID)
	dispatch := store.DispatchJob{
		Job: key, Payload: body.Payload, Meta: body.Meta, Token: r.Query.Get("idempotency_token"),
		IDPrefix: body.IdPrefixTemplate, Priority: body.Priority,
	}
	switch {
	case err != nil:
		return reply, err
	case len(dispatch.Payload) > model.MaxPayload:
		return reply, model.Invalidf("Payload exceeds maximum size; %d > %d", len(dispatch.Payload), model.MaxPayload)
	case dispatch.Priority < 0 || dispatch.Priority > a.Config.Server.JobMaxPriority:
		return reply, model.Invalidf("dispatch job priority must be between [1, %d]", a.Config.Server.JobMaxPriority)
	case len(dispatch.IDPrefix) > maxIDPrefix || strings.ContainsAny(dispatch.IDPrefix, " \x00"):
		return reply, model.Invalidf("IdPrefixTemplate must be at most %d bytes, with no space or null character", maxIDPrefix)
	case len(dispatch.Token) > maxIdempotencyToken:
		return reply, model.Invalidf("idempotency_token is longer than the limit of %d bytes", maxIdempotencyToken)
	}
	if summary := store.Summaries.Get(r.State(), key); summary != nil && summary.Children.Pending >= maxPendingChildren {
		return reply, overload.Shed("dispatches", fmt.Sprintf("%d children of this job have yet to start", maxPendingChildren))
	}
	index, err := r.Write(&dispatch)
	if err != nil {
		return reply, err
	}
	return dispatchReply{dispatch.Child.ID, dispatch.Child.CreateIndex, newJobReply(dispatch.Outcome, index)}, nil
}

// dispatchPayload takes the whole body as the payload, for senders of webhooks.
func (a *API) dispatchPayload(r *route.Request) (dispatchReply, error) {
	payload, err := r.Bytes()
	if err != nil {
		return dispatchReply{}, err
	}
	return a.dispatchJob(r, &api.JobDispatchRequest{Payload: payload})
}

func forcePeriodic(r *route.Request) (jobReply, error) {
	force := store.ForcePeriodic{Job: jobKey(r)}
	index, err := r.Write(&force)
	return newJobReply(force.Outcome, index), err
}
