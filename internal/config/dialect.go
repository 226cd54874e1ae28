package config

import "github.com/muster/muster/internal/document"

// A Dialect is the program whose names a configuration uses. muster's own is Nomad's.
type Dialect string

// The dialects.
const (
	NomadDialect  Dialect = "nomad"
	ConsulDialect Dialect = "consul"
)

func (d Dialect) newLoader() *loader {
	if d == ConsulDialect {
		return newConsulLoader()
	}
	return newLoader()
}

// Check reads an agent's files and folders, in order, and returns all that there is to say
// of them. The agent is nil if a finding is fatal.
func Check(dialect Dialect, paths ...string) (*Agent, []Finding) {
	l := (&flags{dialect: dialect, paths: paths}).read()
	agent, _, _ := l.result()
	return agent, l.findings
}

// LoadFiles is Check with the results of a Load.
func LoadFiles(dialect Dialect, paths ...string) (*Agent, []string, error) {
	return (&flags{dialect: dialect, paths: paths}).read().result()
}

// CheckFragment is Check for a part of a configuration, or one that is meant for another machine: it judges each
// setting by itself, and not whether an agent would start here. Nothing in the agent that it returns is resolved.
func CheckFragment(dialect Dialect, entries []document.Entry) (*Agent, []Finding) {
	l := dialect.newLoader()
	l.merge("", entries)
	return l.agent, l.findings
}
