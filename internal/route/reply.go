package route

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/overload"
)

// A Stream is a reply that writes itself. Until its first byte, an error still becomes the status.
type Stream struct {
	ContentType string
	Write       func(*Body) error
}

// Status is a reply in JSON with a status other than 200.
type Status struct {
	Code  int
	Reply any
}

// Empty is a reply with no body.
type Empty struct{}

// HealthReport has the status 429 unless all is well, so that a script need not read the reply.
func HealthReport(healthy bool, reply any) Status {
	if healthy {
		return Status{http.StatusOK, reply}
	}
	return Status{http.StatusTooManyRequests, reply}
}

// A Body is where a reply is written.
type Body struct{ r *Request }

// stallTimeout is how long a client may leave a reply unread.
const stallTimeout = time.Minute

func (b *Body) Write(p []byte) (int, error) {
	b.r.started = true
	return steadyWriter{b.r.w}.Write(p)
}

// Flush sends what has been written, the status and headers at least.
func (b *Body) Flush() error {
	_, _ = b.Write(nil) // for its deadline
	return http.NewResponseController(b.r.w).Flush()
}

// SetHeader sets a header of the reply.
func (r *Request) SetHeader(name, value string) { r.w.Header().Set(name, value) }

// setKnown sets a header whose name is canonical already.
func (r *Request) setKnown(name, value string) { r.w.Header()[name] = []string{value} }

// Index is that of the reply so far.
func (r *Request) Index() uint64 { return r.index }

// SetIndex gives the reply the index of the state that it reflects.
func (r *Request) SetIndex(index uint64) {
	r.index = max(index, r.face.MinIndex)
	r.setKnown(r.face.headers.index, strconv.FormatUint(r.index, 10))
}

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

func (r *Request) send(reply any) error {
	switch reply := reply.(type) {
	case Empty:
		return nil
	case http.HandlerFunc:
		reply(r.w, r.Request)
		return nil
	case Conversation:
		return r.converse(reply)
	case Status:
		r.setKnown("Content-Type", "application/json")
		r.w.WriteHeader(reply.Code)
		r.started = true
		return r.send(reply.Reply)
	case Stream:
		r.setKnown("Content-Type", reply.ContentType)
		body := &Body{r}
		if err := reply.Write(body); err != nil {
			return err
		}
		return body.Flush()
	}
	r.setKnown("Content-Type", "application/json")
	buffer := buffers.Get().(*bufio.Writer)
	defer buffers.Put(buffer)
	buffer.Reset(&Body{r})
	defer buffer.Reset(nil)
	options := r.face.JSON
	if r.Flag("pretty") {
		options = json.JoinOptions(options, jsontext.WithIndent("    "), json.Deterministic(true))
	}
	var err error
	if r.Method == http.MethodGet && !r.started {
		err = overload.Compute(func() error { return json.MarshalWrite(yielding{buffer}, reply, options) })
	} else {
		err = json.MarshalWrite(buffer, reply, options)
	}
	if err != nil {
		return err
	}
	return buffer.Flush()
}

// Encode writes a piece of a stream as JSON, in its turn with the reads.
func Encode(to *bufio.Writer, piece any) error {
	return overload.Continue(func() error { return json.MarshalWrite(yielding{to}, piece, model.JSON) })
}

// yielding keeps its turn for as long as what it writes stays in the buffer.
type yielding struct{ buffer *bufio.Writer }

func (y yielding) Write(p []byte) (n int, err error) {
	if len(p) <= y.buffer.Available() {
		return y.buffer.Write(p)
	}
	overload.Aside(func() { n, err = y.buffer.Write(p) })
	return n, err
}

func (r *Request) fail(err error) {
	if errors.Is(err, errRefusedSocket) {
		return
	}
	if r.started {
		panic(http.ErrAbortHandler) // so that the client does not take half a reply for the whole
	}
	status, message := http.StatusInternalServerError, err.Error()
	switch tooLarge, ok := errors.AsType[*http.MaxBytesError](err); {
	case ok:
		status, message = http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is larger than the limit of %d bytes", tooLarge.Limit)
	case errors.Is(err, overload.ErrShed):
		status = http.StatusServiceUnavailable
		r.SetHeader("Retry-After", overload.RetryAfter)
	case errors.Is(err, model.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, model.ErrForbidden):
		status = http.StatusForbidden
	case errors.Is(err, model.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, model.ErrConflict):
		// Nomad's status, which its clients expect of a failed check.
	case errors.Is(err, model.ErrUnavailable), errors.Is(err, context.Canceled):
	default:
		r.router.Logger.Error("request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	if r.face.Refusal != nil {
		status, message = r.face.Refusal(err, status, message)
	}
	if r.wantsSocket() {
		r.refuseSocket(status, message)
	} else {
		Refuse(r.w, status, message)
	}
}

// Refusal is a reply with a status that no kind of error stands for.
func Refusal(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { Refuse(w, status, message) }
}

// Refuse sends an error as Nomad does: plain text with no line end.
func Refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, message)
}
