package registration

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"

	"github.com/muster/muster/internal/document"
)

// FromBlocks reads the service or check blocks of configuration files, and refuses any that could not be registered.
func FromBlocks[T Service | Check](blocks []document.Entry) (definitions []*T, _ error) {
	var faults []error
	for _, block := range blocks {
		if block.Shape == document.List && len(block.Values) == 0 {
			continue
		}
		definition := new(T)
		if err := fromBlock(block, definition); err != nil {
			faults = append(faults, fmt.Errorf("%s: %s: %w", block.At, block.Name, err))
		}
		definitions = append(definitions, definition)
	}
	return definitions, errors.Join(faults...)
}

func fromBlock[T Service | Check](block document.Entry, definition *T) error {
	if block.Shape != document.Block {
		return errors.New("it must be a block")
	}
	var seen mapstructure.Metadata
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: definition, Metadata: &seen, WeaklyTypedInput: true, Squash: true, DecodeHook: readDuration,
		MatchName: func(key, field string) bool { return strings.EqualFold(strings.ReplaceAll(key, "_", ""), field) },
	})
	if err == nil {
		err = decoder.Decode(document.Values(block.Entries))
	}
	if err != nil {
		return err
	}
	if len(seen.Unused) > 0 {
		return fmt.Errorf("unknown setting %q", slices.Min(seen.Unused))
	}
	switch definition := any(definition).(type) {
	case *Service:
		_, _, err = definition.Compile()
	case *Check:
		_, err = definition.Compile()
	}
	return err
}

func readDuration(_, to reflect.Type, value any) (any, error) {
	if to != reflect.TypeFor[Duration]() || value == "" {
		return value, nil
	}
	return time.ParseDuration(fmt.Sprint(value))
}
