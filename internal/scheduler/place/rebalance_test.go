package place

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
)

// A fleet is nodes whose memory is counted in allocations, and the jobs on them.
type fleet struct {
	ledger *Ledger
	nodes  []*model.Node
	allocs []*model.Alloc
}

func (f *fleet) addNode(rack string, room int) {
	n := len(f.nodes)
	node := &model.Node{Status: model.NodeReady, SchedulingEligibility: model.Eligible, Fingerprint: model.Fingerprint{
		ID: model.ID{byte(n), byte(n >> 8), 1}, Datacenter: "dc1", NodePool: model.DefaultPool, NodeClass: rack,
		Drivers:       map[string]model.Driver{"raw_exec": {Detected: true, Healthy: true}},
		NodeResources: model.NodeResources{CPU: model.NodeCPU{Shares: 1000}, Memory: model.Memory{MemoryMB: 100 * int64(room)}},
	}}
	f.ledger, f.nodes = cmp.Or(f.ledger, NewLedger()), append(f.nodes, node)
	f.ledger.SetNode(node)
}

// addJob runs an allocation on each of the nodes, which are given by their positions.
func (f *fleet) addJob(spreads []model.Spread, on ...int) {
	job := &model.JobVersion{JobSpec: model.JobSpec{
		ID: fmt.Sprint(len(f.allocs)), Type: model.Service, NodePool: model.DefaultPool, Datacenters: []string{"*"},
		TaskGroups: []*model.TaskGroup{{Name: "g", Count: len(on), Spreads: spreads, Tasks: []*model.Task{{Driver: "raw_exec", Resources: model.Resources{MemoryMB: 100}}}}},
	}}
	for i, node := range on {
		alloc := &model.Alloc{Job: job, Group: "g", Index: uint32(i), NodeID: f.nodes[node].ID}
		f.allocs = append(f.allocs, alloc)
		f.ledger.Hold(ClaimOf(alloc))
	}
}

// rebalance returns how many allocations each node ends with, and how many moves that takes.
func (f *fleet) rebalance(t interface{ Fatalf(string, ...any) }, algorithm model.Algorithm) (counts []int, moves int) {
	position := func(id model.ID) int { return int(id[0]) | int(id[1])<<8 }
	counts = make([]int, len(f.nodes))
	for _, alloc := range f.allocs {
		counts[position(alloc.NodeID)]++
	}
	steps, _ := f.ledger.Rebalance(Scope{
		Pool: model.DefaultPool, Policy: Policy{Algorithm: algorithm, Random: rand.New(rand.NewPCG(1, 2))},
		Allocs: f.allocs, Movable: func(*model.Alloc) bool { return true },
	})
	for _, step := range steps {
		to := position(step.To)
		if counts[to]++; 100*int64(counts[to]) > f.nodes[to].Capacity().MemoryMB {
			t.Fatalf("node %d is overfilled", to)
		}
		counts[position(step.From)]--
	}
	return counts, len(steps)
}

// best tries every way to share the allocations among the nodes. It returns
// the least cost, and the fewest moves that reach a placement of that cost.
func best(rooms, start []int, cost func(counts []int) []int) (least []int, fewest int) {
	counts := make([]int, len(rooms))
	var try func(node, left, moves int)
	try = func(node, left, moves int) {
		if node == len(rooms) {
			if c := cost(counts); left == 0 && (least == nil || cmp.Or(slices.Compare(c, least), cmp.Compare(moves, fewest)) < 0) {
				least, fewest = c, moves
			}
			return
		}
		for counts[node] = 0; counts[node] <= min(left, rooms[node]); counts[node]++ {
			try(node+1, left-counts[node], moves+max(0, counts[node]-start[node]))
		}
	}
	total := 0
	for _, n := range start {
		total += n
	}
	try(0, total, 0)
	return least, fewest
}

// drawFleet returns small nodes in racks, how many allocations each has, and the node of each allocation.
func drawFleet(t *rapid.T, room *rapid.Generator[int]) (f *fleet, rooms, start, on []int) {
	f = new(fleet)
	for i := range rapid.IntRange(2, 5).Draw(t, "nodes") {
		rooms = append(rooms, room.Draw(t, "room"))
		start = append(start, rapid.IntRange(0, min(rooms[i], 16-len(on))).Draw(t, "has"))
		on = append(on, slices.Repeat([]int{i}, start[i])...)
		f.addNode(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "rack"), rooms[i])
	}
	return f, rooms, start, on
}

func TestSpreadIsRestoredInTheFewestMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, rooms, start, on := drawFleet(t, rapid.IntRange(1, 5))
		percent := rapid.SampledFrom([]int{-1, 0, 30, 50, 75}).Draw(t, "percent in rack a, or 0 for an even spread, or -1 for none")
		var spreads []model.Spread
		if percent >= 0 {
			spreads = []model.Spread{{Attribute: "${node.class}", Weight: 50}}
		}
		if percent > 0 {
			spreads[0].SpreadTarget = []model.SpreadTarget{{Value: "a", Percent: uint8(percent)}}
		}
		f.addJob(spreads, on...)
		cost := func(counts []int) []int {
			var off, pairs, used int
			racks := map[string]int{}
			for i, n := range counts {
				racks[f.nodes[i].NodeClass] += n
				pairs, used = pairs+n*(n-1)/2, used+min(n, 1)
			}
			if a := 100*racks["a"] - percent*len(on); percent > 0 {
				off = a * a
			} else if percent == 0 {
				off = racks["a"]*racks["a"] + racks["b"]*racks["b"] + racks["c"]*racks["c"]
			}
			return []int{off, pairs, used}
		}
		counts, moves := f.rebalance(t, model.Binpack)
		if least, fewest := best(rooms, start, cost); !slices.Equal(cost(counts), least) || moves != fewest {
			t.Fatalf("%d moves lead from %v to %v at a cost of %v; %d could reach %v", moves, start, counts, cost(counts), fewest, least)
		}
	})
}

// With nodes and allocations of one size each, the algorithms' aims can be reached exactly too.
func TestPackingAndLoadAreRestoredInTheFewestMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, rooms, start, on := drawFleet(t, rapid.Just(rapid.IntRange(1, 6).Draw(t, "room")))
		for _, node := range on {
			f.addJob(nil, node)
		}
		algorithm := rapid.SampledFrom([]model.Algorithm{model.Binpack, model.SpreadOut}).Draw(t, "algorithm")
		cost := func(counts []int) []int {
			var sum int
			for _, n := range counts {
				sum += map[model.Algorithm]int{model.Binpack: min(n, 1), model.SpreadOut: n * n}[algorithm]
			}
			return []int{sum}
		}
		counts, moves := f.rebalance(t, algorithm)
		if least, fewest := best(rooms, start, cost); !slices.Equal(cost(counts), least) || moves != fewest {
			t.Fatalf("%d moves lead from %v to %v at a cost of %v; %d could reach %v", moves, start, counts, cost(counts), fewest, least)
		}
	})
}

// With too many values to compare each pair of them, it still ends even, and takes no needless move.
func TestASpreadOverManyValues(t *testing.T) {
	var f fleet
	var on []int
	for i := range 300 {
		f.addNode(fmt.Sprint(i), 10)
		on = append(on, slices.Repeat([]int{i}, []int{7, 4, 1, 0}[i%4])...)
	}
	f.addJob([]model.Spread{{Attribute: "${node.class}", Weight: 50}}, on...)
	if counts, moves := f.rebalance(t, model.Binpack); slices.Min(counts) != 3 || slices.Max(counts) != 3 || moves != 75*(4+1) {
		t.Fatalf("%d moves lead to %v", moves, counts)
	}
}

// BenchmarkRebalance has 50,000 allocations on half of 5,000 nodes, and the other half just added.
func BenchmarkRebalance(b *testing.B) {
	for _, c := range []struct {
		algorithm model.Algorithm
		count     int
		spread    string
	}{
		{model.SpreadOut, 1, ""}, {model.Binpack, 1, ""}, {model.Binpack, 10, "${node.class}"}, {model.SpreadOut, 10, "${node.unique.id}"},
		{model.Binpack, 50000, "${node.class}"}, {model.SpreadOut, 50000, "${node.unique.id}"},
	} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				var f fleet
				for i := range 5000 {
					f.addNode(fmt.Sprint(i/500), 30)
				}
				var spreads []model.Spread
				if c.spread != "" {
					spreads = []model.Spread{{Attribute: c.spread, Weight: 50}}
				}
				on := make([]int, 50000)
				for i := range on {
					on[i] = i * 251 % 2500
				}
				for some := range slices.Chunk(on, c.count) {
					f.addJob(spreads, some...)
				}
				b.StartTimer()
				_, moves := f.rebalance(b, c.algorithm)
				b.ReportMetric(float64(moves), "moves")
			}
		})
	}
}
