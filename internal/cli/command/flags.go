package command

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Flags are a command's flags. Help leaves out those with no usage text.
type Flags struct {
	*flag.FlagSet
	// EndAtArguments says that the arguments hold another program's flags, which may look like this one's.
	EndAtArguments bool

	general  []string
	refusal  error
	warnings []string
}

func newFlags() *Flags {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return &Flags{FlagSet: set}
}

// General marks the flags that define declares as common to many commands, which
// help lists after a command's own.
func (f *Flags) General(define func()) {
	before := f.names()
	define()
	for _, name := range f.names() {
		if !slices.Contains(before, name) {
			f.general = append(f.general, name)
		}
	}
}

// List defines a flag that may be repeated.
func (f *Flags) List(name, usage string) *[]string {
	var values []string
	f.Func(name, usage, func(value string) error {
		values = append(values, value)
		return nil
	})
	return &values
}

// Pairs defines a flag that takes key=value, and may be repeated.
func (f *Flags) Pairs(name, usage string) map[string]string {
	pairs := map[string]string{}
	f.Func(name, usage, func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return errors.New("want key=value")
		}
		pairs[key] = value
		return nil
	})
	return pairs
}

// Refuse defines a flag of Nomad's without which the command would do something
// other than what was asked. It stops the parse, so it need not know of a value.
func (f *Flags) Refuse(name, reason string) {
	f.BoolFunc(name, "", func(value string) error {
		if value != "false" {
			f.refusal = fmt.Errorf("-%s is not supported: %s", name, reason)
		}
		return f.refusal
	})
}

// Ignore defines a switch of Nomad's that the command can safely do without, and warns of it.
func (f *Flags) Ignore(name, reason string) {
	f.BoolFunc(name, "", func(value string) error {
		if value != "false" {
			f.warnings = append(f.warnings, fmt.Sprintf("-%s has no effect: %s", name, reason))
		}
		return nil
	})
}

// Given reports whether the command line set a flag.
func (f *Flags) Given(name string) (found bool) {
	f.Visit(func(each *flag.Flag) { found = found || each.Name == name })
	return found
}

// Reapply sets the flags that were given again, as define declares them over the present settings.
func (f *Flags) Reapply(define func(*flag.FlagSet)) {
	var present flag.FlagSet
	define(&present)
	f.Visit(func(given *flag.Flag) {
		if present.Lookup(given.Name) != nil {
			_ = present.Set(given.Name, given.Value.String()) // it has been parsed once
		}
	})
}

func (f *Flags) parse(args []string) error {
	err := f.Parse(args)
	if f.refusal != nil {
		return f.refusal
	}
	if err != nil {
		if name, ok := strings.CutPrefix(err.Error(), "flag provided but not defined: "); ok {
			return fmt.Errorf("%w%s", err, Suggest(name, f.names()))
		}
		return err
	}
	// Else "job stop web -purge" would take the flag for a second job.
	for _, arg := range f.Args() {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if strings.HasPrefix(arg, "-") && f.Lookup(name) != nil && !f.EndAtArguments && !slices.Contains(args, "--") {
			return fmt.Errorf("put -%s before the arguments", name)
		}
	}
	return nil
}

func (f *Flags) names() (names []string) {
	f.VisitAll(func(each *flag.Flag) { names = append(names, "-"+each.Name) })
	return names
}
