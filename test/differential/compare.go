package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A difference is one way in which muster's reply is not the original's.
type difference struct {
	field, kind    string
	original, ours any
}

// A comparison gathers the differences between two replies to a request.
type comparison struct {
	original, ours *Side
	found          []difference
}

func (c *comparison) note(field, kind string, original, ours any) {
	c.found = append(c.found, difference{field, kind, original, ours})
}

func (c *comparison) replies(original, ours reply) {
	if original.status != ours.status {
		c.note("status", fmt.Sprintf("%d>%d", original.status, ours.status), original.body, ours.body)
		if min(original.status, ours.status) < http.StatusBadRequest {
			return
		}
	}
	c.values("header", headersOf(original), headersOf(ours))
	theirText, isText := original.body.(string)
	if ourText, ok := ours.body.(string); ok && isText && ours.status >= http.StatusBadRequest {
		// Scripts look for the original's words. muster may say more.
		if theirText, ourText = c.original.mask(theirText), c.ours.mask(ourText); !strings.Contains(ourText, strings.TrimSpace(theirText)) {
			c.note("error", "text", theirText, ourText)
		}
		return
	}
	c.values("", original.body, ours.body)
}

// headersOf leaves out those that only carry the reply.
func headersOf(r reply) map[string]any {
	headers := map[string]any{}
	for name, values := range r.header {
		if name != "Date" && name != "Content-Length" {
			headers[name] = strings.Join(values, ", ")
		}
	}
	return headers
}

func (c *comparison) values(field string, original, ours any) {
	switch theirs := original.(type) {
	case map[string]any:
		if mine, ok := ours.(map[string]any); ok {
			c.objects(field, c.original.maskKeys(theirs), c.ours.maskKeys(mine))
			return
		}
	case []any:
		if mine, ok := ours.([]any); ok {
			c.lists(field, theirs, mine)
			return
		}
	}
	switch {
	case original != nil && ours == nil:
		c.note(field, "null", original, ours)
	case reflect.TypeOf(original) != reflect.TypeOf(ours):
		c.note(field, "type", original, ours)
	case c.original.essence(field, original) != c.ours.essence(field, ours):
		c.note(field, "value", c.original.mask(text(original)), c.ours.mask(text(ours)))
	}
}

// lists pairs items by place, or by name if some are lacking, so that one gap is one difference.
func (c *comparison) lists(field string, original, ours []any) {
	if len(original) != len(ours) {
		if theirs, mine := byName(original), byName(ours); theirs != nil && mine != nil {
			c.objects(field, theirs, mine)
			return
		}
		c.note(field, "length", original, ours)
	}
	for i := range min(len(original), len(ours)) {
		c.values(field+"[]", original[i], ours[i])
	}
}

// byName is nil unless each item has a name. A name that comes again gains a prime.
func byName(list []any) map[string]any {
	named := map[string]any{}
	for _, item := range list {
		name := text(find(item, "Name"))
		if name == "" {
			return nil
		}
		for named[name] != nil {
			name += "'"
		}
		named[name] = item
	}
	return named
}

func (c *comparison) objects(field string, original, ours map[string]any) {
	both := maps.Clone(original)
	maps.Copy(both, ours)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		theirs, inOriginal := original[key]
		mine, inOurs := ours[key]
		switch inner := strings.TrimPrefix(field+"."+key, "."); {
		case !inOurs:
			c.note(inner, "missing", theirs, nil)
		case !inOriginal:
			c.note(inner, "extra", nil, mine)
		default:
			c.values(inner, theirs, mine)
		}
	}
}

// essence is what two right answers share: of an index whether it is zero, and of an ID or a time that it is one.
func (s *Side) essence(field string, value any) string {
	if strings.HasSuffix(field, "Index") && text(value) != "0" {
		return "<index>"
	}
	if number, ok := value.(json.Number); ok {
		n, _ := number.Float64()
		for _, unit := range []time.Duration{time.Second, time.Millisecond, time.Nanosecond} {
			if hours := (n*float64(unit) - float64(time.Now().UnixNano())) / float64(time.Hour); -48 < hours && hours < 48 {
				return "<time in " + unit.String() + ">"
			}
		}
		return text(n)
	}
	return s.mask(text(value))
}

var (
	id        = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16}([0-9a-f]{16})?\b`)
	timestamp = regexp.MustCompile(`2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
)

func (s *Side) mask(text string) string {
	return timestamp.ReplaceAllString(id.ReplaceAllString(s.name(text), "<id>"), "<time>")
}

func (s *Side) maskKeys(object map[string]any) map[string]any {
	masked := map[string]any{}
	for key, value := range object {
		masked[s.mask(key)] = value
	}
	return masked
}

func show(value any) string {
	var shown strings.Builder
	out := json.NewEncoder(&shown)
	out.SetEscapeHTML(false)
	_ = out.Encode(value) // it was decoded from JSON
	return fmt.Sprintf("%.300s", strings.TrimSpace(shown.String()))
}
