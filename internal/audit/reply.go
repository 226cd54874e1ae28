package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/route"
)

// A reply records the outcome of a request before any of it reaches the caller.
type reply struct {
	http.ResponseWriter
	log     *Log
	payload payload
	writes  bool      // the request may change something
	body    *keptBody // nil unless it may name what
	status  int
	begun   bool
	err     error
}

var errWithheld = errors.New("the reply is withheld, because the audit log cannot be written")

func newReply(l *Log, p payload, w http.ResponseWriter, r *http.Request) *reply {
	recorded := &reply{ResponseWriter: w, log: l, payload: p, writes: r.Method != http.MethodGet && r.Method != http.MethodHead}
	if recorded.writes && r.Body != nil && r.Body != http.NoBody && !opaqueBody().MatchString(r.URL.Path) {
		recorded.body = &keptBody{ReadCloser: r.Body}
		r.Body = recorded.body
	}
	return recorded
}

// record notes the outcome, once, given the start of the reply. A read that cannot be
// recorded is refused. A write has been done, so its caller is told and the line is owed.
func (r *reply) record(head []byte) (first bool) {
	if r.begun {
		return false
	}
	r.begun, r.status = true, cmp.Or(r.status, http.StatusOK)
	outcome := &response{StatusCode: r.status}
	switch {
	case r.status == http.StatusForbidden:
		outcome.Error = "Permission denied"
	case r.status >= http.StatusBadRequest:
		outcome.Error = http.StatusText(r.status)
	case r.writes && string(bytes.TrimSpace(head)) == "false":
		outcome.Error = "The condition did not hold"
	case r.writes:
		outcome.Objects = objectsIn(head)
	}
	if r.body != nil {
		r.payload.Request.Objects = objectsIn(r.body.read())
	}
	r.payload.Stage, r.payload.Response = config.OperationComplete, outcome
	refusable := r.log.enforced && !r.writes
	if err := r.log.sink.write(encode(r.payload), !refusable); err != nil && refusable {
		r.err = errWithheld
		clear(r.Header())
		refuse(r.ResponseWriter)
	}
	return true
}

func (r *reply) begin(head []byte) error {
	if r.record(head) && r.err == nil {
		r.ResponseWriter.WriteHeader(r.status)
	}
	return r.err
}

// end is deferred, so that a reply with no body is recorded, and so is a handler that gives up by panicking.
func (r *reply) end() {
	fault := recover()
	if fault != nil && !r.begun {
		r.status = http.StatusInternalServerError
	}
	if err := r.begin(nil); fault != nil && err == nil { // a refusal is whole, whatever the handler made of it
		panic(fault)
	}
}

func (r *reply) WriteHeader(status int) {
	switch {
	case status == http.StatusSwitchingProtocols:
		r.status = status
		_ = r.begin(nil) // Hijack reports it
	case status < http.StatusOK:
		r.ResponseWriter.WriteHeader(status)
	case r.status == 0:
		r.status = status
	}
}

func (r *reply) Write(p []byte) (int, error) {
	if err := r.begin(p); err != nil {
		return 0, err
	}
	return r.ResponseWriter.Write(p)
}

// FlushError, Hijack and Unwrap are for http.ResponseController.
func (r *reply) FlushError() error {
	if err := r.begin(nil); err != nil {
		return err
	}
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *reply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.status = cmp.Or(r.status, http.StatusSwitchingProtocols)
	if r.record(nil); r.err != nil {
		return nil, nil, r.err
	}
	return http.NewResponseController(r.ResponseWriter).Hijack()
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// A keptBody remembers what is read of it, so that a caller who is refused costs no memory.
type keptBody struct {
	io.ReadCloser
	mu   sync.Mutex // a proxy reads it in another goroutine
	kept []byte
}

func (b *keptBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.kept) <= route.MaxBody {
		b.kept = append(b.kept, p[:n]...)
	}
	return n, err
}

func (b *keptBody) read() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.kept
}
