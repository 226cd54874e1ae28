// Package model holds muster's nouns and their rules.
//
// A row is immutable once it is stored: to change one, copy it. Field names are
// the stored format as well as the API's, so a field may be added but not renamed.
package model

import (
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:tuple Stamp

// JSON is the dialect of Nomad's API: durations in nanoseconds, null for an
// absent list, and names in any letter case.
var JSON = json.JoinOptions(
	jsonv1.FormatDurationAsNano(true),
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	json.MatchCaseInsensitiveNames(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
)

// A Stamp holds the log indexes at which a row was created and last changed.
type Stamp struct {
	CreateIndex uint64
	ModifyIndex uint64
}

// Indexes lets a table stamp the row.
func (s *Stamp) Indexes() (create, modify *uint64) { return &s.CreateIndex, &s.ModifyIndex }

// An Instant is a time in Unix nanoseconds, or 0 for never. Unlike a time.Time
// it is the same value after a trip through the log.
type Instant int64

// At converts a time.
func At(t time.Time) Instant {
	if t.IsZero() {
		return 0
	}
	return Instant(t.UnixNano())
}

// Now is the present by the wall clock, which may jump. What must last its full time, such as a lease, goes by time.Now.
func Now() Instant { return At(time.Now()) + Instant(skew.Load()) }

var skew atomic.Int64

// SkewClock sets how far Now is ahead of the machine's clock, for a simulation of one that jumps.
func SkewClock(ahead time.Duration) { skew.Store(int64(ahead)) }

// Add returns the instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns how long after earlier i is.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// SecondsUp is the first whole Unix second that is not before the instant.
func (i Instant) SecondsUp() int64 { return (int64(i) + int64(time.Second) - 1) / int64(time.Second) }

// Time converts back, in UTC.
func (i Instant) Time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(i)).UTC()
}

// MarshalJSON writes RFC 3339, or null for never.
func (i Instant) MarshalJSON() ([]byte, error) {
	if i == 0 {
		return []byte("null"), nil
	}
	return i.Time().MarshalJSON()
}

// UnmarshalJSON reads what MarshalJSON writes.
func (i *Instant) UnmarshalJSON(text []byte) error {
	var t time.Time
	err := t.UnmarshalJSON(text)
	*i = At(t)
	return err
}
