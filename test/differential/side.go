package differential

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// patience only bounds how long a broken test takes to say so.
const patience = time.Minute

// A Side is one of the two programs.
type Side struct {
	URL string
	// Vars are what ${NAME} stands for in a request. A reply's values are turned back into
	// their names, so each side may have its own IDs, addresses and folders.
	Vars map[string]string
	// Wrapping, if set, matches what an error's text has besides its meaning.
	Wrapping *regexp.Regexp
}

// A reply has as its body the decoded JSON, or else the text.
type reply struct {
	status int
	header http.Header
	body   any
}

// take carries out a step.
func (s *Side) take(ctx context.Context, step *step) (r reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for r, err = s.send(ctx, step); err == nil && !s.fits(r, step.until); r, err = s.send(ctx, step) {
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < time.Second {
			return r, fmt.Errorf("the reply never had %v: %d %s", step.until, r.status, show(r.body))
		}
		time.Sleep(20 * time.Millisecond)
	}
	if err != nil {
		return r, err
	}
	for _, order := range step.sorts {
		list, _ := r.field(order.first).([]any)
		for _, key := range slices.Backward(strings.Fields(order.rest)) {
			slices.SortStableFunc(list, func(a, b any) int { return cmp.Compare(s.name(text(find(a, key))), s.name(text(find(b, key)))) })
		}
	}
	for _, let := range step.lets {
		if s.Vars[let.first] = text(r.field(s.expand(let.rest))); s.Vars[let.first] == "" {
			return r, fmt.Errorf("the reply has no %s: %d %s", let.rest, r.status, show(r.body))
		}
	}
	return r, nil
}

// client shows redirects and encodings as they are.
var client = http.Client{
	Transport:     &http.Transport{DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s *Side) send(ctx context.Context, step *step) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, step.method, s.URL+s.expand(step.path), strings.NewReader(s.expand(step.body)))
	if err != nil {
		return reply{}, err
	}
	for name, value := range step.headers {
		request.Header.Set(name, s.expand(value))
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	r := reply{status: response.StatusCode, header: response.Header}
	if step.pick != nil && r.status == http.StatusOK {
		for stream := decoder(response.Body); err == nil && !s.fits(r, step.pick); {
			r.body = nil
			err = stream.Decode(&r.body)
		}
		return r, err
	}
	body, err := io.ReadAll(response.Body)
	switch r.body = string(body); {
	case err != nil:
	case json.Valid(body):
		err = decoder(strings.NewReader(string(body))).Decode(&r.body)
	case strings.Contains(r.header.Get("Content-Type"), "version=0.0.4"):
		r.body = labelsByMetric(string(body))
	case r.status >= http.StatusBadRequest && s.Wrapping != nil:
		r.body = s.Wrapping.ReplaceAllString(string(body), "")
	}
	return r, err
}

var (
	series = regexp.MustCompile(`(?m)^(\w+)(.*)`)
	label  = regexp.MustCompile(`[{,](\w+)="`)
)

// labelsByMetric keeps of Prometheus's text what dashboards depend on: the names of metrics and of their labels.
func labelsByMetric(exposition string) map[string]any {
	metrics := map[string]any{}
	for _, line := range series.FindAllStringSubmatch(exposition, -1) {
		if metrics[line[1]] == nil {
			metrics[line[1]] = map[string]any{}
		}
		for _, name := range label.FindAllStringSubmatch(line[2], -1) {
			metrics[line[1]].(map[string]any)[name[1]] = true
		}
	}
	return metrics
}

func decoder(from io.Reader) *json.Decoder {
	d := json.NewDecoder(from)
	d.UseNumber()
	return d
}

func (s *Side) fits(r reply, conditions []pair) bool {
	return !slices.ContainsFunc(conditions, func(c pair) bool {
		value := text(r.field(s.expand(c.first)))
		return value != s.expand(c.rest) && (c.rest != "*" || value == "")
	})
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// expand leaves alone what it does not know, which is a job's own interpolation.
func (s *Side) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(name string) string { return cmp.Or(s.Vars[name[2:len(name)-1]], name) })
}

// name undoes expand, longest value first. A short value, such as an index, could be anything's and is left.
func (s *Side) name(text string) string {
	const shortest = 8
	for _, name := range slices.SortedFunc(maps.Keys(s.Vars), func(a, b string) int {
		return cmp.Or(len(s.Vars[b])-len(s.Vars[a]), cmp.Compare(a, b))
	}) {
		if value := s.Vars[name]; len(value) >= shortest {
			text = strings.ReplaceAll(text, value, "${"+name+"}")
		}
	}
	return text
}

func (r reply) field(path string) any {
	if name, ok := strings.CutPrefix(path, "header."); ok {
		return r.header.Get(name)
	}
	if path == "status" {
		return r.status
	}
	return find(r.body, path)
}

// find returns nil where the path leads nowhere.
func find(value any, path string) any {
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		i, err := strconv.Atoi(part)
		if key, wanted, ok := strings.Cut(part, "="); ok {
			i, err = slices.IndexFunc(list, func(item any) bool { return text(find(item, key)) == wanted }), nil
		}
		if part == "*" && len(object) > 0 {
			part = slices.Min(slices.Collect(maps.Keys(object)))
		}
		if value = object[part]; err == nil && 0 <= i && i < len(list) {
			value = list[i]
		}
	}
	return value
}

func text(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
