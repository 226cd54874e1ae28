package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// raftLogger passes the libraries' messages on. Each is lowered by a level,
// since they warn of things as ordinary as an election.
func raftLogger(to *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&sink{to: to.With("component", "raft")})
	return logger
}

type sink struct {
	to         *slog.Logger
	complaints complaints
}

func (s *sink) Accept(_ string, from hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	switch from {
	case hclog.Warn:
		level = slog.LevelInfo
	case hclog.Error:
		level = slog.LevelWarn
	}
	for i, arg := range args {
		if err, ok := arg.(error); ok && (errors.Is(err, net.ErrClosed) || errors.Is(err, context.Canceled)) {
			level = slog.LevelDebug // the agent is stopping
		}
		if format, ok := arg.(hclog.Format); ok {
			args[i] = fmt.Sprintf(format[0].(string), format[1:]...)
		}
	}
	if level > slog.LevelDebug && !s.complaints.due(message) {
		level = slog.LevelDebug
	}
	s.to.Log(context.Background(), level, message, args...)
}

// complaints keep a lasting trouble, such as a dead server, from filling the log.
type complaints struct {
	mu   sync.Mutex
	last map[string]time.Time
}

func (c *complaints) due(message string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last[message]) < 10*time.Second {
		return false
	}
	if c.last == nil {
		c.last = map[string]time.Time{}
	}
	c.last[message] = time.Now()
	return true
}

func (c *complaints) log(write func(string, ...any), message, key string, cause error) {
	if c.due(message) {
		write(message, key, cause)
	}
}
