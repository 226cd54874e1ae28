package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// The kinds of keyring block.
const (
	KeyringAEAD    = "aead"
	KeyringTransit = "transit"
)

// A Keyring is a provider that protects the root keys. Only transit has settings beyond the first two.
type Keyring struct {
	Kind   string
	Name   string `setting:"name"`
	Active bool   `setting:"active"`

	Address        string       `setting:"address"`
	Token          model.Secret `setting:"token" json:"-"`
	DisableRenewal bool         `setting:"disable_renewal"`
	Namespace      string       `setting:"namespace"`
	MountPath      string       `setting:"mount_path"`
	KeyName        string       `setting:"key_name"`
	KeyIDPrefix    string       `setting:"key_id_prefix" json:"-"`
	CACert         string       `setting:"tls_ca_cert"`
	ClientCert     string       `setting:"tls_client_cert"`
	ClientKey      string       `setting:"tls_client_key"`
	TLSServerName  string       `setting:"tls_server_name"`
	TLSSkipVerify  bool         `setting:"tls_skip_verify"`
}

// ID tells the provider from the others. All aead blocks are one provider.
func (k Keyring) ID() string {
	if k.Name == "" || k.Kind == KeyringAEAD {
		return k.Kind
	}
	return k.Kind + "." + k.Name
}

// writeKeyrings takes blocks that are labelled with their kinds. A later one replaces one with the same ID.
func writeKeyrings(field *[]Keyring, e document.Entry) error {
	if !areBlocks(e) {
		return errors.New(`must be a block with a kind, as in keyring "transit" { … }`)
	}
	for _, block := range e.Entries {
		keyring := Keyring{Kind: block.Name}
		if keyring.Kind != KeyringAEAD && keyring.Kind != KeyringTransit {
			return fmt.Errorf("%q is not a provider that muster has; use %q or %q", keyring.Kind, KeyringTransit, KeyringAEAD)
		}
		settings := settingsIn(&keyring)
		if keyring.Kind == KeyringAEAD {
			settings = map[string]*setting{"name": settings["name"], "active": settings["active"]}
		}
		if err := writeLabelled(settings, block); err != nil {
			return err
		}
		*field = append(slices.DeleteFunc(*field, func(k Keyring) bool { return k.ID() == keyring.ID() }), keyring)
	}
	return nil
}

func (l *loader) resolveKeyrings() {
	if !l.agent.Server.Enabled {
		return
	}
	keyrings := l.agent.Keyrings
	for i := range keyrings {
		k := &keyrings[i]
		// A lone block can only be meant to be used.
		if k.Active = k.Active || len(keyrings) == 1; k.Kind != KeyringTransit {
			continue
		}
		l.borrowVault(k)
		k.KeyName = cmp.Or(k.KeyName, os.Getenv("VAULT_TRANSIT_SEAL_KEY_NAME"))
		k.MountPath = cmp.Or(k.MountPath, os.Getenv("VAULT_TRANSIT_SEAL_MOUNT_PATH"), "transit")
		if k.KeyIDPrefix != "" {
			l.judge(Ignored, "keyring", fmt.Sprintf("%q has a key_id_prefix, which is not supported and has no effect", k.ID()), "blocks are told apart by name")
		}
		if k.KeyName == "" {
			l.refuse("keyring", "%q needs a key_name", k.ID())
		}
	}
	if len(keyrings) > 0 && !slices.ContainsFunc(keyrings, func(k Keyring) bool { return k.Active }) {
		l.refuse("keyring", "has several blocks, so at least one must say active = true")
	}
}

// borrowVault fills in a transit block from the vault block, unless it names another Vault.
func (l *loader) borrowVault(k *Keyring) {
	v := &l.agent.Vault
	if l.settings["vault.address"].at == "" || k.Address != "" && k.Address != v.Address {
		return
	}
	k.Address, k.Namespace, k.TLSServerName = v.Address, cmp.Or(k.Namespace, v.Namespace), cmp.Or(k.TLSServerName, v.TLSServerName)
	k.CACert, k.ClientCert, k.ClientKey = cmp.Or(k.CACert, v.CAFile), cmp.Or(k.ClientCert, v.CertFile), cmp.Or(k.ClientKey, v.KeyFile)
	if k.Token == "" {
		k.Token, v.Token = v.Token, ""
	}
}
