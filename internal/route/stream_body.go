package route

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// Upload is the body as a stream of any length, which may not stall.
func (r *Request) Upload() io.Reader { return steadyBody{r.Body, r.w} }

type steadyBody struct {
	io.Reader
	w http.ResponseWriter
}

func (u steadyBody) Read(p []byte) (int, error) {
	// Neither call can fail on the connections that an agent serves.
	control := http.NewResponseController(u.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	n, err := u.Reader.Read(p)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		_ = control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// A steadyWriter drops a client that leaves a reply unread.
type steadyWriter struct{ http.ResponseWriter }

// Steady returns a writer whose client may not stall.
func Steady(w http.ResponseWriter) http.ResponseWriter { return steadyWriter{w} }

func (s steadyWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
	return s.ResponseWriter.Write(p)
}

// Unwrap lets a ResponseController flush and hijack.
func (s steadyWriter) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// Punctual gives each body a deadline, even one that no handler reads: the server waits for that too.
func Punctual(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 { // the server lifts it at the body's end
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
		}
		next.ServeHTTP(w, r)
	})
}
