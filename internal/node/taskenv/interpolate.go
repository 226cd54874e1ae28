package taskenv

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxExpansion bounds what one task's references expand to. It is more than Linux passes to a process.
const maxExpansion = 4 << 20

var errExpansion = errors.New("the task's ${...} references expand to more than 4 MiB")

// reference matches an escape, or else a reference with no other inside it.
var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\$\{|\$\{[^{}]*\}`) })

// nameIn returns the name in a reference such as ${a.b}, ${a["b"]} or ${env["A"]}.
func nameIn(reference string) string {
	name := strings.TrimSpace(reference[2 : len(reference)-1])
	object, key, indexed := strings.Cut(name, `["`)
	key, closed := strings.CutSuffix(key, `"]`)
	switch {
	case !indexed || !closed:
		return name
	case object == "env":
		return key
	}
	return object + "." + key
}

// variable is the name under which a reference is looked up: ${NOMAD_PORT_a-b}
// means NOMAD_PORT_a_b, but the shell's ${A:-b} means no variable.
func variable(name string) string { return strings.ReplaceAll(name, "-", "_") }

func (e *Env) lookup(name string) (string, bool) {
	if value, ok := e.node.Property(name); ok {
		return value, true
	}
	if value, ok := e.secrets[name]; ok {
		return value, true
	}
	if name == "node.region" {
		name = "NOMAD_REGION"
	}
	value, ok := e.Vars[variable(name)]
	return value, ok
}

// expand replaces the references that lookup knows, and gives the others, and escapes, to unknown.
func (e *Env) expand(text string, lookup func(string) (string, bool), unknown func(string) string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return unknown(match)
		}
		value, ok := lookup(nameIn(match))
		if !ok {
			return unknown(match)
		}
		if e.budget -= len(value); e.budget < 0 {
			return ""
		}
		return value
	})
}

// lenient leaves unknown references as they are, as Nomad does in env and meta.
func (e *Env) lenient(text string, lookup func(string) (string, bool)) string {
	return e.expand(text, lookup, strings.Clone)
}

// Text resolves the references in one text of the job, and leaves those that it does not know.
func (e *Env) Text(text string) string { return e.lenient(text, e.lookup) }

// Redact hides the values of the task's secret blocks in a message.
func (e *Env) Redact(message string) string {
	for _, secret := range e.secrets {
		if len(secret) > 3 {
			message = strings.ReplaceAll(message, secret, "[redacted]")
		}
	}
	return message
}

// define adds variables that may refer to each other. One that refers to
// itself, as in PATH = "/opt/bin:${PATH}", gets the value that it replaces.
func (e *Env) define(pending map[string]string) error {
	var resolve func(name string) (string, bool)
	resolve = func(name string) (string, bool) {
		if text, ok := pending[variable(name)]; ok {
			delete(pending, variable(name))
			e.Vars[variable(name)] = e.lenient(text, resolve)
		}
		return e.lookup(name)
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		resolve(name)
	}
	if e.budget < 0 {
		return errExpansion
	}
	return nil
}

// Config resolves every string of a config block. There an unknown name is an
// error, and $${ stands for a literal ${.
func (e *Env) Config(block map[string]any) (map[string]any, error) {
	var err error
	resolve := func(text string) string {
		return e.expand(text, e.lookup, func(match string) string {
			if match != "$${" && err == nil {
				err = fmt.Errorf("%s is not set for this task; to pass it on as text, write $$%s in the job file", match, match)
			}
			return "${"
		})
	}
	resolved := mapStrings(block, resolve).(map[string]any)
	if e.budget < 0 {
		return nil, errExpansion
	}
	return resolved, err
}

// mapStrings copies a JSON value with each string changed.
func mapStrings(value any, change func(string) string) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = mapStrings(item, change)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			object[key] = mapStrings(value[key], change)
		}
		return object
	}
	return value
}
