package route

import (
	"bytes"
	"net/http"
)

// A Recorder keeps the reply to a request that an agent makes of its own handlers.
type Recorder struct {
	Status int // 0 stands for 200
	Body   bytes.Buffer
	header http.Header
}

// Header is the reply's.
func (r *Recorder) Header() http.Header {
	if r.header == nil {
		r.header = http.Header{}
	}
	return r.header
}

// WriteHeader notes the status.
func (r *Recorder) WriteHeader(status int) { r.Status = status }

func (r *Recorder) Write(p []byte) (int, error) { return r.Body.Write(p) }

// Flush has nothing to do.
func (r *Recorder) Flush() {}
