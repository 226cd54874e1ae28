package store

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// UserEvents holds the latest events in order. A Consul snapshot leaves them out, lest a restore deliver them again.
var UserEvents = define("user-events", func(e *model.UserEvent) uint64 { return e.LTime }, cmp.Compare)

var _ = command[*FireEvent]("event.fire", Operator)

// eventsKept is as many as a Consul agent remembers.
const eventsKept = 256

// FireEvent adds an event, gives it its ID, and forgets the oldest.
type FireEvent struct{ Event model.UserEvent }

func (c *FireEvent) apply(tx *Tx) error {
	event := &c.Event
	event.ID, event.Time, event.LTime = tx.NewID(), tx.Now, 1
	for last := range table.Reverse(&UserEvents.Index, tx, table.Span[uint64]{}) {
		event.LTime = last.LTime + 1
		break
	}
	UserEvents.Put(tx, new(*event))
	if event.LTime > eventsKept {
		UserEvents.Delete(tx, event.LTime-eventsKept)
	}
	return nil
}
