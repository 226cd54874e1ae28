package telemetry

import (
	"bytes"
	"log/slog"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"
)

// maxUnread is how many bytes of log wait for a monitor's reader. Later lines are dropped, and counted.
const maxUnread = 1 << 20

// A Monitor holds the log for one reader, and never makes the agent wait for it.
type Monitor struct {
	log   *Log
	out   hclog.Logger
	json  bool
	ready chan struct{}

	mu      sync.Mutex
	unread  bytes.Buffer
	dropped int
}

// Monitor follows the log from now on, at a level of its own. Close the result.
func (l *Log) Monitor(level slog.Level, json bool) *Monitor {
	m := &Monitor{log: l, json: json, ready: make(chan struct{}, 1)}
	m.out = newOutput(m, level, json)
	l.editOutputs(func(outputs []hclog.Logger) []hclog.Logger { return append(outputs, m.out) })
	return m
}

// Write takes one whole record.
func (m *Monitor) Write(record []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unread.Len() < maxUnread {
		m.unread.Write(record)
	} else {
		m.dropped++
	}
	select {
	case m.ready <- struct{}{}:
	default:
	}
	return len(record), nil
}

// Ready delivers when there may be something to take.
func (m *Monitor) Ready() <-chan struct{} { return m.ready }

// Take returns the lines since the last call, and then a warning if any were dropped.
func (m *Monitor) Take() []byte {
	m.mu.Lock()
	lines, dropped := m.unread, m.dropped
	m.unread, m.dropped = bytes.Buffer{}, 0
	m.mu.Unlock()
	if dropped > 0 {
		newOutput(&lines, slog.LevelWarn, m.json).Named("monitor").Warn("the reader is too slow", "dropped", dropped)
	}
	return lines.Bytes()
}

// Close stops following the log.
func (m *Monitor) Close() {
	m.log.editOutputs(func(outputs []hclog.Logger) []hclog.Logger {
		return slices.DeleteFunc(outputs, func(out hclog.Logger) bool { return out == m.out })
	})
}
