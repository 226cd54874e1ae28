package route

import (
	"bytes"
	"io"
	"net/http"
)

// Prometheus is a reply of metrics in its text format, or if they are not kept, a refusal with the reason.
func Prometheus(kept bool, whyNot string, write func(io.Writer)) any {
	if !kept {
		return Refusal(http.StatusUnsupportedMediaType, whyNot)
	}
	return Stream{ContentType: "text/plain; version=0.0.4; charset=utf-8", Write: func(body *Body) error {
		var text bytes.Buffer // the library would drop a failure to write
		write(&text)
		_, err := text.WriteTo(body)
		return err
	}}
}
