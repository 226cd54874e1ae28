// Package netns makes network namespaces, which only Linux has.
package netns

import "errors"

var errNeedsLinux = errors.New("a network namespace needs Linux")

// Do runs a function, if the path is "".
func Do(path string, work func() error) error {
	if path != "" {
		return errNeedsLinux
	}
	return work()
}

// Create fails.
func Create(string) error { return errNeedsLinux }

// Remove has nothing to do.
func Remove(string) error { return nil }

// Identify finds no namespace.
func Identify(string) uint64 { return 0 }

// Permitted is false.
func Permitted() bool { return false }
