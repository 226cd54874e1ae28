package periodic

import (
	"time"
	_ "time/tzdata" // so that a zone works on whichever server leads

	"github.com/hashicorp/cronexpr"

	"github.com/muster/muster/internal/model"
)

// A timetable is a job's crons in its time zone.
type timetable struct {
	crons []*cronexpr.Expression
	zone  *time.Location
}

// Next returns a schedule's first launch after an instant, or 0 if it has none.
func Next(p *model.Periodic, after model.Instant) model.Instant {
	t, err := newTimetable(p)
	if err != nil || !p.Enabled {
		return 0
	}
	return t.next(after)
}

func newTimetable(p *model.Periodic) (t timetable, err error) {
	if t.zone, err = time.LoadLocation(p.TimeZone); err != nil {
		return t, err
	}
	specs := p.Specs
	if p.Spec != "" {
		specs = []string{p.Spec}
	}
	t.crons = make([]*cronexpr.Expression, len(specs))
	for i, spec := range specs {
		if t.crons[i], err = cronexpr.Parse(spec); err != nil {
			return t, err
		}
	}
	return t, nil
}

// next returns the first launch after a time, or 0 if there is none.
func (t timetable) next(after model.Instant) (first model.Instant) {
	for _, cron := range t.crons {
		if at := model.At(next(cron, after.Time().In(t.zone))); at != 0 && (first == 0 || at < first) {
			first = at
		}
	}
	return first
}

// next shows the cron one stretch of the zone at a time, each as a fixed offset, so it
// never meets a change of the clocks. A time that they skip is not launched. One that
// they repeat is launched once, unless the cron runs every hour and would pause instead.
func next(cron *cronexpr.Expression, after time.Time) time.Time {
	for within := after; ; {
		_, offset := within.Zone()
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) { // the time package ends a leap year a day early
			end = end.Add(24 * time.Hour)
		}
		at := cron.Next(after.In(time.FixedZone("", offset)))
		_, earlier := start.Add(-time.Second).Zone()
		fresh := start.Add(time.Duration(earlier-offset) * time.Second)
		switch {
		case at.IsZero():
			return at
		case !end.IsZero() && !at.Before(end):
			within, after = end, end.Add(-time.Nanosecond)
		case at.Before(fresh) && !hourly(cron, at):
			after = fresh.Add(-time.Nanosecond)
		default:
			return at
		}
	}
}

// hourly reports whether the cron matches this minute and second in every hour of the day.
func hourly(cron *cronexpr.Expression, at time.Time) bool {
	for hour := range 24 {
		other := at.Add(time.Duration(hour-at.Hour()) * time.Hour)
		if !cron.Next(other.Add(-time.Second)).Equal(other) {
			return false
		}
	}
	return true
}
