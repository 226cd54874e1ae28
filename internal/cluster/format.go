package cluster

import (
	"context"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// requireFormat raises the cluster to a format level, or names a server that could not follow. Raising
// it only when a write needs it leaves the way back to an older release open for as long as possible.
func (c *Cluster) requireFormat(ctx context.Context, level int) error {
	if level == 1 || level <= store.Cluster.Get(c.Store.Snapshot()).FormatLevel {
		return nil
	}
	c.admitting.Lock()
	defer c.admitting.Unlock()
	members := c.membersByID()
	for _, server := range c.servers() {
		switch member, known := members[server.ID]; {
		case !known:
			return model.Conflictf("this needs format level %d, and nothing is known of the server at %s: start or remove it", level, server.Address)
		case member.Format < level:
			return model.Conflictf("this needs format level %d, and server %s (muster %s) reads up to %d: upgrade or remove it",
				level, member.Name, member.Version, member.Format)
		}
	}
	_, err := c.Write(ctx, &store.RaiseFormat{Level: level})
	return err
}
