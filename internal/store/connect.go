package store

import "github.com/muster/muster/internal/model"

//go:generate go tool msgp -io=false -tests=false

// ConnectCA has a row once the service mesh has an authority.
var ConnectCA = defineSingle[model.ConnectCA]("consul-connect-ca")

var _ = secretRows(ConnectCA.Table)

var _ = command[*SetConnectCA]("connect-ca.set", Operator)

// SetConnectCA replaces the authority that it was made from, whose ModifyIndex it carries, or 0 for none.
type SetConnectCA struct {
	CA model.ConnectCA

	Updated bool `msg:"-"`
}

func (c *SetConnectCA) apply(tx *Tx) error {
	old := ConnectCA.Get(tx)
	if c.Updated = old == nil && c.CA.ModifyIndex == 0 || old != nil && old.ModifyIndex == c.CA.ModifyIndex; c.Updated {
		ConnectCA.Put(tx, new(c.CA))
	}
	return nil
}
