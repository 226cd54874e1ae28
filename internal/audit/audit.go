// Package audit records who asked an agent for what, and how that ended.
//
// A request is recorded once: by the agent that its caller reached, or if that keeps no
// audit log, by the first on its way that does. What agents ask for themselves is not recorded.
package audit

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/ryanuber/go-glob"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/rolling"
	"github.com/muster/muster/internal/route"
)

// unrecordedHeader carries the caller's address for as long as no agent has recorded the request.
const unrecordedHeader = "X-Muster-Unrecorded"

// A Log is an agent's audit log. A nil one records nothing.
type Log struct {
	file     *rolling.File
	sink     sink
	enforced bool
	filters  map[string]config.AuditFilter
	address  string
}

// Open returns nil unless the configuration asks for a log. The address is the agent's own.
func Open(cfg *config.Agent, address string, logger *slog.Logger) (*Log, error) {
	if !cfg.Audit.Enabled {
		return nil, nil
	}
	settings := cfg.Audit.Sink(cfg.DataDir)
	mode, err := settings.Permissions()
	file := &rolling.File{
		Path: settings.Path, Mode: mode, Durable: settings.Enforced(),
		MaxBytes: settings.RotateBytes, MaxAge: settings.RotateDuration, Keep: settings.RotateMaxFiles,
	}
	if err := cmp.Or(err, file.Open()); err != nil {
		return nil, fmt.Errorf("cannot open the audit log: %w", err)
	}
	return &Log{file: file, sink: sink{to: file, logger: logger}, enforced: settings.Enforced(), filters: cfg.Audit.Filters, address: address}, nil
}

// Close makes a last try at what could not be written.
func (l *Log) Close() error {
	if l == nil {
		return nil
	}
	_ = l.sink.write(nil, false) // its failure has been logged
	l.sink.writing.Lock()
	defer l.sink.writing.Unlock()
	return l.file.Close()
}

// A Face is an API whose requests are recorded.
type Face struct {
	Name string
	// Caller returns a request's token, and what that stands for.
	Caller func(*http.Request) (model.Secret, Auth)
}

// Door wraps a handler that users or tasks call.
func (l *Log) Door(face Face, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l == nil {
			r.Header[unrecordedHeader] = []string{cmp.Or(r.RemoteAddr, "unknown")}
			next.ServeHTTP(w, r)
		} else {
			l.serve(face, r.RemoteAddr, next, w, r)
		}
	})
}

// Hallway wraps a handler that other agents forward to.
func (l *Log) Hallway(face Face, next http.Handler) http.Handler {
	if l == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if from := r.Header.Get(unrecordedHeader); from != "" {
			l.serve(face, from, next, w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (l *Log) serve(face Face, from string, next http.Handler, w http.ResponseWriter, r *http.Request) {
	r.Header.Del(unrecordedHeader)
	received, complete := l.wants(r, config.OperationReceived), l.wants(r, config.OperationComplete)
	if !received && !complete {
		next.ServeHTTP(w, r)
		return
	}
	token, auth := face.Caller(r)
	p := payload{ID: model.NewID(), Stage: config.OperationReceived, Type: "audit", Timestamp: time.Now(), Version: 1, Auth: auth}
	query := r.URL.Query()
	p.Request = request{ID: p.ID, Face: face.Name, Operation: clip(r.Method), Endpoint: endpoint(r.URL, token)}
	p.Request.Namespace.ID = clip((&route.Request{Request: r, Query: query}).Namespace())
	p.Request.Meta.RemoteAddress, p.Request.Meta.UserAgent, p.Request.Meta.Via = from, clip(r.UserAgent()), clip(r.Header.Get(route.ViaHeader))
	p.Request.Node.IP = l.address

	var line []byte // without one, the write still finds out whether the log is in arrears
	if received {
		line = encode(p)
	}
	if err := l.sink.write(line, !l.enforced); err != nil && l.enforced {
		refuse(w)
		return
	}
	if complete {
		recorded := newReply(l, p, w, r)
		defer recorded.end()
		w = recorded
	}
	if l.enforced && token == "" && auth.Kind != "open" && query.Has("ws_handshake") {
		route.Refuse(w, http.StatusForbidden, "the audit log cannot see a token that is sent inside a WebSocket; send it in a header too")
		return
	}
	next.ServeHTTP(w, r)
}

func refuse(w http.ResponseWriter) {
	route.Refuse(w, http.StatusInternalServerError, "the request was refused, because the audit log cannot be written; the agent's own log says why")
}

func (l *Log) wants(r *http.Request, stage string) bool {
	for _, filter := range l.filters {
		if matches(filter.Stages, stage) && matches(filter.Operations, r.Method) && matches(filter.Endpoints, r.URL.Path) {
			return false
		}
	}
	return true
}

func matches(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Glob(pattern, text) })
}

func encode(p payload) []byte {
	line, _ := json.Marshal(event{time.Now(), "audit", p}, model.JSON) // which takes any text
	return append(line, '\n')
}
