package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/hashicorp/go-version"
	"github.com/hashicorp/raft"

	"github.com/muster/muster/internal/model"
)

// TestVotes takes a line for each server, the leader and the voters first, and prints each step until there is none.
func TestVotes(t *testing.T) {
	datadriven.RunTest(t, "testdata/votes", func(t *testing.T, d *datadriven.TestData) string {
		var minQuorum int
		d.MaybeScanArgs(t, "min-quorum", &minQuorum)
		var all []candidate
		for line := range strings.Lines(d.Input) {
			all = append(all, parseCandidate(strings.Fields(line)))
		}
		var steps strings.Builder
		for range 10 {
			changes := assignVotes(&model.AutopilotConfig{MinQuorum: uint(minQuorum)}, all)
			switch {
			case len(changes.Promotions) > 0:
				fmt.Fprintln(&steps, "promote", changes.Promotions)
			case len(changes.Demotions) > 0:
				fmt.Fprintln(&steps, "demote", changes.Demotions)
			case changes.Leader != "":
				fmt.Fprintln(&steps, "hand over to", changes.Leader)
			default:
				return steps.String()
			}
			for i, c := range all {
				all[i].voter = slices.Contains(changes.Promotions, c.id) || c.voter && !slices.Contains(changes.Demotions, c.id)
				all[i].leader = c.id == changes.Leader || c.leader && changes.Leader == ""
			}
			slices.SortFunc(all, bySay)
		}
		t.Fatalf("it does not come to rest:\n%s", &steps)
		return ""
	})
}

func parseCandidate(words []string) candidate {
	has := func(word string) bool { return slices.Contains(words, word) }
	c := candidate{
		id: raft.ServerID(words[0]), leader: has("leader"), voter: has("leader") || has("voter"), replica: has("replica"),
		healthy: !has("failed"), settled: !has("just"), version: version.Must(version.NewVersion("1")),
	}
	for _, word := range words {
		if zone, ok := strings.CutPrefix(word, "zone="); ok {
			c.zone = zone
		} else if number, ok := strings.CutPrefix(word, "version="); ok {
			c.version = version.Must(version.NewVersion(number))
		}
	}
	return c
}
