package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/hashicorp/go-hclog"
)

// raftLogger passes the libraries' messages on. Each is lowered by a level,
// since they warn of things as ordinary as an election.
func raftLogger(to *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(sink{to.With("component", "raft")})
	return logger
}

type sink struct{ to *slog.Logger }

func (s sink) Accept(_ string, from hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	switch from {
	case hclog.Warn:
		level = slog.LevelInfo
	case hclog.Error:
		level = slog.LevelWarn
	}
	for i, arg := range args {
		if err, ok := arg.(error); ok && errors.Is(err, net.ErrClosed) {
			level = slog.LevelDebug // the agent is stopping
		}
		if format, ok := arg.(hclog.Format); ok {
			args[i] = fmt.Sprintf(format[0].(string), format[1:]...)
		}
	}
	s.to.Log(context.Background(), level, message, args...)
}
