package consulapi

import "cmp"

// peerIDs maps servers' IDs in Raft to those in the catalog, by which Consul's clients know them.
type peerIDs map[string]string

// peerIDs leaves out a node_id that two peers have, as a wiped server and its old self do.
func (a *API) peerIDs() peerIDs {
	known := peerIDs{}
	for _, server := range a.Cluster.Gossip.InRegion(a.Config.Region) {
		known[server.ID] = server.NodeID
	}
	holders := map[string][]string{}
	for _, peer := range a.Cluster.Configuration() {
		holders[known.shown(peer.ID)] = append(holders[known.shown(peer.ID)], peer.ID)
	}
	ids := peerIDs{}
	for nodeID, peers := range holders {
		if len(peers) == 1 {
			ids[peers[0]] = nodeID
		}
	}
	return ids
}

func (p peerIDs) shown(raftID string) string { return cmp.Or(p[raftID], raftID) }

// inRaft takes an ID of either kind.
func (p peerIDs) inRaft(id string) string {
	for raftID, nodeID := range p {
		if nodeID == id {
			return raftID
		}
	}
	return id
}
