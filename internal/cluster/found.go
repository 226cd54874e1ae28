package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/gossip"
)

// found starts a log once bootstrap_expect servers have met, unless one arrives from an existing cluster.
func (c *Cluster) found() {
	for c.raft.LastIndex() == 0 {
		changed := c.Gossip.Changed()
		if err := c.tryFounding(); err != nil {
			c.complaints.log(c.config.Logger.Info, "waiting to form a cluster", "reason", err)
		}
		select {
		case <-changed:
		case <-time.After(200 * time.Millisecond):
		case <-c.alive.Done():
			return
		}
	}
}

// founders lists the servers that are waiting for each other, by ID.
func (c *Cluster) founders() (founders []raft.Server, err error) {
	expect := c.config.Gossip.Self.Expect
	for _, member := range c.members() {
		switch {
		case !member.Alive() || member.Expect == 0 || member.NonVoter:
		case member.Expect != expect:
			return nil, fmt.Errorf("bootstrap_expect is %d here and %d on %s", expect, member.Expect, member.Name)
		default:
			founders = append(founders, asServer(member))
		}
	}
	if len(founders) < expect {
		return nil, fmt.Errorf("%d of the %d servers of bootstrap_expect have met", len(founders), expect)
	}
	slices.SortFunc(founders, func(a, b raft.Server) int { return cmp.Compare(a.ID, b.ID) })
	return founders, nil
}

// tryFounding leaves it to the first of the founders, and that goes ahead only if all the others would
// have it so. More servers than expected may be starting, and no two of them must start a log each.
func (c *Cluster) tryFounding() error {
	founders, err := c.founders()
	if err != nil || founders[0].ID != c.disk.serverID {
		return err
	}
	c.founding.Store(true)
	defer c.founding.Store(false)
	for _, member := range c.members() {
		if !member.Alive() || member.ID == c.ID() {
			continue
		}
		switch s, err := c.ask(c.alive, asServer(member), ""); {
		case err != nil:
			return fmt.Errorf("%s does not answer: %w", member.Name, err)
		case !s.Blank:
			return fmt.Errorf("%s is in a cluster already, whose leader will add this server", member.Name)
		case slices.Contains(founders, asServer(member)) && !slices.Equal(s.Founders, founders):
			return fmt.Errorf("%s has not met the same servers yet", member.Name)
		}
	}
	if len(c.askAll(c.alive, founders, c.lineage())) < len(founders) {
		return errors.New("a server has stopped answering")
	}
	if err := c.await(c.raft.BootstrapCluster(raft.Configuration{Servers: founders})); err != nil {
		return err
	}
	c.config.Logger.Info("formed a cluster", "servers", len(founders))
	c.checkTimeout()
	return nil
}

// members lists the servers of this region that gossip knows of.
func (c *Cluster) members() []gossip.Member { return c.Gossip.InRegion(c.config.Gossip.Self.Region) }

func asServer(member gossip.Member) raft.Server {
	return raft.Server{ID: raft.ServerID(member.ID), Address: raft.ServerAddress(member.RPC)}
}
