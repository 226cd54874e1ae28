package config

import "github.com/muster/muster/internal/document"

// CheckFragment is Check for a part of a configuration, or one that is meant for another machine:
// it judges each setting by itself, and not whether an agent would start here.
func CheckFragment(dialect Dialect, entries []document.Entry) []Finding {
	_, findings := ReadFragment(dialect, entries)
	return findings
}

// ReadFragment is CheckFragment that also returns what the entries set, over the defaults. Nothing in it is resolved.
func ReadFragment(dialect Dialect, entries []document.Entry) (*Agent, []Finding) {
	l := newLoader()
	if dialect == ConsulDialect {
		l = newConsulLoader()
	}
	l.merge("", entries)
	return l.agent, l.findings
}
