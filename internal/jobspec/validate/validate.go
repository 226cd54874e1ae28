// Package validate holds the rules that a job's spec must meet. Where scripts
// may match on a message, it has Nomad's key phrase.
package validate

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/internal/jobspec/diag"
	"github.com/muster/muster/internal/model"
)

// The limits of a spec. docs/jobs.md states them.
const (
	MaxNameLength = 512

	maxTaskName = 200 // leaves room for a log file's suffix within 255 bytes
	maxCount    = model.MaxCount
	maxAmount   = 1<<31 - 1 // of any resource, so that no sum overflows
	maxPort     = 65535
)

// A place is a pointer to a part of the spec. Rules name their subject this way
// because it costs nothing until one fails.
type place any

type finding struct {
	at      place
	message string
	warning bool
}

type checker struct {
	spec             *model.JobSpec
	findings         []finding
	errors, warnings int
	lenient          bool
}

// Job reports all that is wrong with a spec. The origin may be nil.
func Job(spec *model.JobSpec, origin *diag.Origin, report *diag.Report) {
	c := &checker{spec: spec}
	c.job()
	if len(c.findings) == 0 {
		return
	}
	paths := map[place][]diag.Step{}
	for _, f := range c.findings {
		paths[f.at] = nil
	}
	locate(reflect.ValueOf(spec), nil, paths)
	for _, f := range c.findings {
		tell := report.Errorf
		if f.warning {
			tell = report.Warnf
		}
		tell(origin.Find(paths[f.at]), "%s%s", c.owner(paths[f.at]), f.message)
	}
}

// advise turns the failures of some rules into warnings: Nomad lets such a job
// through, so a file that works there must not be refused here.
func (c *checker) advise(rules func()) {
	c.lenient = true
	rules()
	c.lenient = false
}

func (c *checker) fail(at place, format string, args ...any) {
	if c.lenient {
		c.warn(at, format, args...)
	} else if c.errors++; c.errors <= diag.MaxMessages+1 {
		c.findings = append(c.findings, finding{at: at, message: fmt.Sprintf(format, args...)})
	}
}

func (c *checker) warn(at place, format string, args ...any) {
	if c.warnings++; c.warnings <= diag.MaxMessages+1 {
		c.findings = append(c.findings, finding{at: at, message: fmt.Sprintf(format, args...), warning: true})
	}
}

// must fails unless the rule holds.
func (c *checker) must(holds bool, at place, format string, args ...any) {
	if !holds {
		c.fail(at, format, args...)
	}
}

// oneOf fails unless the value is among the choices. An empty choice makes it optional.
func (c *checker) oneOf(value *string, complaint string, choices ...string) {
	if slices.Contains(choices, *value) {
		return
	}
	named := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return choice == "" })
	hint := c.suggest(*value, slices.Values(named))
	if hint == "" {
		hint = "; use one of " + strings.Join(named, ", ")
	}
	c.fail(value, "%s %q%s", complaint, *value, hint)
}

// suggest spares the search once the messages are too many to be shown.
func (c *checker) suggest(word string, choices iter.Seq[string]) string {
	if max(c.errors, c.warnings) > diag.MaxMessages {
		return ""
	}
	return diag.Suggest(word, choices)
}

// locate fills in the path to each place that is a key of paths.
func locate(v reflect.Value, path []diag.Step, paths map[place][]diag.Step) {
	if v.CanAddr() {
		at := v.Addr()
		if v.Kind() == reflect.String { // oneOf takes every kind of string as a plain one
			at = at.Convert(reflect.TypeFor[*string]())
		}
		if _, wanted := paths[at.Interface()]; wanted {
			paths[at.Interface()] = slices.Clone(path)
		}
	}
	switch v.Kind() {
	case reflect.Pointer:
		locate(v.Elem(), path, paths)
	case reflect.Struct:
		for field, value := range v.Fields() {
			locate(value, append(path, diag.Step{Field: field.Name}), paths)
		}
	case reflect.Slice:
		element := slices.Clone(path)
		for i := range v.Len() {
			element[len(element)-1].Index = i
			locate(v.Index(i), element, paths)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			locate(value, append(path, diag.Step{Field: key.String()}), paths)
		}
	}
}

// owner names the group and task that a path leads through.
func (c *checker) owner(path []diag.Step) string {
	if len(path) == 0 || path[0].Field != "TaskGroups" {
		return ""
	}
	group := c.spec.TaskGroups[path[0].Index]
	if len(path) == 1 || path[1].Field != "Tasks" {
		return fmt.Sprintf("group %q: ", group.Name)
	}
	return fmt.Sprintf("group %q, task %q: ", group.Name, group.Tasks[path[1].Index].Name)
}

// A set finds repeats. The zero value is ready, and holds its first member without allocating.
type set[T comparable] struct {
	first T
	used  bool
	rest  map[T]bool
}

// add reports whether the member is new.
func (s *set[T]) add(member T) bool {
	switch {
	case !s.used:
		s.first, s.used = member, true
		return true
	case member == s.first || s.rest[member]:
		return false
	case s.rest == nil:
		s.rest = map[T]bool{}
	}
	s.rest[member] = true
	return true
}

// isName reports whether the text is 1 to 128 letters, digits and the extra characters.
func isName(text, extra string) bool {
	return text != "" && len(text) <= 128 && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(extra, r)
	})
}
