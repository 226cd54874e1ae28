package telemetry

import (
	"errors"
	"fmt"
	"io"
	"log/syslog"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/config"
)

// outputs are the places that the agent's own log goes to. One that fails does not hold back the others.
type outputs struct {
	console io.Writer
	file    *RotatingFile  // may be nil
	syslog  *syslog.Writer // may be nil
}

// OpenLog returns a log that writes to the console, and wherever else the settings ask. Close it.
func OpenLog(console io.Writer, settings config.Logging) (_ *Log, err error) {
	o := outputs{console: console}
	if settings.EnableSyslog {
		if o.syslog, err = syslog.New(settings.Facility|syslog.LOG_NOTICE, settings.Program); err != nil {
			return nil, fmt.Errorf("enable_syslog: no syslog answers on this machine: %w", err)
		}
	}
	if settings.LogFile != "" {
		rotation := Rotation{Bytes: settings.LogRotateBytes, Duration: settings.LogRotateDuration, MaxFiles: settings.LogRotateMaxFiles}
		file, err := OpenRotatingFile(settings.LogFile, rotation)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("log_file: %w", err), o.close())
		}
		o.file = file
	}
	l := NewLog(o, settings.LogLevel, settings.LogJSON)
	l.places, l.located = o, settings.LogIncludeLocation
	return l, nil
}

// Reopen is for after another program has moved the log's file away.
func (l *Log) Reopen() error {
	if l.places.file == nil {
		return nil
	}
	return l.places.file.Reopen()
}

// Close lets go of the file and of syslog.
func (l *Log) Close() error { return l.places.close() }

func (o outputs) close() (err error) {
	if o.file != nil {
		err = o.file.Close()
	}
	if o.syslog != nil {
		err = errors.Join(err, o.syslog.Close())
	}
	return err
}

func (o outputs) Write(record []byte) (int, error) { return o.LevelWrite(hclog.Info, record) }

// LevelWrite has nowhere to report a failure.
func (o outputs) LevelWrite(level hclog.Level, record []byte) (int, error) {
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
