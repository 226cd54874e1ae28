package vaulttoken

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/internal/atomicfile"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/vault"
)

// A token is what the node knows of one. Its field names are the stored format.
type token struct {
	ID    model.ID // names its file
	Alloc model.ID
	Task  string

	Secret, Accessor, Namespace string
	TTL                         time.Duration
	Renewable                   bool
	Issued, Expires             model.Instant // Expires is 0 for never
	// Recorded says that the servers know of it, without which no task is given it.
	Recorded bool
}

func (t token) forVault() vault.Token {
	return vault.Token{Secret: model.Secret(t.Secret), Namespace: t.Namespace}
}

func (t token) expired() bool { return t.Expires != 0 && t.Expires <= model.Now() }

// A disk is a folder with a file for each token. It is apart from the allocations'
// folders, since a token has to outlast its own for as long as Vault is away.
type disk string

const tokenSuffix = ".token"

func (d disk) open(logger *slog.Logger) (tokens []token, _ error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(string(d))
	for _, file := range files {
		var t token
		switch name := file.Name(); {
		case name == attributesFile:
		case filepath.Ext(name) == tokenSuffix && d.read(name, &t) == nil:
			tokens = append(tokens, t)
		default:
			logger.Warn("dropping a Vault token's file that was cut short; the leader or its TTL ends the token", "file", name)
			_ = os.Remove(filepath.Join(string(d), name))
		}
	}
	return tokens, err
}

func (d disk) save(t token) error { return d.write(t.ID.String()+tokenSuffix, t) }

// remove can do without an error: a file that stays is only revoked again.
func (d disk) remove(t token) { _ = os.Remove(filepath.Join(string(d), t.ID.String()+tokenSuffix)) }

func (d disk) read(name string, value any) error {
	text, err := os.ReadFile(filepath.Join(string(d), name))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// write does not sync: after a power cut the tasks start afresh, and the servers still have the accessors.
func (d disk) write(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.WriteUnsynced(filepath.Join(string(d), name), text)
}
