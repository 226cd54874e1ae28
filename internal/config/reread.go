package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// rereading completes a loader's result with the way to read the same files and flags again.
func rereading(read func() *loader) (*Agent, []string, error) {
	first := read()
	first.agent.Reread = func() (*Agent, []string, error) {
		next := read()
		next.findings = slices.DeleteFunc(next.findings, func(f Finding) bool { // those were given at the start
			return !f.Verdict.Fatal() && slices.ContainsFunc(first.findings, func(old Finding) bool { return old.Problem == f.Problem })
		})
		next.noteRestarts(first)
		return next.result()
	}
	return first.result()
}

// remember records what the files and flags say, before anything is derived from it.
func (l *loader) remember() {
	for _, s := range l.named {
		if s.field.Comparable() {
			s.given = []any{s.field.Interface()}
		}
	}
}

// noteRestarts names each setting that is not as the agent was started with, and that a reload does not apply.
func (l *loader) noteRestarts(started *loader) {
	noted := map[*setting]bool{} // one may have several names
	for _, name := range slices.Sorted(maps.Keys(l.named)) {
		now, then := l.named[name], started.named[name]
		if now.reload || noted[now] || reflect.DeepEqual(now.given, then.given) {
			continue
		}
		noted[now] = true
		name = cmp.Or(now.name, then.name, name)
		l.report(Finding{Setting: name, Verdict: Noted, Problem: name + " has changed, which takes a restart"})
	}
}
