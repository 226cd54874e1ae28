package model

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false

// An ID names a node, evaluation or allocation. Its text is a UUID, and that of
// the zero ID is empty.
type ID [16]byte

// NewID returns a random ID.
func NewID() (id ID) {
	_, _ = rand.Read(id[:]) // documented never to fail
	return id
}

// ParseID reads a whole UUID.
func ParseID(text string) (ID, error) {
	id, ok := IDPrefix(text)
	if !ok || len(text) != 36 || strings.Count(text, "-") != 4 {
		return ID{}, Invalidf("%q is not a UUID", text)
	}
	return id, nil
}

// IDPrefix returns the lowest ID whose text starts with prefix, if any can.
func IDPrefix(prefix string) (id ID, ok bool) {
	digits := strings.ReplaceAll(prefix, "-", "")
	if len(digits) > 2*len(id) {
		return id, false
	}
	_, err := hex.Decode(id[:], []byte(digits+"0"[:len(digits)%2]))
	return id, err == nil
}

// HasPrefix reports whether the ID starts with prefix, whatever its hyphens and case.
func (id ID) HasPrefix(prefix string) bool {
	return strings.HasPrefix(hex.EncodeToString(id[:]), strings.ToLower(strings.ReplaceAll(prefix, "-", "")))
}

// IsZero reports whether the ID is unset.
func (id ID) IsZero() bool { return id == ID{} }

// Compare orders IDs as their text sorts.
func (id ID) Compare(other ID) int {
	if a, b := binary.BigEndian.Uint64(id[:8]), binary.BigEndian.Uint64(other[:8]); a != b {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(binary.BigEndian.Uint64(id[8:]), binary.BigEndian.Uint64(other[8:]))
}

// Short is the first eight digits, by which people name an ID.
func (id ID) Short() string { return hex.EncodeToString(id[:4]) }

func (id ID) String() string {
	text, _ := id.AppendText(make([]byte, 0, 36))
	return string(text)
}

// AppendText appends the UUID.
func (id ID) AppendText(b []byte) ([]byte, error) {
	if id.IsZero() {
		return b, nil
	}
	b = append(hex.AppendEncode(b, id[:4]), '-')
	b = append(hex.AppendEncode(b, id[4:6]), '-')
	b = append(hex.AppendEncode(b, id[6:8]), '-')
	b = append(hex.AppendEncode(b, id[8:10]), '-')
	return hex.AppendEncode(b, id[10:]), nil
}

// MarshalText returns the UUID.
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(nil) }

// UnmarshalText reads a UUID, or nothing for the zero ID.
func (id *ID) UnmarshalText(text []byte) (err error) {
	if *id = (ID{}); len(text) > 0 {
		*id, err = ParseID(string(text))
	}
	return err
}
