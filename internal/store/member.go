package store

import (
	"cmp"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// Members holds the region's servers, and its client agents that take no work. Being
// apart from Nodes, they are hidden from the scheduler and its API by construction.
var Members = define("members", func(m *model.Member) model.ID { return m.ID }, model.ID.Compare)

var (
	membersByName = table.By(Members, func(m *model.Member) string { return model.Fold(m.Name) }, strings.Compare)
	nodesByName   = table.By(Nodes, func(n *model.Node) string { return model.Fold(n.Name) }, strings.Compare)
	serverMembers = table.Where(Members, func(m *model.Member) (model.ID, bool) { return m.ID, m.Server }, model.ID.Compare)
	absentClients = table.Where(Members, func(m *model.Member) (model.Instant, bool) {
		return m.Since, !m.Server && m.Status != model.MemberAlive
	}, cmp.Compare)
)

var _ = []*kind{
	command[*SyncServers]("member.servers", Operator),
	command[*JoinClient]("member.join", NodeState),
	command[*LeaveClient]("member.leave", NodeState),
	command[*ForceLeave]("member.force-leave", Operator),
	command[*DescribeNode]("member.describe", Operator),
	command[*ReapClients]("member.reap", NodeState),
}

// AgentsNamed lists the members and nodes of a name. An agent that is both server and node is there twice.
func AgentsNamed(r table.Reader, name string) []*model.Member {
	agents := membersByName.List(r, model.Fold(name))
	for node := range nodesByName.Of(r, model.Fold(name)) {
		agents = append(agents, node.AsMember())
	}
	return agents
}

// SyncServers records the servers that gossip knows, alive or failed, and forgets the rest.
type SyncServers struct{ Servers []model.Member }

// IsNews reports whether the command would change anything.
func (c *SyncServers) IsNews(r table.Reader) bool {
	return serverMembers.Len(r) != len(c.Servers) ||
		slices.ContainsFunc(c.Servers, func(m model.Member) bool { return !sameMember(Members.Get(r, m.ID), m) })
}

func (c *SyncServers) apply(tx *Tx) error {
	for _, old := range slices.Collect(serverMembers.All(tx)) {
		if !slices.ContainsFunc(c.Servers, func(m model.Member) bool { return m.ID == old.ID }) {
			Members.Delete(tx, old.ID)
		}
	}
	for _, server := range c.Servers {
		putMember(tx, server)
	}
	// A state from before there was a catalog has nodes that it lacks, and no servers.
	for _, node := range slices.Collect(Nodes.All(tx)) {
		if CatalogNodes.Get(tx, model.Fold(node.Name)) == nil {
			listAgent(tx, node.Name)
		}
	}
	return nil
}

func sameMember(old *model.Member, m model.Member) bool {
	if old != nil {
		m.Since, m.Stamp = old.Since, old.Stamp
	}
	return old != nil && *old == m
}

func putMember(tx *Tx, m model.Member) {
	if !sameMember(Members.Get(tx, m.ID), m) {
		m.Since = tx.Now
		Members.Put(tx, &m)
	}
}

// JoinClient records what a client says of itself, and that it is alive.
type JoinClient struct {
	Client     model.Introduction
	SecretHash [32]byte
}

// Check returns the refusal that the command would meet, and whether it would change anything.
func (c *JoinClient) Check(r table.Reader) (news bool, _ error) {
	self, old := c.Client, Members.Get(r, c.Client.ID)
	switch {
	case self.ID.IsZero() || self.Name == "" || self.Address == "":
		return false, model.Invalidf("a client needs an ID, a name and an address")
	case old != nil && !proves(old, c.SecretHash), Nodes.Get(r, self.ID) != nil:
		return false, model.Forbiddenf("the ID %s belongs to another agent", self.ID)
	}
	for _, other := range AgentsNamed(r, self.Name) {
		if other.ID != self.ID && other.Status == model.MemberAlive {
			return false, model.Invalidf("the name %q belongs to the agent at %s, which is alive", self.Name, other.Address)
		}
	}
	return !sameMember(old, c.row()), nil
}

func (c *JoinClient) row() model.Member {
	return model.Member{Introduction: c.Client, SecretHash: c.SecretHash, Status: model.MemberAlive}
}

func (c *JoinClient) apply(tx *Tx) error {
	if _, err := c.Check(tx); err != nil {
		return err
	}
	for _, former := range membersByName.List(tx, model.Fold(c.Client.Name)) {
		if former.ID != c.Client.ID && !former.Server {
			Members.Delete(tx, former.ID)
		}
	}
	putMember(tx, c.row())
	return nil
}

func proves(m *model.Member, secretHash [32]byte) bool {
	return !m.Server && subtle.ConstantTimeCompare(m.SecretHash[:], secretHash[:]) == 1
}

func setMemberStatus(tx *Tx, m model.Member, status model.MemberStatus) {
	m.Status = status
	putMember(tx, m)
}

// failClient records that an ID, if it is a living client's, has missed its heartbeat.
func failClient(tx *Tx, id model.ID) {
	if m := Members.Get(tx, id); m != nil && !m.Server && m.Status == model.MemberAlive {
		setMemberStatus(tx, *m, model.MemberFailed)
	}
}

// LeaveClient is a client's own word that it has gone.
type LeaveClient struct {
	ID         model.ID
	SecretHash [32]byte
}

// Check returns the refusal that the command would meet.
func (c *LeaveClient) Check(r table.Reader) error {
	if m := Members.Get(r, c.ID); m == nil || !proves(m, c.SecretHash) {
		return model.Forbiddenf("Permission denied: no client has that ID and secret")
	}
	return nil
}

func (c *LeaveClient) apply(tx *Tx) error {
	err := c.Check(tx)
	if err == nil {
		setMemberStatus(tx, *Members.Get(tx, c.ID), model.MemberLeft)
	}
	return err
}

// ForceLeave declares that the failed client of a name has left, and with Prune forgets it.
type ForceLeave struct {
	Name  string
	Prune bool
}

func (c *ForceLeave) apply(tx *Tx) error {
	for _, m := range membersByName.List(tx, model.Fold(c.Name)) {
		switch {
		case m.Server || m.Status == model.MemberAlive:
		case c.Prune:
			Members.Delete(tx, m.ID)
		default:
			setMemberStatus(tx, *m, model.MemberLeft)
		}
	}
	return nil
}

// DescribeNode sets what only an agent knows of its catalog node. It never creates the node.
type DescribeNode struct {
	Name                  string
	Meta, TaggedAddresses model.Labels
}

func (c *DescribeNode) apply(tx *Tx) error {
	old := CatalogNodes.Get(tx, model.Fold(c.Name))
	if old == nil {
		return model.Unavailablef("node %q is not in the catalog yet", c.Name)
	}
	node := *old
	node.Meta, node.TaggedAddresses = old.MetaWith(c.Meta), c.TaggedAddresses
	return cmp.Or(model.ValidateCatalogMeta(c.Meta), putCatalogNode(tx, node))
}

// ReapClients forgets the clients that have been failed or left since an instant.
type ReapClients struct{ Since model.Instant }

// ReapAfter returns the step that forgets a client once it has been away that long.
func ReapAfter(away time.Duration) func(*Snapshot, model.Instant) (Command, model.Instant) {
	return func(s *Snapshot, now model.Instant) (Command, model.Instant) {
		for longest := range absentClients.All(s) {
			if due := longest.Since.Add(away); due > now {
				return nil, due
			}
			return &ReapClients{Since: now.Add(-away)}, 0
		}
		return nil, 0
	}
}

func (c *ReapClients) apply(tx *Tx) error {
	overdue := table.Span[model.Instant]{Within: func(since model.Instant) bool { return since <= c.Since }}
	for _, m := range slices.Collect(absentClients.Range(tx, overdue)) {
		Members.Delete(tx, m.ID)
	}
	return nil
}
