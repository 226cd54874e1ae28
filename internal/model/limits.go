package model

import (
	"strings"
	"unicode/utf8"
)

// isName reports whether text is 1 to 128 letters, digits and the given signs.
func isName(text, signs string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return text != "" && len(text) <= 128 && strings.Trim(text, alphanumeric+signs) == ""
}

// checkSize bounds a pool or namespace, since each change sends all of them to every region.
func checkSize(description string, size int) error {
	const maxDescription, maxSize = 256, 64 << 10
	switch {
	case utf8.RuneCountInString(description) > maxDescription:
		return Invalidf("description longer than %d characters", maxDescription)
	case size > maxSize:
		return Invalidf("its meta and lists are over the limit of %d KiB", maxSize>>10)
	}
	return nil
}
