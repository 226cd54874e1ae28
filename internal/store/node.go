package store

import (
	"crypto/subtle"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// Nodes holds the nodes by ID.
var Nodes = define("nodes", func(n *model.Node) model.ID { return n.ID }, model.ID.Compare)

var _ = []*kind{
	command[*RegisterNode]("node.register", NodeState),
	command[*MarkNodesDown]("node.down", NodeState),
	command[*PurgeNode]("node.purge", Operator),
	command[*EvaluateNode]("node.evaluate", Operator),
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

// MarkNodesDown records that nodes, or clients, have missed their heartbeats, and has their work replaced.
type MarkNodesDown struct{ IDs []model.ID }

func (c *MarkNodesDown) apply(tx *Tx) error {
	evaluated := jobSet{}
	for _, id := range c.IDs {
		if node := Nodes.Get(tx, id); node == nil || node.Status != model.NodeReady {
			failClient(tx, id)
			continue
		}
		editNode(tx, id, func(node *model.Node) {
			if slices.ContainsFunc(AllocsByNode.List(tx, id), (*model.Alloc).Outlasts) {
				setNodeStatus(tx, node, model.NodeDisconnected, "Node heartbeat missed")
			} else {
				setNodeStatus(tx, node, model.NodeDown, "Node heartbeat missed")
			}
		})
		evaluateTenants(tx, id, evaluated)
	}
	return nil
}

// evaluateTenants has the jobs evaluated that have allocations on a node which have not ended.
func evaluateTenants(tx *Tx, node model.ID, evaluated jobSet) {
	for alloc := range AllocsByNode.Of(tx, node) {
		if !alloc.Status.Terminal() {
			evaluated.evaluate(tx, alloc, model.NodeUpdated)
		}
	}
}

// PurgeNode forgets a node, and has its work replaced. One that is still running registers again.
type PurgeNode struct {
	ID model.ID

	EvalIDs []model.ID `msg:"-"`
}

func (c *PurgeNode) apply(tx *Tx) error {
	if !Nodes.Delete(tx, c.ID) {
		return errNoNode
	}
	evaluateTenants(tx, c.ID, jobSet{})
	c.EvalIDs = writtenEvals(tx)
	return nil
}

// EvaluateNode has every job evaluated that runs on a node or should.
type EvaluateNode struct {
	ID model.ID

	EvalIDs []model.ID `msg:"-"`
}

func (c *EvaluateNode) apply(tx *Tx) error {
	node := Nodes.Get(tx, c.ID)
	if node == nil {
		return errNoNode
	}
	evaluated := jobSet{}
	evaluateTenants(tx, c.ID, evaluated)
	evaluatePerNodeJobs(tx, node, evaluated)
	c.EvalIDs = writtenEvals(tx)
	return nil
}

func writtenEvals(tx *Tx) (ids []model.ID) {
	for _, change := range Evals.Written(tx) {
		ids = append(ids, change.Row().ID)
	}
	return ids
}

// perNodeJobs holds the jobs that a new node may have to run. A child that has run is over for good.
var perNodeJobs = table.Where(Jobs, func(j *model.Job) (model.JobKey, bool) {
	return j.Key(), j.Type.PerNode() && !j.Stop && !j.IsParent() && (j.ParentID == "" || j.Status != model.JobDead)
}, model.JobKey.Compare)

func evaluatePerNodeJobs(tx *Tx, node *model.Node, evaluated jobSet) {
	for job := range perNodeJobs.All(tx) {
		if job.NodePool == node.NodePool || job.NodePool == model.AllPool {
			evaluated.evaluate(tx, &model.Alloc{Job: job.JobVersion, NodeID: node.ID}, model.NodeUpdated)
		}
	}
}

// followNodes has system jobs follow the nodes that come or change, and gives up a
// disconnected node along with the last allocation that was waiting for it.
func followNodes(tx *Tx) {
	for _, change := range Nodes.Written(tx) {
		if old, node := change.Old, change.New; node != nil && node.Schedulable() && perNodeJobs.Len(tx) > 0 &&
			(old == nil || !old.Schedulable() || !old.Equal(&node.Fingerprint)) {
			evaluatePerNodeJobs(tx, node, jobSet{})
		}
	}
	for _, change := range Allocs.Written(tx) {
		if change.New == nil || change.New.Status != model.AllocLost {
			continue
		}
		id := change.New.NodeID
		if node := Nodes.Get(tx, id); node != nil && node.Status == model.NodeDisconnected && !slices.ContainsFunc(AllocsByNode.List(tx, id), (*model.Alloc).Outlasts) {
			editNode(tx, id, func(node *model.Node) { setNodeStatus(tx, node, model.NodeDown, "Node did not reconnect in time") })
		}
	}
}

var errNoNode = model.NotFoundf("node not found")

// editNode stores a changed copy of a node that exists.
func editNode(tx *Tx, id model.ID, edit func(*model.Node)) {
	node := new(*Nodes.Get(tx, id))
	edit(node)
	Nodes.Put(tx, node)
}

func setNodeStatus(tx *Tx, node *model.Node, status model.NodeStatus, message string) {
	node.Status, node.StatusUpdatedAt = status, tx.Now.SecondsUp()
	addNodeEvent(tx, node, "Cluster", message)
}

func addNodeEvent(tx *Tx, node *model.Node, subsystem, message string) {
	kept := node.Events[max(0, len(node.Events)+1-maxNodeEvents):]
	node.Events = append(slices.Clip(kept), model.NodeEvent{Message: message, Subsystem: subsystem, Timestamp: tx.Now, CreateIndex: tx.Index})
}
