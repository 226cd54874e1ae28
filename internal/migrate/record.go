package migrate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"

	"github.com/muster/muster/internal/textfile"
)

const recordFormat = 1

// A record holds the digest that each object had when both ends last agreed on it.
// That is how a later run tells which end has changed.
type record struct {
	Format int
	Pairs  []*pairing
}

// A pairing is the record of one source and one destination. Another cluster at the same address starts afresh.
type pairing struct {
	Program             Program
	Source, Destination []string                     // the servers' IDs
	Digests             map[string]map[string]string // by kind and ID
}

func loadRecord(path string) (*record, error) {
	r := &record{Format: recordFormat}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if r.Format = 0; err == nil {
		err = json.Unmarshal(text, r)
	}
	if err == nil && r.Format != recordFormat {
		err = fmt.Errorf("its format is %d, and this muster knows %d", r.Format, recordFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a record of earlier copies that can be read: %w", path, err)
	}
	return r, nil
}

// save keeps the file from other users: it has the names of keys, and a short secret can be guessed from its digest.
func (r *record) save(path string) error {
	text, err := json.Marshal(r)
	if err == nil {
		err = renameio.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("keeping the record of the copy: %w", err)
	}
	return nil
}

func (r *record) of(from, to *reader) *pairing {
	for _, p := range r.Pairs {
		if p.Program == from.program && sameCluster(p.Source, from.servers) && sameCluster(p.Destination, to.servers) {
			p.Source, p.Destination = from.servers, to.servers
			return p
		}
	}
	p := &pairing{from.program, from.servers, to.servers, map[string]map[string]string{}}
	r.Pairs = append(r.Pairs, p)
	return p
}

func (p *pairing) digests(kind string) map[string]string {
	if p.Digests[kind] == nil {
		p.Digests[kind] = map[string]string{}
	}
	return p.Digests[kind]
}
