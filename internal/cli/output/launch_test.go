package output

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

func TestNextLaunch(t *testing.T) {
	now := time.Date(2030, 6, 1, 12, 0, 0, 0, time.UTC)
	const past = "0 0 1 1 * 2020"
	for want, periodic := range map[string]api.PeriodicConfig{
		"2030-06-01T12:30:00Z (30m0s from now)":       {Spec: new("30 * * * *")},
		"2030-06-01T13:00:00Z (1h0m0s from now)":      {Specs: []string{"@daily", "0 13 * * *", past}},
		"2030-06-02T00:00:00+09:00 (3h0m0s from now)": {Specs: []string{"@daily"}, TimeZone: new("Asia/Tokyo")},
		"none":            {Specs: []string{past}},
		"none (disabled)": {Specs: []string{"@daily"}, Enabled: new(false)},
	} {
		if got := NextLaunch(&api.Job{Periodic: &periodic}, now); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
