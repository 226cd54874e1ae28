// Package simulation runs a region in one process on virtual time, does it harm, and checks what muster guarantees.
//
// The servers are whole and real, down to their gossip and their logs on disk, and so is the nodes' link.
// A seed fixes what users do and what goes wrong. It does not fix the order in which
// goroutines run, so a failure may take several runs (-count) to show again.
package simulation

import (
	"flag"
	"strconv"
	"testing"
	"time"
)

var (
	first = flag.Uint64("first", 1, "the first seed")
	seeds = flag.Uint64("seeds", 8, "how many seeds to run")
	logs  = flag.Bool("logs", false, "show the agents' logs, and each change of an allocation")
)

const steps = 40

// The seeds run in turn, since they share the wall clock.
func TestSeeds(t *testing.T) {
	for seed := *first; seed < *first+*seeds; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			// One that is slow to notice that it is cut off is much like one that was paused.
			multipliers := [][3]int{{1, 1, 1}, {3, 3, 3}, {10, 1, 1}, {10, 2, 2}}[seed%4]
			simulate(t, seed, multipliers, (*world).live)
		})
	}
}

func (w *world) live() {
	w.elect(w.servers[0])
	for range 4 {
		w.addNode(1000).start()
	}
	w.openQueue()
	for _, l := range []*lock{w.sessionLock(), w.variableLock()} {
		for range 2 {
			random := w.fork()
			w.users.Go(func() { w.contend(l, random) })
		}
	}
	for step := 0; step < steps && !w.t.Failed(); step++ {
		for range w.random.IntN(4) {
			pick(w.random, deeds...)(w)
		}
		// The shortest wait has a fault meet the deeds on their way through the log.
		time.Sleep(w.upTo(pick(w.random, 20*time.Millisecond, 300*time.Millisecond)))
		if w.random.IntN(3) > 0 {
			pick(w.random, faults...)(w)
		}
		time.Sleep(w.upTo(pick(w.random, 20*time.Millisecond, time.Second, 4*time.Second)))
		for _, m := range w.nodes {
			m.collect()
		}
		w.checker.step()
	}
	w.converge()
}
