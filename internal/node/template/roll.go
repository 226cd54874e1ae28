package template

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/template/render"
)

// turns is how far a task is from its turn in a rolling restart.
type turns struct {
	askAt  time.Time // after the splay
	inTurn bool
}

func (t *template) rolls() bool { return t.ChangeMode == model.RollingRestart }

func (k *keeper) anyRolling(test func(*template) bool) bool {
	return slices.ContainsFunc(k.templates, func(t *template) bool { return t.rolls() && test(t) })
}

func (t *template) holds() bool { return t.held != nil }

// unanswered is so after a restart of the agent, until it is known again whether the template has changed.
func (t *template) unanswered() bool { return len(t.awaited) > 0 }

// retain has a task that starts again do so with the file that it had, since only a turn may change that.
// It cannot if the file is gone, as those in the secrets folder are after a reboot.
func (t *template) retain(last record) {
	text, err := t.place.Read(render.MaxText)
	if err == nil {
		t.vars, err = t.parseEnv(text)
	}
	if last.Owed = false; err == nil && last.Output != (digest{}) {
		t.record, t.queries, t.tried, t.retained = last, last.Queries, last.Inputs, true
	}
}

// roll asks for a turn while there are changes, and writes them all once it has one.
func (k *keeper) roll(alarm *alarm) {
	now := time.Now()
	if k.inTurn = k.scope.HasTurn(); k.inTurn {
		k.askAt = time.Time{}
		for _, t := range k.templates {
			if t.rolls() && t.holds() {
				k.complain(t, k.replace(t), alarm)
			}
		}
	}
	var splay time.Duration
	ripe := false
	for _, t := range k.templates {
		if t.rolls() && t.holds() && !t.held.due.After(now) {
			splay, ripe = max(splay, t.Splay), true
		}
	}
	if ripe && k.askAt.IsZero() {
		k.askAt = now.Add(rand.N(splay + 1))
	}
	switch holds := k.anyRolling((*template).holds); {
	case !holds && !k.anyRolling((*template).unanswered):
		k.askAt = time.Time{}
		k.scope.WantTurn(false)
	case k.askAt.After(now):
		alarm.set(k.askAt)
	case !k.askAt.IsZero():
		k.scope.WantTurn(true)
	}
}

// endTurn hands the turn on for judgement once the task has been told of every change.
// It returns a channel that is closed when there may be a new turn.
func (k *keeper) endTurn() <-chan struct{} {
	if k.inTurn && !k.anyRolling(func(t *template) bool { return t.holds() || t.Owed || t.unanswered() }) {
		k.scope.TookTurn()
		k.inTurn = false
	}
	changed := k.scope.Changed()
	if k.scope.HasTurn() && !k.inTurn { // it came meanwhile
		at := make(chan struct{})
		close(at)
		return at
	}
	return changed
}
