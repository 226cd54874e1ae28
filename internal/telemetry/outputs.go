package telemetry

import (
	"errors"
	"fmt"
	"io"
	"log/syslog"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/rolling"
)

// outputs are the places that the agent's own log goes to. One that fails does not hold back the others.
type outputs struct {
	console io.Writer
	syslog  *syslog.Writer // may be nil

	mu   sync.Mutex
	file *rolling.File // may be nil
}

// OpenLog returns a log that writes to the console, and wherever else the settings ask. Close it.
func OpenLog(console io.Writer, settings config.Logging) (_ *Log, err error) {
	o := &outputs{console: console}
	if settings.EnableSyslog {
		if o.syslog, err = syslog.New(settings.Facility|syslog.LOG_NOTICE, settings.Program); err != nil {
			return nil, fmt.Errorf("enable_syslog: no syslog answers on this machine: %w", err)
		}
	}
	if settings.LogFile != "" {
		o.file = &rolling.File{
			Path: settings.LogFile, Mode: 0o640, MaxBytes: settings.LogRotateBytes, MaxAge: settings.LogRotateDuration, Keep: settings.LogRotateMaxFiles,
		}
		if err := o.file.Open(); err != nil {
			return nil, errors.Join(fmt.Errorf("log_file: %w", err), o.close())
		}
	}
	l := NewLog(o, settings.LogLevel, settings.LogJSON)
	l.places, l.located = o, settings.LogIncludeLocation
	return l, nil
}

// Close lets go of the file and the syslog that OpenLog opened.
func (l *Log) Close() error { return l.places.close() }

func (o *outputs) close() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != nil {
		err, o.file = o.file.Close(), nil
	}
	if o.syslog != nil {
		err = errors.Join(err, o.syslog.Close())
	}
	return err
}

func (o *outputs) Write(record []byte) (int, error) { return o.LevelWrite(hclog.Info, record) }

// LevelWrite has nowhere to report a failure.
func (o *outputs) LevelWrite(level hclog.Level, record []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != nil {
		_, _ = o.file.Write(record)
	}
	if o.syslog != nil {
		send := o.syslog.Debug
		switch level {
		case hclog.Info:
			send = o.syslog.Notice
		case hclog.Warn:
			send = o.syslog.Warning
		case hclog.Error:
			send = o.syslog.Err
		}
		_ = send(string(record))
	}
	return o.console.Write(record)
}
