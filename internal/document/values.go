package document

import (
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Values turns entries into what decoding JSON would give, for content whose shape is
// not known here. A name that comes more than once has a list of its values.
func Values(entries []Entry) map[string]any {
	byName := map[string][]any{}
	for _, e := range entries {
		byName[e.Name] = append(byName[e.Name], e.value())
	}
	values := make(map[string]any, len(byName))
	for name, all := range byName {
		if values[name] = all; len(all) == 1 {
			values[name] = all[0]
		}
	}
	return values
}

func (e Entry) value() any {
	switch e.Shape {
	case Block:
		return Values(e.Entries)
	case Single:
		return e.scalar(e.Values[0])
	}
	list := make([]any, len(e.Values))
	for i, text := range e.Values {
		list[i] = e.scalar(text)
	}
	return list
}

func (e Entry) scalar(text string) any {
	if !e.Bare {
		return text
	}
	if whole, err := strconv.ParseInt(text, 0, 64); err == nil {
		return whole
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number
	}
	return text == "true"
}

// ParseSize reads a number of bytes with its unit, such as "1.5GiB".
func ParseSize(text string) (size uint64, ok bool) {
	size, err := humanize.ParseBytes(text)
	return size, err == nil && !strings.Contains(text, ",") // the library drops commas, and would read "1,5 GB" as 15
}
