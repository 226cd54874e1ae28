package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/document"
)

// writeNamed takes blocks that are labelled with their names. A later one replaces its namesake.
func writeNamed[T any](field *map[string]T, e document.Entry) error {
	if !areBlocks(e) {
		return errors.New(`must be a block with a name, as in "NAME" { … }`)
	}
	for _, named := range e.Entries {
		var block T
		if err := writeLabelled(settingsIn(&block), named); err != nil {
			return err
		}
		if *field == nil {
			*field = map[string]T{}
		}
		(*field)[named.Name] = block
	}
	return nil
}

// areBlocks reports whether an entry holds nothing but labelled blocks.
func areBlocks(e document.Entry) bool {
	return len(e.Values) == 0 && !slices.ContainsFunc(e.Entries, func(inner document.Entry) bool { return inner.Shape != document.Block })
}

// writeLabelled writes one labelled block. It starts empty, so a false or 0 in it has nothing to undo.
func writeLabelled(settings map[string]*setting, block document.Entry) error {
	for _, pair := range block.Entries {
		name := strings.ToLower(pair.Name)
		if settings[name] == nil {
			return fmt.Errorf("%q has no setting %q; it has %s", block.Name, pair.Name, strings.Join(slices.Sorted(maps.Keys(settings)), ", "))
		}
		settings[name].zero = true
		if err := settings[name].write(pair); err != nil {
			return fmt.Errorf("%q: %s %w", block.Name, name, err)
		}
	}
	return nil
}
