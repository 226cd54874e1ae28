package agent

import (
	"os"
	"runtime"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"sync"
	"time"
)

const (
	// busyHeadroom is how much garbage a busy agent lets gather, however small its heap.
	busyHeadroom = 32 << 20
	// It is busy after busyCycles collections in a row that each came within busyGap of the last.
	busyCycles, busyGap = 4, time.Second
	// largePercent is the garbage that a larger heap lets gather. Its rows are long-lived, so collections are rare.
	largePercent = 70
	// From hugeHeap on, memory is what limits a server, so it spends more of its processors to save some.
	hugeHeap, hugePercent = 640 << 20, 40
	// minHeap is the heap at which the runtime collects when GOGC is 100.
	minHeap = 4 << 20
)

// paceCollector keeps a small heap from being collected dozens of times a second under load,
// and a large one from doubling. Setting GOGC turns it off.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		(&pacer{percent: 100}).awaitCycle()
	}
})

type pacer struct {
	last    time.Time
	quick   int
	percent uint64
}

func (p *pacer) awaitCycle() { runtime.AddCleanup(new(*int), (*pacer).adjust, p) }

func (p *pacer) adjust() {
	defer p.awaitCycle()
	if p.quick++; time.Since(p.last) > busyGap {
		p.quick = 0
	}
	p.last = time.Now()
	sample := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(sample)
	percent := uint64(100)
	switch live := sample[0].Value.Uint64(); {
	case live > hugeHeap:
		percent = hugePercent
	case live > busyHeadroom:
		percent = largePercent
	case p.quick >= busyCycles:
		percent *= busyHeadroom / max(live, minHeap)
	}
	if percent != p.percent { // setting it stops the world
		p.percent = percent
		debug.SetGCPercent(int(percent))
	}
}
