package store

import (
	"cmp"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// Pools holds the node pools by name.
var Pools = define("pools", func(p *model.NodePool) string { return p.Name }, strings.Compare)

// What is in each pool.
var (
	NodesByPool = table.By(Nodes, func(n *model.Node) string { return n.NodePool }, strings.Compare)
	JobsByPool  = table.By(Jobs, func(j *model.Job) string { return j.NodePool }, strings.Compare)
)

var _ = []*kind{
	command[*PutPools]("pool.put", Operator),
	command[*DeletePools]("pool.delete", Operator),
}

// PutPools creates or replaces node pools.
type PutPools struct {
	Pools    []model.NodePool
	IfAbsent bool `msg:",omitempty"` // leave alone those that exist
}

func (c *PutPools) apply(tx *Tx) error {
	for _, pool := range c.Pools {
		if err := pool.Validate(); err != nil {
			return err
		}
		if !c.IfAbsent || Pools.Get(tx, pool.Name) == nil {
			putPool(tx, pool)
		}
	}
	return nil
}

func putPool(tx *Tx, pool model.NodePool) {
	pool.NodeIdentityTTL = cmp.Or(pool.NodeIdentityTTL, model.DefaultNodeIdentityTTL)
	Pools.Put(tx, &pool)
}

// DeletePools removes node pools that nothing in this region uses.
type DeletePools struct{ Names []string }

// Check returns the refusal that does not depend on what uses them.
func (c *DeletePools) Check(r table.Reader) error {
	for _, name := range c.Names {
		switch {
		case model.IsBuiltinPool(name):
			return model.Invalidf("deleting node pool %q is not allowed", name)
		case Pools.Get(r, name) == nil:
			return model.NotFoundf("node pool %q not found", name)
		}
	}
	return nil
}

func (c *DeletePools) apply(tx *Tx) error {
	if err := c.Check(tx); err != nil {
		return err
	}
	for _, name := range c.Names {
		if uses := PoolUses(tx, name); uses != nil {
			return model.Conflictf("node pool %q has %s", name, strings.Join(uses, " and "))
		}
		Pools.Delete(tx, name)
	}
	return nil
}

// PoolUses says what in this region keeps a pool from being deleted.
func PoolUses(r table.Reader, name string) (uses []string) {
	if NodesByPool.First(r, name) != nil {
		uses = append(uses, "nodes")
	}
	if some(JobsByPool.Of(r, name), mayRun) {
		uses = append(uses, "non-terminal jobs")
	}
	return uses
}
