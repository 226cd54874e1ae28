// Package output lays out what commands print. Names and messages come from other
// people's jobs and nodes, so all text passes a filter that disarms terminal escapes.
package output

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
)

// A Style is the parameter of an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// A Printer writes to one stream, from any number of goroutines.
type Printer struct {
	Terminal bool // whether lines can be redrawn
	Color    bool

	mu  sync.Mutex
	w   io.Writer
	err error
}

// NewPrinter returns a printer that uses no colour.
func NewPrinter(w io.Writer) *Printer {
	file, ok := w.(*os.File)
	return &Printer{w: w, Terminal: ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

// Write passes bytes on unfiltered. It is for data that the user asked for as it
// is, such as a task's log.
func (p *Printer) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, err := p.w.Write(data)
	if p.err == nil {
		p.err = err
	}
	return n, err
}

// Failure is the first error in writing, so that callers need not check each line.
func (p *Printer) Failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Linef prints a line, or several if the text has line breaks.
func (p *Printer) Linef(format string, args ...any) { p.Styledf(Plain, format, args...) }

// Styledf is Linef in a style.
func (p *Printer) Styledf(style Style, format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = inert(line)
	}
	text := strings.Join(lines, "\n")
	if p.Color && style != Plain {
		text = "\x1b[" + string(style) + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(p, text)
}

// Heading starts a section.
func (p *Printer) Heading(format string, args ...any) {
	fmt.Fprintln(p)
	p.Styledf(Bold, format, args...)
}

// inert spells out each character that would move the cursor, start an escape
// sequence or reorder the line. Bytes that are not UTF-8 become U+FFFD.
func inert(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
