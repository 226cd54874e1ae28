package route

import (
	"io"
	"net/http"
	"time"
)

// Upload is the body as a stream of any length, which may not stall.
func (r *Request) Upload() io.Reader { return steadyBody{r} }

type steadyBody struct{ r *Request }

func (u steadyBody) Read(p []byte) (int, error) {
	// Neither call can fail on the connections that an agent serves.
	control := http.NewResponseController(u.r.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	n, err := u.r.Body.Read(p)
	if err == nil || err == io.EOF {
		_ = control.SetReadDeadline(time.Time{})
	}
	return n, err
}
