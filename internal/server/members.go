package server

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// syncServers copies what gossip knows of the region's servers into the state, and so the catalog.
// It compares the whole, so it also finds those that went while there was no leader.
func (s *Server) syncServers(ctx context.Context, log store.Writer) error {
	var sync store.SyncServers
	for _, m := range s.Gossip.InRegion(s.Gossip.Self().Region) {
		id, err := model.ParseID(m.ID)
		if err != nil || m.Left() {
			continue
		}
		rpc, _ := netip.ParseAddrPort(m.RPC)
		server := model.Member{
			Introduction: model.Introduction{
				ID: id, Name: m.ShortName(), Address: m.Addr.String(), Port: m.Port, NodeID: cmp.Or(m.NodeID, m.ID), Version: m.Consul,
			},
			Server: true, NonVoter: m.NonVoter, RPCPort: rpc.Port(), Status: model.MemberFailed,
		}
		if m.Alive() {
			server.Status = model.MemberAlive
		}
		// A server that was renamed is there twice.
		if i := slices.IndexFunc(sync.Servers, func(other model.Member) bool { return other.ID == id }); i < 0 {
			sync.Servers = append(sync.Servers, server)
		} else if m.Alive() {
			sync.Servers[i] = server
		}
	}
	if !sync.IsNews(s.Store.Snapshot()) {
		return nil
	}
	_, err := log.Write(ctx, &sync)
	return err
}

func (s *Server) followServers(ctx context.Context, log store.Writer) error {
	for {
		changed := s.Gossip.Changed()
		if err := s.syncServers(ctx, log); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}
