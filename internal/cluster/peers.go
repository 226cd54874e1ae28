package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
)

// A Peer is a server in Raft's configuration.
type Peer struct {
	ID, Address   string
	Name          string // empty if gossip does not know it
	Leader, Voter bool
}

// Configuration lists the servers that hold the log.
func (c *Cluster) Configuration() (peers []Peer) {
	_, leader := c.raft.LeaderWithID()
	members := c.membersByID()
	for _, server := range c.servers() {
		peers = append(peers, Peer{
			ID: string(server.ID), Address: string(server.Address), Name: members[server.ID].Name,
			Leader: server.ID == leader, Voter: server.Suffrage == raft.Voter,
		})
	}
	return peers
}

// FindPeer returns the server with an ID, or else the one at an address.
func (c *Cluster) FindPeer(id, address string) (Peer, error) {
	if (id == "") == (address == "") {
		return Peer{}, model.Invalidf("Must specify either the peer's id or its address")
	}
	for _, peer := range c.Configuration() {
		if peer.ID == id || peer.Address == address {
			return peer, nil
		}
	}
	if id != "" {
		return Peer{}, model.Conflictf("id %q was not found in the Raft configuration", id)
	}
	return Peer{}, model.Conflictf("address %q was not found in the Raft configuration", address)
}

// Peers lists the RPC addresses of the servers.
func (c *Cluster) Peers() []string {
	addresses := []string{}
	for _, server := range c.servers() {
		addresses = append(addresses, string(server.Address))
	}
	return addresses
}

// PeersChanged tells one receiver, on the leader, that Peers may have changed.
func (c *Cluster) PeersChanged() <-chan struct{} { return c.peersChanged }

func (c *Cluster) notePeers() {
	select {
	case c.peersChanged <- struct{}{}:
	default:
	}
}

func (c *Cluster) servers() []raft.Server { return c.raft.GetConfiguration().Configuration().Servers }

func (c *Cluster) find(is func(raft.Server) bool) (raft.Server, bool) {
	servers := c.servers()
	if i := slices.IndexFunc(servers, is); i >= 0 {
		return servers[i], true
	}
	return raft.Server{}, false
}

func (c *Cluster) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(c.servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

// membersByID prefers the living, since a server that was renamed is there twice.
func (c *Cluster) membersByID() map[raft.ServerID]gossip.Member {
	members := map[raft.ServerID]gossip.Member{}
	for _, member := range c.members() {
		if id := raft.ServerID(member.ID); !members[id].Alive() {
			members[id] = member
		}
	}
	return members
}

// RemovePeer takes a server out of the configuration. One that is still alive in gossip will be added again.
func (c *Cluster) RemovePeer(peer Peer) error {
	if peer.ID == c.ID() {
		return model.Conflictf("%s is the leader: transfer the leadership first", peer.Address)
	}
	if err := c.checkQuorumWithout(raft.ServerID(peer.ID)); err != nil {
		return model.Conflictf("%s cannot be removed: %w", peer.Address, err)
	}
	return unapplied(c.await(c.raft.RemoveServer(raft.ServerID(peer.ID), 0, 0)))
}

// checkQuorumWithout asks the voters that would remain. Raft acts on a removal before it
// is committed, so one that leaves no quorum could be neither finished nor undone.
func (c *Cluster) checkQuorumWithout(id raft.ServerID) error {
	ctx, cancel := context.WithTimeout(c.alive, statusPatience)
	defer cancel()
	rest := slices.DeleteFunc(c.voters(), func(s raft.Server) bool { return s.ID == id })
	answers := c.askAll(ctx, rest, "")
	if len(answers) > len(rest)/2 {
		return nil
	}
	var silent []string
	for _, server := range rest {
		if _, ok := answers[server.ID]; !ok {
			silent = append(silent, string(server.Address))
		}
	}
	return fmt.Errorf("the other voters would have no quorum, since %s does not answer", strings.Join(silent, ", "))
}

// TransferLeadership makes another voter the leader.
func (c *Cluster) TransferLeadership(ctx context.Context, to Peer) error {
	if !to.Voter {
		return model.Conflictf("%s is not a voter", to.Address)
	}
	return c.handOver(ctx, raft.Server{ID: raft.ServerID(to.ID), Address: raft.ServerAddress(to.Address)})
}

// TransferToAny makes whichever other voter is ready first the leader.
func (c *Cluster) TransferToAny(ctx context.Context) error {
	others := c.otherVoters()
	if len(others) == 0 {
		return model.Conflictf("there is no other voter")
	}
	return c.handOver(ctx, others...)
}

// handOver passes the leadership to the first of the candidates to show that it is keeping up.
// Writes are held back meanwhile, so that none is left with an unknown outcome.
func (c *Cluster) handOver(ctx context.Context, candidates ...raft.Server) error {
	heir, err := c.firstReady(ctx, candidates)
	if err != nil {
		return err
	}
	if err := c.writing.Acquire(ctx, allWrites); err != nil {
		return err
	}
	defer c.writing.Release(allWrites)
	return unapplied(c.await(c.raft.LeadershipTransferToServer(heir.ID, heir.Address)))
}

func (c *Cluster) firstReady(ctx context.Context, candidates []raft.Server) (raft.Server, error) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	type verdict struct {
		server raft.Server
		err    error
	}
	answers, committed := make(chan verdict, len(candidates)), c.raft.CommitIndex()
	for _, server := range candidates {
		go func() {
			s, err := c.ask(ctx, server, "")
			for ; err == nil && s.LastIndex < committed; s, err = c.ask(ctx, server, "") {
				time.Sleep(10 * time.Millisecond)
			}
			answers <- verdict{server, err}
		}()
	}
	err := errors.New("there is no other voter")
	for range candidates {
		a := <-answers
		if a.err == nil {
			return a.server, nil
		}
		err = fmt.Errorf("%s is not ready to lead: %w", a.server.Address, a.err)
	}
	return raft.Server{}, err
}

func (c *Cluster) otherVoters() []raft.Server {
	return slices.DeleteFunc(c.voters(), func(s raft.Server) bool { return s.ID == c.disk.serverID })
}

// StepDown hands over if this server leads, and returns when it knows who does instead.
func (c *Cluster) StepDown() {
	ctx, cancel := context.WithTimeout(c.alive, statusPatience+2*c.timeout)
	defer cancel()
	for len(c.otherVoters()) > 0 && c.raft.State() == raft.Leader && ctx.Err() == nil {
		if err := c.handOver(ctx, c.otherVoters()...); err != nil {
			c.complaints.log(c.config.Logger.Warn, "cannot hand over the leadership", "error", err)
			time.Sleep(c.timeout / 10)
		} else {
			_, _ = c.AwaitLeader(ctx) // the server stops either way
		}
	}
}

// Leave takes this server out of the cluster for good. The leader does the removing, and never of itself.
func (c *Cluster) Leave() error {
	c.StepDown()
	if err := c.Gossip.Leave(); err != nil {
		return err
	}
	// Until then its vote may be needed.
	for deadline := time.Now().Add(statusPatience); len(c.otherVoters()) > 0; time.Sleep(10 * time.Millisecond) {
		if _, listed := c.find(func(s raft.Server) bool { return s.ID == c.disk.serverID }); !listed {
			break
		}
		if time.Now().After(deadline) {
			return errors.New("no leader has removed this server from the Raft configuration yet")
		}
	}
	return nil
}

// unapplied turns those of Raft's errors which mean that nothing was done into ErrNoLeader.
func unapplied(err error) error {
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return ErrNoLeader
	}
	return err
}
