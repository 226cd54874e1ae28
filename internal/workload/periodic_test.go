package workload_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

func (r *region) schedule(periodic string) {
	r.t.Helper()
	r.submit("type = \"batch\"\nperiodic {\n"+periodic+"\n}", "")
}

// launched requires that the children's IDs name these times of day, in UTC.
func (r *region) launched(want string) {
	r.t.Helper()
	children := store.Children(r.Snapshot(), jobKey)
	slices.SortFunc(children, func(a, b *model.Job) int { return strings.Compare(a.ID, b.ID) })
	var times []string
	for _, child := range children {
		seconds, err := strconv.ParseInt(strings.TrimPrefix(child.ID, "j/periodic-"), 10, 64)
		r.must(err)
		times = append(times, time.Unix(seconds, 0).UTC().Format("15:04"))
	}
	if got := strings.Join(times, " "); got != want {
		r.t.Fatalf("launched at %q, want %q", got, want)
	}
}

// New York's clocks skip 02:00 to 03:00 at 07:00 UTC on the first night, and repeat 01:00 to 02:00 from 06:00 UTC on the second.
func TestDaylightSavingNeitherStormsNorRepeats(t *testing.T) {
	const spring, autumn = "2027-03-14", "2027-11-07"
	for _, c := range []struct{ night, crons, want string }{
		{spring, `"30 1 * * *"`, "06:30"},
		{spring, `"30 2 * * *"`, ""},
		{spring, `"0 3 * * *"`, "07:00"},
		{spring, `"0 * * * *"`, "05:00 06:00 07:00 08:00"},
		{autumn, `"30 1 * * *"`, "05:30"},
		{autumn, `"0 1,2 * * *"`, "05:00 07:00"},
		{autumn, `"0 * * * *"`, "05:00 06:00 07:00 08:00"},
		{autumn, `"0 1 * * *", "0 1,3 * * *", "15 1 * * *"`, "05:00 05:15 08:00"},
	} {
		t.Run(c.night+" "+c.crons, func(t *testing.T) {
			inRegion(t, c.night+"T04:10:00Z", func(_ *testing.T, r *region) {
				r.schedule(fmt.Sprintf("crons = [%s]\ntime_zone = \"America/New_York\"", c.crons))
				for range 12 {
					r.elect()
					pass(20 * time.Minute)
				}
				r.launched(c.want)
			})
		})
	}
}

func TestProhibitOverlapHoldsAcrossElections(t *testing.T) {
	inRegion(t, "2027-01-01T00:05:00Z", func(t *testing.T, r *region) {
		r.elect()
		r.schedule("crons = [\"*/10 * * * *\"]\nprohibit_overlap = true")
		sleepUntil(t, "2027-01-01T00:25:00Z")
		r.depose()
		sleepUntil(t, "2027-01-01T00:45:00Z")
		r.elect()
		sleepUntil(t, "2027-01-01T00:55:00Z")
		r.launched("00:10")

		r.end(model.AllocComplete, r.allocs()...)
		r.elect() // what was skipped is not made up for
		sleepUntil(t, "2027-01-01T01:05:00Z")
		r.launched("00:10 01:00")
	})
}

func TestOneLaunchMakesUpForAnOutage(t *testing.T) {
	inRegion(t, "2027-01-01T00:05:00Z", func(t *testing.T, r *region) {
		r.schedule(`crons = ["*/10 * * * *"]`)
		sleepUntil(t, "2027-01-01T00:43:00Z")
		r.elect()
		r.elect()
		sleepUntil(t, "2027-01-01T00:55:00Z")
		r.launched("00:43 00:50")
	})
}

func TestStoppedOrDisabledScheduleMissesNothing(t *testing.T) {
	inRegion(t, "2027-01-01T00:05:00Z", func(_ *testing.T, r *region) {
		const cron = "crons = [\"*/10 * * * *\"]\n"
		r.elect()
		r.schedule(cron + "enabled = false")
		pass(30 * time.Minute)
		r.schedule(cron)
		pass(10 * time.Minute)
		r.do(&store.StopJob{Job: jobKey})
		pass(30 * time.Minute)
		r.schedule(cron)
		pass(10 * time.Minute)
		r.launched("00:40 01:20")
	})
}

func TestChildrenShareTheirGroupsAfterARestore(t *testing.T) {
	inRegion(t, "2027-01-01T00:00:00Z", func(t *testing.T, r *region) {
		r.schedule(`crons = ["@daily"]`)
		r.do(&store.ForcePeriodic{Job: jobKey})
		r.do(&store.ForcePeriodic{Job: jobKey})
		r.elect()
		if children := store.Children(r.Snapshot(), jobKey); len(children) != 2 || children[0].TaskGroups[0] != children[1].TaskGroups[0] {
			t.Fatalf("two forced runs made %d children, or each has its own groups", len(children))
		}
	})
}
