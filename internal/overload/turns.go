package overload

import (
	"runtime"
	"time"
)

// The runtime gives every goroutine its slice in order, so ten thousand watchers that wake at once would
// put Raft and the heartbeats minutes behind. Only a few reads compute at a time; the rest stay parked.
var turns = make(chan struct{}, 2*runtime.GOMAXPROCS(0))

// Compute runs work in its turn, unless that takes too long to come. The work may not wait
// for anything, another turn included, except by Aside.
func Compute(work func() error) error {
	select {
	case turns <- struct{}{}:
	default:
		select {
		case turns <- struct{}{}:
		case <-time.After(Patience):
			return Shed("processors", "too many reads are waiting")
		}
	}
	defer endTurn()
	return work()
}

// Continue is Compute for the rest of a reply, which it is too late to refuse.
func Continue(work func() error) error {
	awaitTurn()
	defer endTurn()
	return work()
}

func awaitTurn() { turns <- struct{}{} }
func endTurn()   { <-turns }

// Aside lets work that holds a turn wait for something without it.
func Aside(wait func()) {
	endTurn()
	defer awaitTurn()
	wait()
}
