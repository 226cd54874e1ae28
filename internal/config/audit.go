package config

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Audit records the requests that the agent is asked.
type Audit struct {
	Enabled bool                   `setting:"enabled,zero"` // keep an audit log
	Sinks   map[string]AuditSink   `setting:"sink"`         // the one file that it goes to
	Filters map[string]AuditFilter `setting:"filter"`       // what is left out of it
}

// An AuditSink is a file.
type AuditSink struct {
	Type              string        `setting:"type"`
	Format            string        `setting:"format"`
	DeliveryGuarantee string        `setting:"delivery_guarantee"`
	Path              string        `setting:"path"`
	Mode              string        `setting:"mode"`
	RotateBytes       int64         `setting:"rotate_bytes,bytes"`
	RotateDuration    time.Duration `setting:"rotate_duration"`
	RotateMaxFiles    int           `setting:"rotate_max_files"`
}

// An AuditFilter leaves out the events that match a pattern in each of its lists.
type AuditFilter struct {
	Type       string   `setting:"type"`
	Endpoints  []string `setting:"endpoints"`
	Stages     []string `setting:"stages"`
	Operations []string `setting:"operations"`
}

// The stages of a request that an audit log records.
const (
	OperationReceived = "OperationReceived"
	OperationComplete = "OperationComplete"
)

// Sink is the configured one, with its defaults. The data folder must be known.
func (a *Audit) Sink(dataDir string) (sink AuditSink) {
	for _, sink = range a.Sinks {
		break
	}
	sink.Path = cmp.Or(sink.Path, filepath.Join(dataDir, "audit", "audit.log"))
	sink.RotateDuration = cmp.Or(sink.RotateDuration, 24*time.Hour)
	return sink
}

// Enforced reports whether a request that cannot be recorded is refused.
func (s AuditSink) Enforced() bool { return s.DeliveryGuarantee != "best-effort" }

// Permissions reads Mode.
func (s AuditSink) Permissions() (fs.FileMode, error) {
	mode, err := strconv.ParseUint(cmp.Or(s.Mode, "0600"), 8, 9)
	return fs.FileMode(mode), err
}

func (l *loader) checkAudit() {
	audit := &l.agent.Audit
	among := func(path, name, setting, value string, allowed ...string) {
		if value != "" && !slices.Contains(allowed, value) {
			l.refuse(path, "%q has the %s %q, and takes only %s", name, setting, value, strings.Join(allowed, " or "))
		}
	}
	if len(audit.Sinks) > 1 {
		l.refuse("audit.sink", "can be given only once")
	}
	for name, sink := range audit.Sinks {
		among("audit.sink", name, "type", sink.Type, "file")
		among("audit.sink", name, "format", sink.Format, "json")
		among("audit.sink", name, "delivery_guarantee", sink.DeliveryGuarantee, "enforced", "best-effort")
		if _, err := sink.Permissions(); err != nil {
			l.refuse("audit.sink", `%q has the mode %q, which is not one like "0600"`, name, sink.Mode)
		}
	}
	for name, filter := range audit.Filters {
		among("audit.filter", name, "type", filter.Type, "HTTPEvent")
		for _, stage := range filter.Stages {
			among("audit.filter", name, "stage", stage, OperationReceived, OperationComplete, "*")
		}
		if len(filter.Endpoints) == 0 || len(filter.Stages) == 0 || len(filter.Operations) == 0 {
			l.refuse("audit.filter", `%q needs endpoints, stages and operations; ["*"] stands for all`, name)
		}
	}
}
