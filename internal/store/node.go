package store

import (
	"crypto/subtle"
	"slices"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

// Nodes holds the nodes by ID.
var Nodes = define("nodes", func(n *model.Node) model.ID { return n.ID }, model.ID.Compare)

var _ = []*kind{
	command[*RegisterNode]("node.register", NodeState),
	command[*MarkNodesDown]("node.down", NodeState),
}

const maxNodeEvents = 10

// RegisterNode records what a node says of itself, and that it is ready.
type RegisterNode struct {
	Fingerprint model.Fingerprint
	SecretHash  [32]byte
}

// Check returns the refusal that the command would meet, given the node's present row.
func (c *RegisterNode) Check(old *model.Node) error {
	if old != nil && subtle.ConstantTimeCompare(old.SecretHash[:], c.SecretHash[:]) != 1 {
		return model.Forbiddenf("node secret ID does not match: the ID %s belongs to node %q", old.ID, old.Name)
	}
	return c.Fingerprint.Validate()
}

func (c *RegisterNode) apply(tx *Tx) error {
	old := Nodes.Get(tx, c.Fingerprint.ID)
	if err := c.Check(old); err != nil {
		return err
	}
	node := &model.Node{SecretHash: c.SecretHash, SchedulingEligibility: model.Eligible}
	if old == nil {
		setNodeStatus(tx, node, model.NodeReady, "Node registered")
	} else if *node = *old; old.Status != model.NodeReady {
		setNodeStatus(tx, node, model.NodeReady, "Node reregistered by heartbeat")
	}
	node.Fingerprint = c.Fingerprint
	if Pools.Get(tx, node.NodePool) == nil {
		putPool(tx, model.NodePool{Name: node.NodePool})
	}
	Nodes.Put(tx, node)
	return nil
}

// MarkNodesDown records that nodes have missed their heartbeats, and has their work replaced.
type MarkNodesDown struct{ IDs []model.ID }

func (c *MarkNodesDown) apply(tx *Tx) error {
	evaluated := map[model.JobKey]bool{}
	for _, id := range c.IDs {
		old := Nodes.Get(tx, id)
		if old == nil || old.Status == model.NodeDown {
			continue
		}
		node := new(*old)
		setNodeStatus(tx, node, model.NodeDown, "Node heartbeat missed")
		Nodes.Put(tx, node)
		for alloc := range AllocsByNode.Of(tx, id) {
			if key := alloc.Job.Key(); !alloc.Status.Terminal() && !evaluated[key] {
				evaluated[key] = true
				eval := newEval(tx, alloc.Job, model.NodeUpdated)
				eval.NodeID = id
				Evals.Put(tx, eval)
			}
		}
	}
	return nil
}

func setNodeStatus(tx *Tx, node *model.Node, status model.NodeStatus, message string) {
	node.Status, node.StatusUpdatedAt = status, tx.Now.Time().Unix()
	addNodeEvent(tx, node, "Cluster", message)
}

func addNodeEvent(tx *Tx, node *model.Node, subsystem, message string) {
	kept := node.Events[max(0, len(node.Events)+1-maxNodeEvents):]
	node.Events = append(slices.Clip(kept), model.NodeEvent{Message: message, Subsystem: subsystem, Timestamp: tx.Now, CreateIndex: tx.Index})
}
