package cluster

import (
	"io"

	"github.com/muster/muster/internal/store"
)

// Redact returns an archive without its keys and tokens, which reach no disk on the way. Close the result.
func Redact(archive io.Reader) (*Archive, error) {
	scratch := store.New()
	found, err := unpack(archive, scratch.Load)
	if err != nil {
		return nil, err
	}
	return newArchive("", scratch.Redacted(), found.Meta, found.Created)
}
