package trust

import (
	"time"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// TendCA is the step by which the primary datacenter makes its CA, renews the root and forgets old ones.
func (k *Keeper) TendCA(s *store.Snapshot, now model.Instant) (store.Command, model.Instant) {
	var due *model.ConnectCA
	var next time.Time
	var err error
	if ca := store.ConnectCA.Get(s); ca != nil && len(ca.Roots) > 0 {
		due, next, err = connect.Upkeep(ca, now.Time())
	} else if due, err = connect.Configure(nil, k.ca, now.Time()); err == nil && ca != nil {
		due.Stamp = ca.Stamp // a restored snapshot can hold anything
	}
	switch {
	case err != nil:
		k.logger.Error("cannot set up the Connect CA", "error", err)
		return nil, now.Add(time.Minute)
	case due == nil:
		return nil, model.At(next)
	}
	return &store.SetConnectCA{CA: *due}, 0
}
