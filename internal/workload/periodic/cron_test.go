package periodic

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/cronexpr"
	"pgregory.net/rapid"
)

// The twin reads the clock minute by minute, in zones whose clocks change at midnight, by half an hour or by a day.
func TestNextAgreesWithReadingTheClock(t *testing.T) {
	zones := []string{"America/New_York", "Europe/Dublin", "America/Havana", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"}
	rapid.Check(t, func(t *rapid.T) {
		zone, err := time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		year, month := rapid.SampledFrom([]int{2011, 2017, 2028, 2040}).Draw(t, "year"), rapid.IntRange(1, 12).Draw(t, "month")
		change := time.Date(year, time.Month(month), 1, 0, 0, 0, 0, zone)
		if _, end := change.ZoneBounds(); !end.IsZero() {
			change = end
		}
		minute, hour := rapid.SampledFrom([]int{0, 15, 30, 45}).Draw(t, "minute"), rapid.SampledFrom([]int{-1, 0, 1, 2, 3, 23}).Draw(t, "hour")
		spec := fmt.Sprint(minute, " * * * *")
		if hour >= 0 {
			spec = fmt.Sprint(minute, " ", hour, " * * *")
		}
		cron, last, shown := cronexpr.MustParse(spec), change.Add(-30*time.Hour).Truncate(time.Minute), map[string]bool{}
		for now := last.Add(time.Minute); now.Before(change.Add(50 * time.Hour)); now = now.Add(time.Minute) {
			if now.Minute() != minute || hour >= 0 && (now.Hour() != hour || shown[now.Format(time.DateTime)]) {
				continue
			}
			if got := next(cron, last); !got.Equal(now) {
				t.Fatalf("%q after %v is %v, want %v", spec, last, got.In(zone), now)
			}
			last, shown[now.Format(time.DateTime)] = now, true
		}
	})
}

// A cron that passes validation must never stop the leader.
func TestEveryValidCronMovesForward(t *testing.T) {
	field := `(\*|\?|,|L|LW|[0-7]L|[0-9]{1,2}W|[0-7]#[0-6]|(\*|[0-9]{1,2}(-[0-9]{1,2})?)(/[0-9]{1,2})?(,[0-9]?)?)`
	rapid.Check(t, func(t *rapid.T) {
		fields := []any{"*", "*", "*", "*", "*", "*", "*"}
		for range 2 {
			fields[rapid.IntRange(0, 6).Draw(t, "position")] = rapid.StringMatching(field).Draw(t, "field")
		}
		cron, err := cronexpr.Parse(fmt.Sprintln(fields...))
		if err != nil {
			return
		}
		after := time.Date(2027, 1, 31, 23, 59, 59, 0, time.UTC)
		if at := next(cron, after); !at.IsZero() && !at.After(after) {
			t.Fatalf("%v is not after %v", at, after)
		}
	})
}
