package place

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
)

// The search, with its bitsets, window and heaps, agrees with a look at every node: it places
// whenever some node fits, only where one does, and on a small fleet where the score is best.
func TestSearchAgainstALookAtEveryNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ledger, free := NewLedger(), map[model.ID]int64{}
		nodes := make([]*model.Node, rapid.SampledFrom([]int{1, 7, window, 200}).Draw(t, "nodes"))
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for i := range nodes {
			nodes[i] = &model.Node{Status: model.NodeReady, SchedulingEligibility: model.Eligible, Fingerprint: model.Fingerprint{
				ID: model.ID{1, byte(i)}, Datacenter: "dc1", NodePool: model.DefaultPool, NodeClass: fmt.Sprint(random.IntN(3)),
				Drivers:       map[string]model.Driver{"raw_exec": {Detected: true, Healthy: true}},
				NodeResources: model.NodeResources{CPU: model.NodeCPU{Shares: 1000}, Memory: model.Memory{MemoryMB: 100 * random.Int64N(10)}},
			}}
			if random.IntN(5) == 0 {
				nodes[i].Status = model.NodeDown
			}
			ledger.SetNode(nodes[i])
			free[nodes[i].ID] = nodes[i].Capacity().MemoryMB
		}
		for range rapid.IntRange(1, 5).Draw(t, "jobs") {
			shunned, memory := fmt.Sprint(random.IntN(4)), 100+random.IntN(400)
			group := &model.TaskGroup{
				Count: rapid.IntRange(1, 150).Draw(t, "count"), Constraints: []model.Constraint{{LTarget: "${node.class}", Operand: "!=", RTarget: shunned}},
				Tasks: []*model.Task{{Driver: "raw_exec", Resources: model.Resources{MemoryMB: memory}}},
			}
			algorithm := rapid.SampledFrom([]model.Algorithm{model.Binpack, model.SpreadOut}).Draw(t, "algorithm")
			g := ledger.Job(nil, Policy{Algorithm: algorithm, Random: random}).Group(&model.JobSpec{NodePool: model.DefaultPool, Datacenters: []string{"*"}}, group)
			for range group.Count {
				var fitting []model.ID
				var scores []float32
				for _, node := range nodes {
					if node.Schedulable() && node.NodeClass != shunned && free[node.ID] >= int64(memory) {
						fitting, scores = append(fitting, node.ID), append(scores, g.score(ledger.slots[node.ID]).Total)
					}
				}
				choice, ok := g.Place(Request{})
				switch {
				case ok != (len(fitting) > 0), ok && !slices.Contains(fitting, choice.Node):
					t.Fatalf("placed is %v, on %s, when %d nodes fit", ok, choice.Node, len(fitting))
				case ok && len(nodes) <= window && choice.Score.Total != slices.Max(scores):
					t.Fatalf("the score is %v, and the best was %v", choice.Score.Total, slices.Max(scores))
				case ok:
					free[choice.Node] -= int64(memory)
				}
			}
		}
	})
}

func TestALargeGroupDoesNotCrowdOntoTheFullestNode(t *testing.T) {
	ledger := NewLedger()
	for i := range 200 {
		ledger.SetNode(&model.Node{Status: model.NodeReady, SchedulingEligibility: model.Eligible, Fingerprint: model.Fingerprint{
			ID: model.ID{1, byte(i)}, NodeResources: model.NodeResources{CPU: model.NodeCPU{Shares: 1000}, Memory: model.Memory{MemoryMB: 1000}, Disk: model.Disk{DiskMB: 1000}},
		}})
	}
	fullest := model.ID{1, 0}
	ledger.Hold(Claim{Node: fullest, Demand: model.Capacity{CPU: 800, MemoryMB: 800}})
	g := ledger.Job(nil, Policy{}).Group(&model.JobSpec{Datacenters: []string{"*"}}, &model.TaskGroup{Count: 100, EphemeralDisk: model.EphemeralDisk{SizeMB: 1}})
	there := 0
	for range 100 {
		if choice, _ := g.Place(Request{}); choice.Node == fullest {
			there++
		}
	}
	if there == 0 || there > crowd {
		t.Fatalf("%d of 100 are on the fullest node, want 1 to %d", there, crowd)
	}
}
