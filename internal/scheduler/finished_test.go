package scheduler

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func TestWorkThatFinishesWhileAPlanIsOnItsWayDoesNotRunAgain(t *testing.T) {
	for name, story := range map[string]struct{ given, then string }{
		"its gang is broken":    {"node n1; node n2; job etl type=batch count=2 memory=800 gang=yes; run etl", "down n2"},
		"it is stopped by hand": {"node n1; job etl type=batch; run etl", "replace etl[0]"},
		"its node was silent":   {"node n1; job etl type=batch lost_after=1h; run etl; down n1", "node n3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			do := func(line string) {
				if err := w.act(strings.Fields(line)); err != nil {
					t.Fatalf("%s: %v", line, err)
				}
			}
			for line := range strings.SplitSeq(story.given, ";") {
				do(line)
				w.settle()
			}
			work := store.AllocsByNode.First(w.state(), idOf("n1"))
			if do(story.then); !w.plan() {
				t.Fatal("there is no plan")
			}
			w.report(work, model.AllocComplete, model.HealthUnset)
			w.settle()
			do("node n4 memory=5000")
			w.settle()
			for alloc := range store.AllocsByJob.Of(w.state(), keyOf("etl")) {
				if alloc.Index == work.Index && alloc.ID != work.ID {
					t.Errorf("it is placed again:\n%s", strings.Join(w.tell(w.beginning), "\n"))
				}
			}
		})
	}
}
