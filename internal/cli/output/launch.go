package output

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"
)

// NextLaunch says when a periodic job is next due.
func NextLaunch(job *api.Job, now time.Time) string {
	switch {
	case job.Stop != nil && *job.Stop:
		return "none (job stopped)"
	case job.Periodic.Enabled != nil && !*job.Periodic.Enabled:
		return "none (disabled)"
	}
	zone, err := job.Periodic.GetLocation()
	if err != nil {
		return fmt.Sprintf("unknown (%v)", err)
	}
	// Each expression is asked alone, since Next lets one that has run out hide the others.
	var first time.Time
	for _, spec := range append([]string{specOf(job.Periodic)}, job.Periodic.Specs...) {
		next, err := (&api.PeriodicConfig{SpecType: new(api.PeriodicSpecCron), Spec: &spec}).Next(now.In(zone))
		if err != nil {
			return fmt.Sprintf("unknown (%v)", err)
		}
		if !next.IsZero() && (first.IsZero() || next.Before(first)) {
			first = next
		}
	}
	if first.IsZero() {
		return "none"
	}
	return Upcoming(first, now)
}

func specOf(periodic *api.PeriodicConfig) string {
	if periodic.Spec == nil {
		return ""
	}
	return *periodic.Spec
}

// Upcoming shows an instant in its own zone, and how far off it is.
func Upcoming(t, now time.Time) string {
	return fmt.Sprintf("%s (%s from now)", t.Format(time.RFC3339), t.Sub(now).Round(time.Second))
}
