package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
)

func applyNext(s *Store, c Command) error {
	return s.Apply(Logged{Entry: NewEntry(c), Index: s.Snapshot().Index + 1})[0]
}

// restoreFrom puts an earlier state's Consul tables through the log, in small pieces.
func restoreFrom(t *rapid.T, s *Store, earlier *Snapshot) {
	var saved bytes.Buffer
	require.NoError(t, Save(DiscoveryOf(earlier), &saved))
	part := model.RestorePart{Restore: model.NewID()}
	for part.Data = range slices.Chunk(saved.Bytes(), 500) {
		require.NoError(t, applyNext(s, &StageRestore{Part: part}))
		part.Number++
	}
	require.NoError(t, applyNext(s, &FinishRestore{ID: part.Restore}))
	require.Zero(t, RestoreParts.Len(s.Snapshot()))
}

// Whatever agents, operators and restores do, the catalog lists exactly the agents that have not left.
func TestCatalogFollowsAgents(t *testing.T) {
	names := []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		s := New()
		name := func() string { return rapid.SampledFrom(names).Draw(t, "name") }
		id := func(kind byte) model.ID { return model.ID{kind, rapid.ByteRange(1, 3).Draw(t, "id")} }
		self := func(id model.ID) model.Introduction {
			return model.Introduction{ID: id, NodeID: id.String(), Name: name(), Address: "10.0.0.1"}
		}
		try := func(command func() Command) func(*rapid.T) {
			return func(t *rapid.T) { require.NotErrorIs(t, applyNext(s, command()), ErrFault) }
		}
		earlier := s.Snapshot()
		t.Repeat(map[string]func(*rapid.T){
			"servers": func(t *rapid.T) {
				sync := new(SyncServers)
				for i := range rapid.ByteRange(0, 2).Draw(t, "count") {
					status := rapid.SampledFrom([]model.MemberStatus{model.MemberAlive, model.MemberFailed}).Draw(t, "status")
					sync.Servers = append(sync.Servers, model.Member{Introduction: self(model.ID{'s', i}), Server: true, Status: status})
				}
				require.NoError(t, applyNext(s, sync))
				require.False(t, sync.IsNews(s.Snapshot()))
			},
			"node": try(func() Command {
				return &RegisterNode{Fingerprint: model.Fingerprint{
					ID: id('n'), Name: name(), Datacenter: "dc1", NodePool: model.DefaultPool, HTTPAddr: "10.0.0.2:4646",
					NodeResources: model.NodeResources{MinDynamicPort: 1, MaxDynamicPort: 2},
				}}
			}),
			"join":        try(func() Command { return &JoinClient{Client: self(id('c'))} }),
			"leave":       try(func() Command { return &LeaveClient{ID: id('c')} }),
			"silence":     try(func() Command { return &MarkNodesDown{IDs: []model.ID{id('c'), id('n')}} }),
			"force-leave": try(func() Command { return &ForceLeave{Name: name(), Prune: rapid.Bool().Draw(t, "prune")} }),
			"reap":        try(func() Command { return &ReapClients{Since: model.Now()} }),
			"purge":       try(func() Command { return &PurgeNode{ID: id('n')} }),
			"deregister":  try(func() Command { return &DeregisterNode{Name: name()} }),
			"save":        func(*rapid.T) { earlier = s.Snapshot() },
			"restore":     func(t *rapid.T) { restoreFrom(t, s, earlier) },
			"": func(t *rapid.T) {
				for _, name := range names {
					requireListed(t, s.Snapshot(), name)
				}
			},
		})
	})
}

func requireListed(t *rapid.T, state *Snapshot, name string) {
	agents := slices.Collect(Members.All(state))
	for node := range Nodes.All(state) {
		agents = append(agents, node.AsMember())
	}
	var want, got model.CheckStatus
	servers := map[model.CheckStatus]bool{}
	for _, agent := range agents {
		status := map[model.MemberStatus]model.CheckStatus{model.MemberAlive: model.Passing, model.MemberFailed: model.Critical}[agent.Status]
		if agent.Name == name && status != "" {
			if servers[status] = servers[status] || agent.Server; want != model.Passing {
				want = status
			}
		}
	}
	if check := CatalogChecks.Get(state, model.On(name, model.SerfHealth)); check != nil {
		got = check.Status
	}
	require.Equal(t, want, got, name)
	require.Equal(t, want != "", CatalogNodes.Get(state, name) != nil, name)
	require.Equal(t, servers[want], CatalogServices.Get(state, model.On(name, ConsulService)) != nil, name)
}

func TestALaterRestoreEndsAnEarlier(t *testing.T) {
	s, first, second := New(), model.NewID(), model.NewID()
	require.NoError(t, applyNext(s, &StageRestore{Part: model.RestorePart{Restore: first}}))
	require.NoError(t, applyNext(s, &StageRestore{Part: model.RestorePart{Restore: second}}))
	require.ErrorIs(t, applyNext(s, &StageRestore{Part: model.RestorePart{Restore: first, Number: 1}}), errRestoreOvertaken)
	require.ErrorIs(t, applyNext(s, &FinishRestore{ID: first}), errRestoreOvertaken)
	require.NoError(t, applyNext(s, &AbandonRestore{ID: first}))
	require.Equal(t, 1, RestoreParts.Len(s.Snapshot()))
}
