package store

import "github.com/muster/muster/internal/model"

//go:generate go tool msgp -io=false -tests=false

// Leader holds the latest announcement. Only Raft knows who leads now.
var Leader = defineSingle[model.Leader]("leader")

var _ = command[*AnnounceLeader]("leader.announce", Operator)

// AnnounceLeader records that a server has begun to lead.
type AnnounceLeader struct{ Name, ID, Address string }

func (c *AnnounceLeader) apply(tx *Tx) error {
	Leader.Put(tx, &model.Leader{Name: c.Name, ID: c.ID, Address: c.Address, Since: tx.Now})
	return nil
}
