package nomadapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var maintenanceRoutes = []route.Route{
	{Put: "/v1/node/{node}/drain", Allow: scope(acl.NodeScope, acl.Write), Do: route.With(drainNode)},
	{Put: "/v1/internal/node/drain", Allow: anyNode, Do: route.With(drainCaller)},
	{Put: "/v1/node/{node}/eligibility", Allow: scope(acl.NodeScope, acl.Write), Do: route.With(setEligibility)},
	{Put: "/v1/node/{node}/purge", Allow: scope(acl.NodeScope, acl.Write), Do: route.Do(purgeNode)},
	{Put: "/v1/node/{node}/evaluate", Allow: scope(acl.NodeScope, acl.Write), Do: route.Do(evaluateNode)},
	{Put: "/v1/allocation/{alloc}/stop", Allow: onRow(allocNamespace, acl.AllocLifecycle), Do: route.Do(stopAlloc)},
}

type nodeReply struct {
	EvalIDs                                 []model.ID
	EvalCreateIndex, NodeModifyIndex, Index uint64
	queryMeta
}

// writeNode commits a command, whose node and evaluations these point at.
func writeNode(r *route.Request, command store.Command, id *model.ID, evals *[]model.ID) (reply nodeReply, err error) {
	if *id, err = r.ID("node"); err != nil {
		return reply, err
	}
	reply.Index, err = r.Write(command)
	if reply.NodeModifyIndex = reply.Index; evals != nil && len(*evals) > 0 {
		reply.EvalIDs, reply.EvalCreateIndex = *evals, reply.Index
	}
	return reply, err
}

func drainNode(r *route.Request, body *api.NodeUpdateDrainRequest) (nodeReply, error) {
	if body.DrainSpec == nil {
		c := store.CancelDrain{MarkEligible: body.MarkEligible, Meta: body.Meta, By: grant(r).Accessor}
		return writeNode(r, &c, &c.ID, nil)
	}
	c := store.DrainNode{Deadline: body.DrainSpec.Deadline, IgnoreSystemJobs: body.DrainSpec.IgnoreSystemJobs, Meta: body.Meta, By: grant(r).Accessor}
	return writeNode(r, &c, &c.ID, nil)
}

// drainCaller is for a node that is about to leave.
func drainCaller(r *route.Request, spec *api.DrainSpec) (reply nodeReply, err error) {
	reply.Index, err = r.Write(&store.DrainNode{
		ID: grant(r).Node, Deadline: spec.Deadline, IgnoreSystemJobs: spec.IgnoreSystemJobs, Meta: map[string]string{"message": "shutting down"},
	})
	return reply, err
}

func setEligibility(r *route.Request, body *api.NodeUpdateEligibilityRequest) (nodeReply, error) {
	c := store.SetEligibility{Eligibility: model.Eligibility(body.Eligibility)}
	return writeNode(r, &c, &c.ID, nil)
}

func purgeNode(r *route.Request) (nodeReply, error) {
	var c store.PurgeNode
	return writeNode(r, &c, &c.ID, &c.EvalIDs)
}

func evaluateNode(r *route.Request) (nodeReply, error) {
	var c store.EvaluateNode
	return writeNode(r, &c, &c.ID, &c.EvalIDs)
}

type stopAllocReply struct {
	EvalID model.ID
	Index  uint64
}

func stopAlloc(r *route.Request) (reply stopAllocReply, err error) {
	var c store.StopAlloc
	if c.ID, err = r.ID("alloc"); err != nil {
		return reply, err
	}
	if c.NoShutdownDelay, err = r.Bool("no_shutdown_delay", false); err != nil {
		return reply, err
	}
	reply.Index, err = r.Write(&c)
	reply.EvalID = c.EvalID
	return reply, err
}
