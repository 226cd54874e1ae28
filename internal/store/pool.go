package store

import (
	"cmp"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
)

//go:generate go tool msgp -io=false -tests=false

// Pools holds the node pools by name.
var Pools = define("pools", func(p *model.NodePool) string { return p.Name }, strings.Compare)

var _ = command[*PutPool]("pool.put", Operator)

// PutPool creates or replaces a node pool.
type PutPool struct{ Pool model.NodePool }

func (c *PutPool) apply(tx *Tx) error {
	if err := c.Pool.Validate(); err != nil {
		return err
	}
	putPool(tx, c.Pool)
	return nil
}

func putPool(tx *Tx, pool model.NodePool) {
	pool.NodeIdentityTTL = cmp.Or(pool.NodeIdentityTTL, 24*time.Hour)
	Pools.Put(tx, &pool)
}
