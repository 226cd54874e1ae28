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
	// minHeap is the heap at which the runtime collects when GOGC is 100.
	minHeap = 4 << 20
)

// paceCollector keeps a small heap from being collected dozens of times a second under load.
// An agent that is idle, or whose heap is large, collects as Go does by default.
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
	percent := uint64(100)
	if p.quick >= busyCycles {
		live := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
		runtimemetrics.Read(live)
		percent = max(percent, 100*(busyHeadroom/max(live[0].Value.Uint64(), minHeap)))
	}
	if percent != p.percent { // setting it stops the world
		p.percent = percent
		debug.SetGCPercent(int(percent))
	}
}
