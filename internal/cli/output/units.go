package output

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Time shows an instant in the local zone, or N/A if it is unset.
func Time(t time.Time) string {
	if t.Unix() <= 0 {
		return "N/A"
	}
	return t.Local().Format(time.RFC3339)
}

// Relative shows an instant as seen from now, in at most two units: "3h5m ago".
func Relative(t, now time.Time) string {
	const day = 24 * time.Hour
	units := []struct {
		size time.Duration
		name string
	}{{365 * day, "y"}, {30 * day, "mo"}, {day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}}

	text, used := "", 0
	rest := now.Sub(t).Abs().Round(time.Second)
	for _, unit := range units {
		if count := int64(rest / unit.size); count > 0 && used < 2 {
			text += fmt.Sprint(count, unit.name)
			rest %= unit.size
			used++
		}
	}
	if text != "" && t.After(now) {
		return text + " from now"
	}
	return cmp.Or(text, "0s") + " ago"
}

// Megabytes shows a size in the binary unit that suits it.
func Megabytes(mb int64) string { return humanize.IBytes(uint64(max(mb, 0)) << 20) }
