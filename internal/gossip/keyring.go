package gossip

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/muster/muster/internal/model"
)

// openKeyring prefers the file, which exists once the keys have been changed, to
// the configured key, which may have been retired. With neither it returns nil.
func openKeyring(path string, configured model.Secret, logger *slog.Logger) (*memberlist.Keyring, error) {
	texts := []string{string(configured)}
	switch content, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist) && configured == "":
		return nil, nil
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case json.Unmarshal(content, &texts) != nil || len(texts) == 0:
		return nil, fmt.Errorf("%s is not a list of keys: delete it, and set server.encrypt to the key in use", path)
	case configured != "" && !slices.Contains(texts, string(configured)):
		logger.Warn("server.encrypt has no effect, since the keyring has been changed", "keyring", path)
	}
	keys := make([][]byte, len(texts))
	for i, text := range texts {
		var err error
		if keys[i], err = model.DecodeGossipKey(model.Secret(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return memberlist.NewKeyring(keys, keys[0])
}

// PrimaryKey is the one that an encrypted pool sends with.
func (p *Pool) PrimaryKey() []byte { return p.keyring.GetPrimaryKey() }

// Keys says how many of the servers hold each key.
type Keys = serf.KeyResponse

// ListKeys asks every server for its keys.
func (p *Pool) ListKeys() (*Keys, error) { return p.askAll(p.serf.KeyManager().ListKeys) }

// InstallKey has every server accept a key.
func (p *Pool) InstallKey(key model.Secret) (*Keys, error) {
	return p.changeKeys(p.serf.KeyManager().InstallKey, key)
}

// UseKey has every server send with a key, unless one of them lacks it and would be cut off.
func (p *Pool) UseKey(key model.Secret) (*Keys, error) {
	return p.changeKeys(func(key string) (*Keys, error) {
		held, err := p.serf.KeyManager().ListKeys()
		if err != nil {
			return held, err
		}
		if held.Keys[key] < held.NumNodes {
			return nil, model.Conflictf("only %d of %d servers have that key: install it first", held.Keys[key], held.NumNodes)
		}
		return p.serf.KeyManager().UseKey(key)
	}, key)
}

// RemoveKey has every server forget a key that is not in use.
func (p *Pool) RemoveKey(key model.Secret) (*Keys, error) {
	return p.changeKeys(p.serf.KeyManager().RemoveKey, key)
}

func (p *Pool) changeKeys(change func(string) (*Keys, error), key model.Secret) (*Keys, error) {
	decoded, err := model.DecodeGossipKey(key)
	if err != nil {
		return nil, err
	}
	return p.askAll(func() (*Keys, error) { return change(base64.StdEncoding.EncodeToString(decoded)) })
}

func (p *Pool) askAll(ask func() (*Keys, error)) (*Keys, error) {
	if !p.serf.EncryptionEnabled() {
		return nil, model.Conflictf("gossip is not encrypted: give every server an encrypt key")
	}
	keys, err := ask()
	if err != nil && keys != nil {
		for _, name := range slices.Sorted(maps.Keys(keys.Messages)) {
			err = fmt.Errorf("%w\n%s: %s", err, name, keys.Messages[name])
		}
	}
	return keys, err
}
