package driver

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
)

// Decode reads a config block into a struct whose fields have `config` tags,
// and refuses each key that none of them takes.
func Decode[T any](driver string, block map[string]any) (config T, err error) {
	var metadata mapstructure.Metadata
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result: &config, Metadata: &metadata, TagName: "config",
		MatchName:        func(key, field string) bool { return key == field },
		WeaklyTypedInput: true, DecodeHook: mapstructure.DecodeHookFuncKind(spellBool),
	})
	if err != nil {
		return config, err
	}
	// One key at a time, so that the error can name it in a sentence.
	for _, key := range slices.Sorted(maps.Keys(block)) {
		if err := decoder.Decode(map[string]any{key: block[key]}); err != nil {
			if field, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
				err = field.Unwrap()
			}
			return config, BadConfig(fmt.Errorf("%s cannot use the value of %q: %w", driver, key, err))
		}
	}
	if len(metadata.Unused) > 0 {
		return config, BadConfig(fmt.Errorf(`%s does not support the config key "%s"`, driver, strings.Join(metadata.Unused, `" or "`)))
	}
	return config, nil
}

// spellBool gives "true" as HCL does, where the library would give "1".
func spellBool(_, to reflect.Kind, value any) (any, error) {
	if b, ok := value.(bool); ok && to == reflect.String {
		return strconv.FormatBool(b), nil
	}
	return value, nil
}
