// Package textfile reads a file the same way whichever system saved it.
package textfile

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the text as UTF-8 with LF endings. A byte order mark selects
// UTF-8 or UTF-16 and is dropped; without one the bytes are taken as they are.
func Decode(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}
