package events

import (
	"context"
	"errors"
	"sync"

	"github.com/muster/muster/internal/table"
)

// Why a subscription ends.
var (
	ErrTooSlow  = errors.New("the reader fell too far behind the events")
	ErrRestored = errors.New("the state was replaced by a snapshot")
)

// maxLag is how many events may arrive and wait unread before their reader is cut off.
// It lets one that keeps reading ride out the placement of a very large job.
const maxLag = 1 << 18

// A Broker keeps the latest batches, and hands each new one to its subscribers.
type Broker struct {
	size int

	mu          sync.Mutex
	recent      []Batch
	subscribers map[*Subscription]struct{}
}

// NewBroker returns a broker that keeps size batches for readers to resume from.
func NewBroker(size int) *Broker {
	return &Broker{size: size, subscribers: map[*Subscription]struct{}{}}
}

// Run follows the feed until the context ends. It never waits for a reader.
func (b *Broker) Run(ctx context.Context, feed *table.Feed) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-feed.Ready():
		}
		for commit := range feed.Commits() {
			if commit.Restored {
				b.reset()
			} else if batches := batchesOf(commit); batches != nil {
				b.publish(batches)
			}
		}
	}
}

func (b *Broker) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = nil
	for s := range b.subscribers {
		s.end(ErrRestored)
	}
}

func (b *Broker) publish(batches []Batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent = append(b.recent, batches...)
	b.recent = drop(b.recent, max(0, len(b.recent)-b.size))
	for s := range b.subscribers {
		if s.offer(batches); s.lag > maxLag {
			s.end(ErrTooSlow)
		}
	}
}

// drop removes the first n batches, and lets go of their rows.
func drop(batches []Batch, n int) []Batch {
	clear(batches[:n])
	return batches[n:]
}

// A Subscription is one reader's place in the stream.
type Subscription struct {
	broker *Broker
	from   uint64
	ready  chan struct{}

	// Under the broker's lock.
	unread []Batch
	lag    int // the events unread, less those that were there from the start
	err    error
}

// Subscribe starts at an index, or at the oldest batch kept if that is later.
func (b *Broker) Subscribe(from uint64) *Subscription {
	s := &Subscription{broker: b, from: from, ready: make(chan struct{}, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	s.offer(b.recent)
	s.lag = 0
	b.subscribers[s] = struct{}{}
	return s
}

func (s *Subscription) offer(batches []Batch) {
	for _, batch := range batches {
		if batch.Index >= s.from {
			s.unread, s.lag = append(s.unread, batch), s.lag+len(batch.Events)
			s.wake()
		}
	}
}

func (s *Subscription) wake() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *Subscription) end(reason error) {
	delete(s.broker.subscribers, s)
	s.unread, s.err = nil, reason
	s.wake()
}

// Ready delivers when Next may have something new.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Next returns the oldest unread batch, which is empty if there is none, or why the subscription has ended.
func (s *Subscription) Next() (Batch, error) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	if len(s.unread) == 0 {
		return Batch{}, s.err
	}
	batch := s.unread[0]
	if s.unread, s.lag = drop(s.unread, 1), max(0, s.lag-len(batch.Events)); len(s.unread) > 0 {
		s.wake()
	}
	return batch, nil
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	s.end(context.Canceled)
}
