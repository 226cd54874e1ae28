package route

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/muster/muster/internal/model"
)

// An upload is a request's body during one try. While nothing has been read from it, it can be taken back for another.
type upload struct {
	source *bufio.Reader
	state  atomic.Int32
}

var errWithdrawn = model.Unavailablef("the request was withdrawn")

const (
	unread = iota
	read
	withdrawn
)

func (u *upload) Read(p []byte) (int, error) {
	if u.state.CompareAndSwap(unread, read); u.state.Load() == withdrawn {
		return 0, errWithdrawn
	}
	return u.source.Read(p)
}

// Close leaves the body to the HTTP server.
func (u *upload) Close() error { return nil }

// withdraw makes sure that nobody gets the body from this try, and reports whether it was in time.
func (u *upload) withdraw() bool {
	u.state.CompareAndSwap(unread, withdrawn)
	return u.state.Load() == withdrawn
}

// watchBody gives every request but a GET an upload, even an empty one.
func (r *Request) watchBody() {
	if r.Method != http.MethodGet {
		r.Request = r.WithContext(r.Context()) // a copy, since the HTTP server looks at the original's body
		r.offer(r.Body)
	}
}

func (r *Request) offer(body io.Reader) {
	r.upload = &upload{source: bufio.NewReaderSize(body, 0)}
	r.Body = r.upload
}

// rewindBody prepares another try, unless a part of the body is gone.
func (r *Request) rewindBody() bool {
	switch {
	case r.upload == nil:
	case r.whole != nil:
		r.offer(bytes.NewReader(r.whole))
	case r.upload.withdraw():
		r.offer(r.upload.source)
	default:
		return false
	}
	return true
}

// acceptBody waits for the first of a forwarded body, or its end. Until then the sender may still go elsewhere.
func (r *Request) acceptBody() error {
	if r.upload == nil || r.Header.Get(hopsHeader) == "" {
		return nil
	}
	if _, err := r.upload.source.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return errors.Join(errWithdrawn, err)
	}
	return nil
}
