package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// A setting is a field of Agent that files and flags can write.
type setting struct {
	field               reflect.Value
	zero, bytes, commas bool   // the options of its tag
	at                  string // where it was last written; empty for the default
}

// settingsOf finds an agent's settings by their dotted paths, such as ports.http.
func settingsOf(a *Agent) map[string]*setting {
	settings := map[string]*setting{}
	addTagged(settings, "", reflect.ValueOf(a).Elem())
	aliasDocker(settings)

	// The model's types carry no tags of ours.
	scheduler := &a.Server.DefaultSchedulerConfig
	for name, field := range map[string]any{
		"scheduler_algorithm":                          &scheduler.SchedulerAlgorithm,
		"memory_oversubscription_enabled":              &scheduler.MemoryOversubscriptionEnabled,
		"reject_job_registration":                      &scheduler.RejectJobRegistration,
		"pause_eval_broker":                            &scheduler.PauseEvalBroker,
		"preemption_config.system_scheduler_enabled":   &scheduler.PreemptionConfig.SystemSchedulerEnabled,
		"preemption_config.sysbatch_scheduler_enabled": &scheduler.PreemptionConfig.SysBatchSchedulerEnabled,
		"preemption_config.batch_scheduler_enabled":    &scheduler.PreemptionConfig.BatchSchedulerEnabled,
		"preemption_config.service_scheduler_enabled":  &scheduler.PreemptionConfig.ServiceSchedulerEnabled,
	} {
		settings["server.default_scheduler_config."+name] = &setting{field: reflect.ValueOf(field).Elem(), zero: true}
	}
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
		s := &setting{field: value, zero: has("zero"), bytes: has("bytes"), commas: has("commas")}
		for name := range strings.SplitSeq(parts[0], "|") {
			settings[prefix+name] = s
		}
	}
}

// errCannotUnset reports Nomad's rule that a false or 0 leaves an earlier value in place.
var errCannotUnset = errors.New("cannot unset")

// write merges an entry into the field.
func (s *setting) write(e document.Entry) error {
	switch field := s.field.Addr().Interface().(type) {
	case *map[string]string:
		if err := writeMap(field, e); err != nil {
			return err
		}
	case *map[string]model.HostNetwork:
		if err := writeHostNetworks(field, e); err != nil {
			return err
		}
	case *map[string]model.NodeVolume:
		if err := writeHostVolumes(field, e); err != nil {
			return err
		}
	case *map[string]AuditSink:
		if err := writeNamed(field, e); err != nil {
			return err
		}
	case *map[string]AuditFilter:
		if err := writeNamed(field, e); err != nil {
			return err
		}
	case *[]Keyring:
		if err := writeKeyrings(field, e); err != nil {
			return err
		}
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
	s.at = e.At
	return nil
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

// parse reads text as the field's type. Only a Port can be negative.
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
		n, err := strconv.Atoi(text)
		return result(max(Port(n), Closed), err == nil && n <= maxPort, "a port up to 65535, or -1 for none")
	case float64:
		f, err := strconv.ParseFloat(text, 64)
		return result(f, err == nil && f >= 0 && f <= math.MaxInt32, "a number that is not negative")
	case uint64:
		n, err := humanize.ParseBytes(text)
		return result(n, err == nil, `a size such as "100GB"`)
	case int, int64:
		if s.bytes {
			n, err := humanize.ParseBytes(text)
			return result(n, err == nil && n <= math.MaxInt32, `a size below 2 GiB, such as "1MB"`)
		}
		f, err := strconv.ParseFloat(text, 64) // programs that write JSON spell whole numbers as 8000.0 or 1e+06
		return result(f, err == nil && f == math.Trunc(f) && f >= 0 && f <= math.MaxInt32, "a whole number from 0 to 2147483647")
	}
	return reflect.ValueOf(text), nil
}

// ParseLogLevel reads the name of a level, in any case.
func ParseLogLevel(text string) (slog.Level, bool) {
	level, ok := map[string]slog.Level{
		"TRACE": slog.LevelDebug - 4, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
		"WARN": slog.LevelWarn, "ERR": slog.LevelError, "ERROR": slog.LevelError, "OFF": slog.LevelError + 4,
	}[strings.ToUpper(text)]
	return level, ok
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
