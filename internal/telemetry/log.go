// Package telemetry is what an agent tells of itself: its log and its metrics.
package telemetry

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
)

// moduleKey is the attribute that names the part of the agent that speaks.
const moduleKey = "component"

// A Log writes each record, laid out as Nomad's are, to the agent's output and to every monitor.
type Log struct {
	own     hclog.Logger
	places  *outputs // of own
	located bool     // records name their source line

	editing sync.Mutex
	outputs atomic.Pointer[[]hclog.Logger] // own first
}

// NewLog returns a log that writes from a level up.
func NewLog(to io.Writer, level slog.Level, json bool) *Log {
	l := &Log{own: newOutput(to, level, json)}
	l.outputs.Store(&[]hclog.Logger{l.own})
	return l
}

func newOutput(to io.Writer, level slog.Level, json bool) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: to, Level: convert(level), JSONFormat: json})
}

// convert relies on slog's levels being four apart, from trace to off.
func convert(level slog.Level) hclog.Level {
	return min(max(hclog.Info+hclog.Level(level/4), hclog.Trace), hclog.Off)
}

// Logger returns the way to write to the log.
func (l *Log) Logger() *slog.Logger { return slog.New(handler{log: l, module: "agent"}) }

// SetLevel changes what the agent's own output gets.
func (l *Log) SetLevel(level slog.Level) { l.own.SetLevel(convert(level)) }

func (l *Log) editOutputs(edit func([]hclog.Logger) []hclog.Logger) {
	l.editing.Lock()
	defer l.editing.Unlock()
	l.outputs.Store(new(edit(slices.Clone(*l.outputs.Load()))))
}

type handler struct {
	log    *Log
	module string
	group  string // a prefix of keys
	args   []any  // keys and values in turn
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return slices.ContainsFunc(*h.log.outputs.Load(), func(out hclog.Logger) bool { return out.GetLevel() <= convert(level) })
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	h.args = slices.Clip(h.args)
	for attr := range record.Attrs {
		h.add(h.group, attr)
	}
	if h.log.located && record.PC != 0 {
		source := record.Source()
		h.args = append(h.args, "@caller", fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(source.File)), path.Base(source.File), source.Line))
	}
	for _, out := range *h.log.outputs.Load() {
		out.ResetNamed(h.module).Log(convert(record.Level), record.Message, h.args...)
	}
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.args = slices.Clip(h.args)
	for _, attr := range attrs {
		h.add(h.group, attr)
	}
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h *handler) add(group string, attr slog.Attr) {
	switch value := attr.Value.Resolve(); {
	case attr.Key == moduleKey:
		h.module = value.String()
	case value.Kind() == slog.KindGroup:
		for _, member := range value.Group() {
			h.add(group+attr.Key+".", member)
		}
	case value.Kind() == slog.KindAny, value.Kind() == slog.KindDuration:
		h.args = append(h.args, group+attr.Key, value.String()) // which JSON can always hold
	default:
		h.args = append(h.args, group+attr.Key, value.Any())
	}
}
