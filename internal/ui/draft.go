package ui

import (
	"cmp"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/model"
)

// A spelled is a value as a text area can hold it. A browser would change carriage returns, zero bytes and what is not UTF-8.
type spelled struct {
	Text     string
	Spelling string // "text", "crlf" or "base64"
}

func spellValue(value string) spelled {
	switch lines := strings.ReplaceAll(value, "\r\n", "\n"); {
	case !utf8.ValidString(value) || strings.ContainsAny(lines, "\r\x00"):
	case lines == value:
		return spelled{value, "text"}
	case strings.ReplaceAll(lines, "\n", "\r\n") == value:
		return spelled{lines, "crlf"}
	}
	return spelled{base64.StdEncoding.EncodeToString([]byte(value)), "base64"}
}

func (s spelled) value() ([]byte, error) {
	switch s.Spelling {
	case "crlf":
		return []byte(strings.ReplaceAll(s.Text, "\n", "\r\n")), nil
	case "base64":
		value, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s.Text), ""))
		if err != nil {
			return nil, model.Invalidf("This is not Base64: %w", err)
		}
		return value, nil
	}
	return []byte(s.Text), nil
}

// Rows is how high a text area should be for a short value.
func (s spelled) Rows() int {
	const most = 8
	return min(strings.Count(s.Text, "\n")+1, most)
}

// A conflict answers a form whose object has changed since the editing began. The form keeps what was typed.
type conflict struct {
	Noun string
	New  bool
	// Index is that of the object as it is now, or 0 if it has gone. Sent as "over", it replaces that.
	Index  uint64
	Theirs view
}

// expected is the index that a form's object must still have. It is 0 for a new one.
func (s *submission) expected() string { return cmp.Or(s.Get("over"), s.Get("index"), "0") }

func (s *submission) conflict(noun string, index uint64, theirs view) outcome {
	return outcome{Show: view{"conflict", conflict{noun, s.expected() == "0", index, theirs}}}
}
