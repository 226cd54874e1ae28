package console

import (
	"bytes"
	"errors"
	"io"
)

// ErrEscaped says that the user typed the sequence that ends a session.
var ErrEscaped = errors.New("the escape sequence was typed")

// Escaped reads as ssh does. At the start of a line, the escape character and a dot
// give ErrEscaped, and two of the character stand for one.
func Escaped(keys io.Reader, escape byte) io.Reader { return &escaper{keys: keys, escape: escape} }

type escaper struct {
	keys   io.Reader
	escape byte

	midLine, held bool
	ready         bytes.Buffer
	err           error
}

func (e *escaper) Read(p []byte) (int, error) {
	for e.ready.Len() == 0 && e.err == nil && len(p) > 0 {
		var n int
		n, e.err = e.keys.Read(p)
		for _, key := range p[:n] {
			if !e.take(key) {
				e.err = ErrEscaped
				break
			}
		}
	}
	if e.ready.Len() == 0 {
		return 0, e.err
	}
	return e.ready.Read(p)
}

// take reports whether the session goes on.
func (e *escaper) take(key byte) bool {
	switch {
	case e.held && key == '.':
		return false
	case e.held && key != e.escape:
		e.ready.WriteByte(e.escape)
	case !e.held && !e.midLine && key == e.escape:
		e.held = true
		return true
	}
	e.ready.WriteByte(key)
	e.held, e.midLine = false, key != '\r' && key != '\n'
	return true
}
