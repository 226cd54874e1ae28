package output

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// A Live shows something that changes. On a terminal each picture replaces the last;
// elsewhere it follows it. Nothing else may use the printer until Finish.
type Live struct {
	p    *Printer
	rows int // of the picture on the screen
}

// Live starts a changing picture at the current line.
func (p *Printer) Live() *Live { return &Live{p: p} }

// Text returns what draw prints, without colour.
func Text(draw func(*Printer)) string {
	var text strings.Builder
	draw(NewPrinter(&text))
	return text.String()
}

// Show puts up a picture. On a terminal it is cut to the screen, since what has
// wrapped or scrolled away could not be erased.
func (l *Live) Show(draw func(*Printer)) {
	if !l.p.Terminal {
		draw(l.p)
		return
	}
	const wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	lines := strings.SplitAfter(Text(draw), "\n")
	rows := len(lines) - 1
	if _, height, _ := term.GetSize(int(l.p.w.(*os.File).Fd())); height > 0 {
		rows = min(rows, height-1)
	}
	fmt.Fprint(l.p, l.eraser()+wrapOff+strings.Join(lines[:rows], "")+wrapOn)
	l.rows = rows
}

// Finish puts up the last picture, whole.
func (l *Live) Finish(draw func(*Printer)) {
	fmt.Fprint(l.p, l.eraser())
	l.rows = 0
	draw(l.p)
}

func (l *Live) eraser() string {
	if l.rows == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", l.rows)
}
