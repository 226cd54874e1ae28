// Package console hands the user's terminal over to a remote command.
package console

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/term"
)

// A Terminal is the descriptor of one.
type Terminal int

// Of returns the terminal that a stream is on, if it is.
func Of(stream io.Reader) (Terminal, bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return Terminal(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// MakeRaw has every key passed on as it is typed, Ctrl-C too.
func (t Terminal) MakeRaw() (restore func(), err error) {
	before, err := term.MakeRaw(int(t))
	return func() { _ = term.Restore(int(t), before) }, err
}

// Sizes delivers the terminal's size, now and at each change, until the context ends.
func (t Terminal) Sizes(ctx context.Context) <-chan api.TerminalSize {
	sizes, changes := make(chan api.TerminalSize), make(chan os.Signal, 1)
	changes <- syscall.SIGWINCH
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changes)
		for {
			select {
			case <-ctx.Done():
				return
			case <-changes:
			}
			if width, height, err := term.GetSize(int(t)); err == nil {
				select {
				case <-ctx.Done():
				case sizes <- api.TerminalSize{Width: width, Height: height}:
				}
			}
		}
	}()
	return sizes
}
