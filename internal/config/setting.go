package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// A setting is a field of Agent that files and flags can write.
type setting struct {
	path                                       string // the first in its tag
	field                                      reflect.Value
	zero, bytes, large, signed, commas, reload bool // the options of its tag

	at, name string // where and under which name it was last written; empty for the default
	given    []any  // what was written, to tell a change by
}

// settingsOf finds an agent's settings by their dotted paths, such as ports.http.
func settingsOf(a *Agent) map[string]*setting {
	settings := settingsIn(a)
	aliasDocker(settings)
	return settings
}

// settingsIn finds the settings of the struct that block points to.
func settingsIn(block any) map[string]*setting {
	settings := map[string]*setting{}
	addTagged(settings, "", reflect.ValueOf(block).Elem())
	return settings
}

func addTagged(settings map[string]*setting, prefix string, structure reflect.Value) {
	for field, value := range structure.Fields() {
		tag, ok := field.Tag.Lookup("setting")
		if field.Anonymous && !ok { // its settings are in the same block
			addTagged(settings, prefix, value)
		}
		if !ok {
			continue
		}
		if value.Kind() == reflect.Struct {
			addTagged(settings, prefix+tag+".", value)
			continue
		}
		parts := strings.Split(tag, ",")
		has := func(option string) bool { return slices.Contains(parts[1:], option) }
		s := &setting{
			field: value, zero: has("zero"), bytes: has("bytes"), large: has("large"), signed: has("signed"), commas: has("commas"), reload: has("reload"),
		}
		for name := range strings.SplitSeq(parts[0], "|") {
			s.path, settings[prefix+name] = cmp.Or(s.path, prefix+name), s
		}
	}
}

// errCannotUnset reports Nomad's rule that a false or 0 leaves an earlier value in place.
var errCannotUnset = errors.New("cannot unset")

// write merges an entry into the field.
func (s *setting) write(e document.Entry) error {
	var err error
	switch field := s.field.Addr().Interface().(type) {
	case *map[string]string:
		err = writeMap(field, e)
	case *map[string]model.HostNetwork:
		err = writeHostNetworks(field, e)
	case *map[string]model.NodeVolume:
		err = writeHostVolumes(field, e)
	case *map[string]AuditSink:
		err = writeNamed(field, e)
	case *map[string]AuditFilter:
		err = writeNamed(field, e)
	case *[]Keyring:
		err = writeKeyrings(field, e)
	case *Blocks:
		if len(e.Values) > 0 {
			return errors.New("must be a block, or a list of them")
		}
		if e.Shape == document.Block {
			*field = append(*field, e)
		}
	case *[]string:
		switch {
		case e.Shape == document.Block:
			return errors.New("must be a list")
		case s.commas:
			*field = splitCommas(strings.Join(e.Values, ","))
		default:
			*field = append(*field, e.Values...)
		}
	default:
		if e.Shape != document.Single {
			return errors.New("must be a single value")
		}
		if e.Values[0] == "" {
			return nil
		}
		value, err := s.parse(e.Values[0])
		if err != nil {
			return fmt.Errorf("%w, not %q", err, e.Values[0])
		}
		if value.IsZero() && !s.zero {
			if s.at != "" {
				return errCannotUnset
			}
			return nil
		}
		s.field.Set(value.Convert(s.field.Type()))
	}
	if err == nil {
		s.at, s.given = e.At, append(s.given, e.Values, document.Values(e.Entries))
	}
	return err
}

func writeMap(field *map[string]string, e document.Entry) error {
	if len(e.Values) > 0 {
		return errors.New(`must be a block of name = "value"`)
	}
	for _, pair := range e.Entries {
		if pair.Shape != document.Single || pair.Name == "" {
			return fmt.Errorf("must give each name a single value, which %q does not", pair.Name)
		}
		if *field == nil {
			*field = map[string]string{}
		}
		(*field)[pair.Name] = pair.Values[0]
	}
	return nil
}

// parse reads text as the field's type.
func (s *setting) parse(text string) (reflect.Value, error) {
	result := func(value any, ok bool, want string) (reflect.Value, error) {
		if !ok {
			return reflect.Value{}, errors.New("must be " + want)
		}
		return reflect.ValueOf(value), nil
	}
	switch s.field.Interface().(type) {
	case bool:
		b, err := strconv.ParseBool(text)
		return result(b, err == nil, "true or false")
	case time.Duration:
		d, err := time.ParseDuration(text)
		return result(d, err == nil && d >= 0, `a duration such as "30s"`)
	case slog.Level:
		level, ok := ParseLogLevel(text)
		return result(level, ok, "TRACE, DEBUG, INFO, WARN, ERROR or OFF")
	case Port:
		n, ok := wholeNumber(text, math.MinInt32, maxPort)
		return result(max(Port(n), Closed), ok, "a port up to 65535, or -1 for none")
	case IDRanges:
		_, err := IDRanges(text).spans()
		return result(text, err == nil, `a list of IDs such as "0,10-15"`)
	case float64:
		f, err := strconv.ParseFloat(text, 64)
		return result(f, err == nil && f >= 0 && f <= math.MaxInt32, "a number that is not negative")
	case uint64:
		n, ok := document.ParseSize(text)
		return result(n, ok, `a size such as "100GB"`)
	case int, int64:
		if s.bytes {
			n, ok := document.ParseSize(text)
			return result(n, ok && n <= math.MaxInt32, `a size below 2 GiB, such as "1MB"`)
		}
		least, most := 0, math.MaxInt32
		if s.signed {
			least = -1
		} else if s.large {
			most = 1 << 50
		}
		n, ok := wholeNumber(text, least, most)
		return result(n, ok, fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return reflect.ValueOf(text), nil
}

// wholeNumber also takes 8000.0 and 1e+06, as programs that write JSON spell them.
func wholeNumber(text string, least, most int) (int, bool) {
	f, err := strconv.ParseFloat(text, 64)
	return int(f), err == nil && f == math.Trunc(f) && f >= float64(least) && f <= float64(most)
}

// splitCommas never returns nil, which would mean that the list was not set.
func splitCommas(text string) []string {
	items := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
