package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

// A finder resolves what a user typed to the one object whose ID starts with it.
type finder[T any] struct {
	noun  string
	list  watch.Query[[]T]
	id    func(T) string
	uuid  bool
	table func(*output.Printer, []T) // shows the candidates if there are several
}

// noMatch is the error for a prefix that fits nothing.
type noMatch struct{ noun, prefix, hint string }

func (e noMatch) Error() string {
	return fmt.Sprintf("No %s(s) with prefix or ID %q found%s", e.noun, e.prefix, e.hint)
}

func (f finder[T]) find(c *remoteCall, prefix string) (found T, err error) {
	sent := prefix
	if f.uuid {
		if sent, err = f.uuidPrefix(prefix); err != nil {
			return found, err
		}
	} else if prefix == "" { // as from an unset shell variable; it must not pick the only job
		return found, noMatch{noun: f.noun, prefix: prefix}
	}
	matches, _, err := f.list(&api.QueryOptions{Prefix: sent})
	if err != nil {
		return found, fmt.Errorf("looking for %s %q: %w", f.noun, prefix, err)
	}
	matches = slices.DeleteFunc(matches, func(m T) bool { return !strings.HasPrefix(f.id(m), prefix) })
	if slices.ContainsFunc(matches, func(m T) bool { return f.id(m) == prefix }) {
		matches = slices.DeleteFunc(matches, func(m T) bool { return f.id(m) != prefix })
	}
	switch len(matches) {
	case 0:
		return found, noMatch{f.noun, prefix, f.suggest(prefix)}
	case 1:
		return matches[0], nil
	}
	c.Err.Linef("Prefix %q matched multiple %s\n", prefix, english.PluralWord(len(matches), f.noun, ""))
	f.table(c.Err, matches)
	return found, command.Exit(1)
}

// maxNames bounds the lists that suggestions and completions are drawn from.
const maxNames = 1000

// suggest returns a clause with the name that was probably meant, if there is one.
func (f finder[T]) suggest(typo string) string {
	if f.uuid {
		return ""
	}
	all, _, _ := f.list(&api.QueryOptions{PerPage: maxNames}) // a hint can be done without
	var names []string
	for _, each := range all {
		names = append(names, f.id(each))
	}
	return command.Suggest(typo, names)
}

// uuidPrefix cuts a prefix to whole bytes, which is all that the API takes.
func (f finder[T]) uuidPrefix(prefix string) (string, error) {
	const shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
	for i, r := range prefix {
		if i >= len(shape) || (shape[i] == '-') != (r == '-') || !strings.ContainsRune("0123456789abcdef-", r) {
			return "", noMatch{noun: f.noun, prefix: prefix}
		}
	}
	digits := len(prefix) - strings.Count(prefix, "-")
	if digits < 2 {
		return "", errors.New("an ID prefix needs at least two characters")
	}
	return strings.TrimSuffix(prefix[:len(prefix)-digits%2], "-"), nil
}
