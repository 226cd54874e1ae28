package overload

import (
	"io"
	"net/http"
	"sync/atomic"
)

const (
	// smallBody is what each request may hold without counting, so that large ones cannot crowd out the usual.
	smallBody = 64 << 10
	maxBodies = 256 << 20
)

var bodies atomic.Int64

// A Claim is the memory that one request's body takes. The zero value is ready.
type Claim struct{ read, charged int64 }

// Reader charges a body as it arrives, so that a length that is only announced costs nothing.
func (c *Claim) Reader(w http.ResponseWriter, body io.ReadCloser) io.ReadCloser {
	c.Release()
	return claimed{body, c, w}
}

// Release gives back what was charged.
func (c *Claim) Release() {
	if c.charged > 0 {
		bodies.Add(-c.charged)
	}
	*c = Claim{}
}

type claimed struct {
	io.ReadCloser
	claim *Claim
	w     http.ResponseWriter
}

func (b claimed) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.claim.read += int64(n); b.claim.read > smallBody {
		b.claim.charged += int64(n)
		if bodies.Add(int64(n)) > maxBodies {
			b.claim.Release()                       // at once, so that the others can finish
			b.w.Header().Set("Connection", "close") // or the server holds the refusal back for the rest of the body
			return 0, Shed("memory", "too many large requests are on their way in")
		}
	}
	return n, err
}
