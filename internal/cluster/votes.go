package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/muster/muster/internal/gossip"
	"github.com/muster/muster/internal/model"
)

// resilient is the fewest voters that survive the loss of one.
const resilient = 3

// A candidate is a server, with all that bears on whether it should vote.
type candidate struct {
	id                     raft.ServerID
	leader, voter, replica bool
	healthy                bool
	settled                bool   // it has been as healthy as it is for the stabilization time
	zone                   string // empty if zones are off
	version                *version.Version
}

// fit reports whether the server can be given a vote or keep it. Neither follows from a moment's health.
func (c candidate) fit() bool {
	return !c.replica && (c.healthy && (c.voter || c.settled) || c.voter && !c.settled)
}

// candidates lists the servers with those first that already have a say, so that nothing changes without need.
func candidates(settings *model.AutopilotConfig, state *autopilot.State, now time.Time) (all []candidate) {
	for id, s := range state.Servers {
		profile, _ := s.Server.Ext.(gossip.Profile)
		c := candidate{
			id: id, leader: s.State == autopilot.RaftLeader, voter: s.HasVotingRights(), replica: profile.NonVoter,
			healthy: s.Health.Healthy, settled: now.Sub(s.Health.StableSince) >= settings.ServerStabilizationTime,
		}
		if settings.EnableRedundancyZones {
			c.zone = profile.Zone
		}
		if settings.EnableCustomUpgrades {
			profile.Version = profile.UpgradeVersion
		}
		if c.version, _ = version.NewVersion(profile.Version); c.version == nil || settings.DisableUpgradeMigration {
			c.version = version.Must(version.NewVersion("0"))
		}
		all = append(all, c)
	}
	slices.SortFunc(all, bySay)
	return all
}

func bySay(a, b candidate) int {
	rank := func(c candidate) int { return slices.Index([]bool{c.leader, c.voter, true}, true) }
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.id, b.id))
}

// assignVotes returns the next step towards the right voters: first promotions, then a new leader, then demotions.
func assignVotes(settings *model.AutopilotConfig, all []candidate) (changes autopilot.RaftChanges) {
	floor := max(resilient, int(settings.MinQuorum))
	chosen, migrating := chooseVoters(all, floor, int(settings.MinQuorum))
	if changes.Promotions = ids(where(chosen, func(c candidate) bool { return !c.voter })); len(changes.Promotions) > 0 {
		return changes
	}
	// Healthy voters are not given up for doubtful ones.
	sound := len(chosen) > 0 && !slices.ContainsFunc(chosen, func(c candidate) bool { return !c.healthy })
	var failed, displaced []candidate
	for _, c := range all {
		switch {
		case !c.voter || slices.Contains(chosen, c):
		case c.leader:
			if sound {
				changes.Leader = chosen[0].id
			}
			return changes
		case c.healthy:
			if sound {
				displaced = append(displaced, c)
			}
		case migrating, c.zone != "" && (len(chosen) >= floor || hasZone(chosen, c.zone)):
			failed = append(failed, c)
		}
	}
	spare := len(where(all, func(c candidate) bool { return c.voter })) - int(settings.MinQuorum)
	demotions := ids(append(failed, displaced...))
	changes.Demotions = demotions[:max(0, min(spare, len(demotions)))]
	return changes
}

// chooseVoters returns the servers that should vote, and whether they are taking over from older ones.
func chooseVoters(all []candidate, floor, minQuorum int) (chosen []candidate, migrating bool) {
	fit := where(all, candidate.fit)
	if len(fit) == 0 {
		return nil, false
	}
	target := newestVersion(fit)
	newest := where(fit, func(c candidate) bool { return c.version.Equal(target) })
	voters := where(all, func(c candidate) bool { return c.voter })
	older := where(voters, func(c candidate) bool { return c.version.LessThan(target) })
	if len(older) == 0 {
		return onePerZone(newest, fit, floor), false
	}
	needed := max(len(older), minQuorum)
	if len(voters) >= resilient {
		needed = max(needed, resilient)
	}
	heirs := onePerZone(newest, newest, floor)
	uncovered := func(c candidate) bool { return c.fit() && c.zone != "" && !hasZone(heirs, c.zone) }
	if len(heirs) >= needed && !slices.ContainsFunc(older, uncovered) {
		return heirs, true
	}
	return onePerZone(where(fit, func(c candidate) bool { return c.voter || c.version.LessThan(target) }), fit, floor), false
}

// onePerZone takes the first of each zone and all that have none. If those are too few, it adds from a reserve that has enough.
func onePerZone(pool, reserve []candidate, floor int) (chosen []candidate) {
	for _, c := range pool {
		if c.zone == "" || !hasZone(chosen, c.zone) {
			chosen = append(chosen, c)
		}
	}
	for _, c := range reserve {
		if len(chosen) < floor && len(reserve) >= floor && !slices.Contains(chosen, c) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

func newestVersion(all []candidate) *version.Version {
	return slices.MaxFunc(all, func(a, b candidate) int { return a.version.Compare(b.version) }).version
}

func hasZone(all []candidate, zone string) bool {
	return slices.ContainsFunc(all, func(c candidate) bool { return c.zone == zone })
}

func where(all []candidate, keep func(candidate) bool) []candidate {
	return slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return !keep(c) })
}

func ids(all []candidate) (ids []raft.ServerID) {
	for _, c := range all {
		ids = append(ids, c.id)
	}
	return ids
}
