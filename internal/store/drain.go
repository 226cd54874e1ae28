package store

import (
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// DrainingNodes holds the nodes that are being drained.
var DrainingNodes = table.Where(Nodes, func(n *model.Node) (model.ID, bool) { return n.ID, n.DrainStrategy != nil }, model.ID.Compare)

var _ = []*kind{
	command[*SetEligibility]("node.eligibility", Operator),
	command[*DrainNode]("node.drain", Operator),
	command[*CancelDrain]("node.drain.cancel", Operator),
	command[*AdvanceDrains]("node.drain.advance", Placement),
}

// SetEligibility says whether a node takes new allocations.
type SetEligibility struct {
	ID          model.ID
	Eligibility model.Eligibility
}

func (c *SetEligibility) apply(tx *Tx) error {
	switch node := Nodes.Get(tx, c.ID); {
	case c.Eligibility != model.Eligible && c.Eligibility != model.Ineligible:
		return model.Invalidf("invalid scheduling eligibility %q", c.Eligibility)
	case node == nil:
		return errNoNode
	case node.DrainStrategy != nil && c.Eligibility == model.Eligible:
		return model.Conflictf("can not set node's scheduling eligibility to eligible while it is draining")
	case node.SchedulingEligibility != c.Eligibility:
		editNode(tx, c.ID, func(node *model.Node) {
			node.SchedulingEligibility = c.Eligibility
			addNodeEvent(tx, node, "Cluster", "Node marked as "+string(c.Eligibility)+" for scheduling")
		})
	}
	return nil
}

// DrainNode begins to drain a node, or changes the terms of its drain.
type DrainNode struct {
	ID               model.ID
	Deadline         time.Duration
	IgnoreSystemJobs bool
	Meta             map[string]string
	By               model.ID `msg:",omitzero"` // the token's accessor
}

func (c *DrainNode) apply(tx *Tx) error {
	if Nodes.Get(tx, c.ID) == nil {
		return errNoNode
	}
	editNode(tx, c.ID, func(node *model.Node) {
		drain := &model.Drain{Deadline: c.Deadline, IgnoreSystemJobs: c.IgnoreSystemJobs, StartedAt: tx.Now}
		if c.Deadline != 0 {
			drain.ForceDeadline = tx.Now.Add(min(max(c.Deadline, 0), 100*365*24*time.Hour))
		}
		message := "Node drain strategy updated"
		if node.DrainStrategy == nil {
			message, node.LastDrain = "Node drain strategy set", &model.DrainRecord{StartedAt: tx.Now}
		} else {
			drain.StartedAt = node.DrainStrategy.StartedAt
		}
		node.SchedulingEligibility = model.Ineligible
		setDrain(tx, node, drain, model.DrainRunning, c.Meta, message)
		node.LastDrain.AccessorID = c.By.String()
	})
	return nil
}

func setDrain(tx *Tx, node *model.Node, drain *model.Drain, status string, meta map[string]string, message string) {
	node.DrainStrategy, node.LastDrain = drain, new(*node.LastDrain)
	if node.LastDrain.Status, node.LastDrain.UpdatedAt = status, tx.Now; len(meta) > 0 {
		node.LastDrain.Meta = meta
	}
	addNodeEvent(tx, node, "Drain", message)
}

// CancelDrain ends a node's drain, if it has one. What has moved stays moved, and what waits for its replacement stays.
type CancelDrain struct {
	ID           model.ID
	MarkEligible bool
	Meta         map[string]string
	By           model.ID `msg:",omitzero"`
}

func (c *CancelDrain) apply(tx *Tx) error {
	if Nodes.Get(tx, c.ID) == nil {
		return errNoNode
	}
	evaluated := jobSet{}
	for _, alloc := range AllocsByNode.List(tx, c.ID) {
		if BegunMoves.First(tx, alloc.ID) == nil {
			callOff(tx, alloc, evaluated)
		}
	}
	editNode(tx, c.ID, func(node *model.Node) {
		if node.DrainStrategy != nil {
			setDrain(tx, node, nil, model.DrainCanceled, c.Meta, "Node drain disabled")
			node.LastDrain.AccessorID = c.By.String()
		}
		if c.MarkEligible {
			node.SchedulingEligibility = model.Eligible
		}
	})
	return nil
}

// AdvanceDrains has allocations leave their draining nodes, and ends the drains that are done.
type AdvanceDrains struct {
	SnapshotIndex uint64 // of the state that it was decided on
	Migrate       []model.ID
	HandOver      []model.ID `msg:",omitempty"`
	Complete      []model.ID
}

func (c *AdvanceDrains) apply(tx *Tx) error {
	unchanged := func(id model.ID) bool {
		node := Nodes.Get(tx, id)
		return node != nil && node.ModifyIndex <= c.SnapshotIndex
	}
	evaluated := jobSet{}
	ask := func(ids []model.ID, asked model.Transition) {
		for _, id := range ids {
			if alloc := Allocs.Get(tx, id); alloc != nil && alloc.Live() && unchanged(alloc.NodeID) {
				editAlloc(tx, id, func(alloc *model.Alloc) { alloc.Transition |= asked })
				evaluated.evaluate(tx, alloc, model.NodeDraining)
			}
		}
	}
	ask(c.Migrate, model.Migrate)
	ask(c.HandOver, model.HandOver)
	for _, id := range c.Complete {
		if unchanged(id) {
			editNode(tx, id, func(node *model.Node) { setDrain(tx, node, nil, model.DrainComplete, nil, "Node drain complete") })
		}
	}
	return nil
}
