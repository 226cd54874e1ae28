package sandbox

import (
	"errors"
	"syscall"
)

// Check says why there are no sandboxes here.
func Check() error { return errors.New("it needs Linux") }

// Start fails.
func (*Spec) Start(Command, string, Reaper) (int, error) { return 0, Check() }

// Join fails.
func (*Spec) Join(int, func() bool, Command) (int, error) { return 0, Check() }

// Immune is false.
func Immune(int, syscall.Signal) bool { return false }
