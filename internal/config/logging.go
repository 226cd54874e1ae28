package config

import (
	"log/slog"
	"log/syslog"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Logging says what the agent logs, and where besides standard output.
type Logging struct {
	// The least that is logged: TRACE, DEBUG, INFO, WARN, ERROR or OFF.
	LogLevel slog.Level `setting:"log_level,zero,reload"`
	// Logs each record as a JSON object.
	LogJSON bool `setting:"log_json" json:"LogJson"`
	// Adds the source file and line to each record.
	LogIncludeLocation bool `setting:"log_include_location"`
	// A file that also gets the log, or a folder for one that is named after the program.
	LogFile string `setting:"log_file"`
	// The size at which a new log file is begun; 0 is no limit.
	LogRotateBytes int64 `setting:"log_rotate_bytes,zero,large"`
	// The age at which a new log file is begun.
	LogRotateDuration time.Duration `setting:"log_rotate_duration"`
	// How many old log files are kept; 0 is all, and -1 none.
	LogRotateMaxFiles int `setting:"log_rotate_max_files,zero,signed"`
	// Also logs to the machine's syslog.
	EnableSyslog bool `setting:"enable_syslog"`
	// The facility of those records, such as DAEMON.
	SyslogFacility string `setting:"syslog_facility"`

	// Program is the name that the agent was started under, which tags its records and names its file.
	Program  string          `json:"-"`
	Facility syslog.Priority `json:"-"`
}

func defaultLogging() Logging {
	return Logging{LogRotateDuration: 24 * time.Hour, SyslogFacility: "LOCAL0", Program: "muster"}
}

func (l *loader) resolveLogging() {
	s := &l.agent.Logging
	if info, err := os.Stat(s.LogFile); strings.HasSuffix(s.LogFile, "/") || err == nil && info.IsDir() {
		s.LogFile = filepath.Join(s.LogFile, s.Program+".log")
	} else if s.LogFile != "" && filepath.Ext(s.LogFile) == "" {
		s.LogFile += ".log"
	}
	var known bool
	if s.Facility, known = map[string]syslog.Priority{
		"KERN": syslog.LOG_KERN, "USER": syslog.LOG_USER, "MAIL": syslog.LOG_MAIL, "DAEMON": syslog.LOG_DAEMON, "AUTH": syslog.LOG_AUTH,
		"SYSLOG": syslog.LOG_SYSLOG, "LPR": syslog.LOG_LPR, "NEWS": syslog.LOG_NEWS, "UUCP": syslog.LOG_UUCP, "CRON": syslog.LOG_CRON,
		"AUTHPRIV": syslog.LOG_AUTHPRIV, "FTP": syslog.LOG_FTP,
		"LOCAL0": syslog.LOG_LOCAL0, "LOCAL1": syslog.LOG_LOCAL1, "LOCAL2": syslog.LOG_LOCAL2, "LOCAL3": syslog.LOG_LOCAL3,
		"LOCAL4": syslog.LOG_LOCAL4, "LOCAL5": syslog.LOG_LOCAL5, "LOCAL6": syslog.LOG_LOCAL6, "LOCAL7": syslog.LOG_LOCAL7,
	}[strings.ToUpper(s.SyslogFacility)]; !known && s.EnableSyslog {
		l.refuse("syslog_facility", "must be one such as DAEMON, or LOCAL0 to LOCAL7, not %q", s.SyslogFacility)
	}
}

// ParseLogLevel reads the name of a level, in any case.
func ParseLogLevel(text string) (slog.Level, bool) {
	level, ok := map[string]slog.Level{
		"TRACE": slog.LevelDebug - 4, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
		"WARN": slog.LevelWarn, "ERR": slog.LevelError, "ERROR": slog.LevelError, "OFF": slog.LevelError + 4,
	}[strings.ToUpper(text)]
	return level, ok
}
