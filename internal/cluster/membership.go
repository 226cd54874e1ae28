package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/store"
)

// followGossip keeps Raft's configuration in step with gossip. Failed servers are left to autopilot.
func (p *pilot) followGossip(ctx context.Context) {
	var before map[raft.ServerID]gossip.Member
	for {
		changed := p.Gossip.Changed()
		members := p.membersByID()
		for id, member := range members {
			var err error
			switch {
			case id == p.disk.serverID:
			case member.Left():
				err = p.dismiss(id, "it has left")
			case member.Alive():
				err = p.admit(ctx, member)
			}
			if err != nil && ctx.Err() == nil {
				p.complaints.log(p.config.Logger.Error, "cannot add or remove "+member.Name, "error", err)
			}
		}
		for id, member := range before {
			if _, known := members[id]; !known && p.spares(id) && p.dismiss(id, "gossip has forgotten it") != nil {
				members[id] = member // for the next round
			}
		}
		before = members
		select {
		case <-changed:
		case <-time.After(pilotInterval):
		case <-ctx.Done():
			return
		}
	}
}

// admit adds a server without a vote, or corrects its address. Any other ID at that address is removed.
func (p *pilot) admit(ctx context.Context, member gossip.Member) error {
	server := asServer(member)
	holder, taken := p.find(func(s raft.Server) bool { return s.Address == server.Address })
	if taken && (holder.ID == server.ID || holder.ID == p.disk.serverID) {
		return nil
	}
	p.admitting.Lock()
	defer p.admitting.Unlock()
	if level := store.Cluster.Get(p.Store.Snapshot()).FormatLevel; member.Format < level {
		return fmt.Errorf("the cluster is at format level %d and that server reads up to %d: upgrade it", level, member.Format)
	}
	if _, err := p.ask(ctx, server, p.lineage()); err != nil {
		return err
	}
	if taken {
		if err := p.dismiss(holder.ID, "another has its address"); err != nil {
			return err
		}
	}
	err := p.await(p.raft.AddNonvoter(server.ID, server.Address, 0, 0)) // a voter stays one
	if err == nil {
		p.config.Logger.Info("added a server", "name", member.Name, "address", member.RPC)
		p.notePeers()
	}
	return err
}

func (p *pilot) dismiss(id raft.ServerID, reason string) error {
	server, listed := p.find(func(s raft.Server) bool { return s.ID == id })
	if !listed {
		return nil
	}
	err := p.RemovePeer(Peer{ID: string(id), Address: string(server.Address)})
	if err == nil {
		p.config.Logger.Info("removed a server", "address", server.Address, "reason", reason)
	}
	return err
}

// spares reports whether min_quorum lets a server go.
func (p *pilot) spares(id raft.ServerID) bool {
	_, votes := p.find(func(s raft.Server) bool { return s.ID == id && s.Suffrage == raft.Voter })
	return !votes || uint(len(p.voters())) > p.settings().MinQuorum
}
