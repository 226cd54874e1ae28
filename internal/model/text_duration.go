package model

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// A TextDuration is a duration that the API shows as text such as "1h0m0s", or "" for none,
// and takes as that or as nanoseconds.
type TextDuration time.Duration

func (d TextDuration) String() string { return time.Duration(d).String() }

// MarshalJSON writes the text.
func (d TextDuration) MarshalJSON() ([]byte, error) {
	if d == 0 {
		return []byte(`""`), nil
	}
	return json.Marshal(d.String())
}

// UnmarshalJSON reads either form.
func (d *TextDuration) UnmarshalJSON(value []byte) error {
	if nanoseconds, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		*d = TextDuration(nanoseconds)
		return nil
	}
	var text string
	if err := json.Unmarshal(value, &text); err != nil || text == "" {
		*d = 0
		return err
	}
	parsed, err := time.ParseDuration(text)
	*d = TextDuration(parsed)
	return err
}
