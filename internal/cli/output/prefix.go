package output

import (
	"bytes"
	"io"
)

// maxLine is how much of an unfinished line is held back before it is broken.
const maxLine = 1 << 20

// Prefixed returns a writer that passes on whole lines, each after the prefix, so
// that several can share the printer. Closing it ends an unfinished line.
func (p *Printer) Prefixed(prefix string) io.WriteCloser {
	return &prefixed{p: p, prefix: inert(prefix)}
}

type prefixed struct {
	p      *Printer
	prefix string
	held   []byte
}

func (w *prefixed) Write(data []byte) (int, error) {
	var ready []byte
	for piece := range bytes.Lines(data) {
		w.held = append(w.held, piece...)
		if line, whole := bytes.CutSuffix(w.held, []byte("\n")); whole || len(line) >= maxLine {
			ready = append(append(append(ready, w.prefix...), line...), '\n')
			w.held = w.held[:0]
		}
	}
	if _, err := w.p.Write(ready); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w *prefixed) Close() (err error) {
	if len(w.held) > 0 {
		_, err = w.Write([]byte("\n"))
	}
	return err
}
