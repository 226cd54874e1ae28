package store

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/model"
)

// ConsulService is the name and ID under which the catalog lists the servers.
const ConsulService = "consul"

// listAgents keeps every agent in the catalog, with its serfHealth check. It runs in the
// commit that changes the agent, so a job's service always has its catalog node.
func listAgents(tx *Tx) {
	var changed, tampered []string
	for _, change := range Members.Written(tx) {
		for m := range sides(change) {
			// The name of one that had left may be another's by now, who has no agent.
			if m.Status != model.MemberLeft {
				changed = append(changed, m.Name)
			}
		}
	}
	for _, change := range Nodes.Written(tx) {
		if change.Old == nil || change.New == nil || *change.Old.AsMember() != *change.New.AsMember() {
			for node := range sides(change) {
				changed = append(changed, node.Name)
			}
		}
	}
	for _, change := range CatalogChecks.Written(tx) {
		if check := change.Row(); check.ID == model.SerfHealth {
			tampered = append(tampered, check.Node)
		}
	}
	for _, change := range CatalogServices.Written(tx) {
		if service := change.Row(); service.ID == ConsulService {
			tampered = append(tampered, service.Node)
		}
	}
	for _, name := range slices.Compact(changed) {
		if !listAgent(tx, name) {
			deleteCatalogNode(tx, name)
		}
	}
	for _, name := range tampered {
		listAgent(tx, name)
	}
}

// listAgent registers the agent of a name, and reports whether there is one. Agents that
// share a name share a catalog node, which has the address of the living, and then of a server.
func listAgent(tx *Tx, name string) bool {
	agents := slices.DeleteFunc(AgentsNamed(tx, name), func(m *model.Member) bool { return m.Status == model.MemberLeft })
	if len(agents) == 0 {
		return false
	}
	rank := func(m *model.Member) int {
		if m.Server {
			return 2 * int(m.Status)
		}
		return 2*int(m.Status) + 1
	}
	agent := slices.MinFunc(agents, func(a, b *model.Member) int { return cmp.Compare(rank(a), rank(b)) })
	putAgentNode(tx, agent)

	// Neither put can fail, since the node is there.
	health := model.CatalogCheck{Node: name, ID: model.SerfHealth, Name: "Serf Health Status", Status: model.Passing, Output: "Agent alive and reachable"}
	if agent.Status != model.MemberAlive {
		health.Status, health.Output = model.Critical, "Agent not live or unreachable"
	}
	_ = putCatalogCheck(tx, health)
	if !agent.Server {
		deleteCatalogService(tx, name, ConsulService)
		return true
	}
	_ = putCatalogService(tx, model.CatalogService{Node: name, Name: ConsulService, Port: int(agent.RPCPort), Meta: model.NewLabels(map[string]string{
		"version": agent.Version, "raft_version": "3", "non_voter": strconv.FormatBool(agent.NonVoter), "read_replica": strconv.FormatBool(agent.NonVoter),
	})})
	return true
}

// putAgentNode keeps what the agent itself has added, such as its meta.
func putAgentNode(tx *Tx, agent *model.Member) {
	var node model.CatalogNode
	old := CatalogNodes.Get(tx, model.Fold(agent.Name))
	if old != nil {
		node = *old
	}
	if node.Address != agent.Address {
		tagged := maps.Collect(node.TaggedAddresses.All())
		for tag := range model.TagAddress(agent.Address) {
			if tagged[tag] == "" || tagged[tag] == node.Address {
				tagged[tag] = agent.Address
			}
		}
		node.TaggedAddresses = model.NewLabels(tagged)
	}
	node.ID, node.Name, node.Address, node.Meta = agent.NodeID, agent.Name, agent.Address, agent.MetaWith(node.Meta)
	if old == nil || !old.Same(&node) {
		CatalogNodes.Put(tx, &node)
	}
}
