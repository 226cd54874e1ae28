package command

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// UntilInterrupted returns a context that SIGINT, SIGTERM or one of the further
// signals ends. Until release is called, none of them ends the process.
func UntilInterrupted(further ...os.Signal) (ctx context.Context, release func()) {
	return signal.NotifyContext(context.Background(), append(further, os.Interrupt, syscall.SIGTERM)...)
}

// Survive makes signals harmless. Unlike signal.Ignore, tasks do not inherit it.
func Survive(signals ...os.Signal) { signal.Notify(make(chan os.Signal, 1), signals...) }
