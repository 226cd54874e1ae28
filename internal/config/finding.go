package config

import "errors"

// A Verdict says what becomes of a setting.
type Verdict int

// The verdicts. With either of the last two, the agent does not start.
const (
	Noted   Verdict = iota // it is honoured, but not quite as its author may expect
	Ignored                // it is Nomad's or Consul's, and has no effect here
	Refused                // it is Nomad's or Consul's, and running without it or as it says would be unsafe
	Invalid                // it is misspelt or malformed
)

func (v Verdict) String() string { return [...]string{"noted", "ignored", "refused", "invalid"}[v] }

// Fatal reports whether the verdict keeps an agent from starting.
func (v Verdict) Fatal() bool { return v >= Refused }

// A Finding is one thing that is wrong with a configuration, or worth knowing of it.
// It never holds a secret's value.
type Finding struct {
	Setting string // its dotted path as the files spell it; empty if no one setting is at fault
	At      string // file:line, or a flag; may be empty
	Verdict Verdict
	Problem string // a sentence that names the setting
	Fix     string // empty if there is nothing to do, or if Problem says it
}

func (f Finding) String() string {
	text := f.Problem
	if f.At != "" {
		text = f.At + ": " + text
	}
	if f.Fix != "" {
		text += "; " + f.Fix
	}
	return text
}

// result turns the findings into what a Load returns.
func (l *loader) result() (_ *Agent, warnings []string, _ error) {
	var faults []error
	for _, f := range l.findings {
		if f.Verdict.Fatal() {
			faults = append(faults, errors.New(f.String()))
		} else {
			warnings = append(warnings, f.String())
		}
	}
	if len(faults) > 0 {
		return nil, warnings, errors.Join(faults...)
	}
	return l.agent, warnings, nil
}
