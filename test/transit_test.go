package test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	vault "github.com/hashicorp/vault/api"
)

// rsaKeyStart is how the DER form of any 2048-bit RSA private key goes on after its length.
const rsaKeyStart = "\x02\x01\x00\x02\x82\x01\x01\x00"

func TestKeysWrappedByVault(t *testing.T) {
	t.Parallel()
	v := startTokenVault(t)
	token := v.mountTransit()
	transit := func(active bool) string {
		return fmt.Sprintf("keyring \"transit\" {\nactive = %t\naddress = %q\ntoken = %q\nkey_name = \"muster\"\n}\n", active, v.Address(), token)
	}
	restart := func(a *agent, keyrings string) {
		a.Kill()
		a.configure("2-test.hcl", durable+keyrings)
		a.Start()
	}
	awaitPlainKeys := func(a *agent, want bool) (snapshot *bytes.Buffer) {
		eventually(t, func() error {
			if snapshot = backUp(t, a, nil); strings.Contains(stateIn(t, bytes.NewReader(snapshot.Bytes())), rsaKeyStart) != want {
				return fmt.Errorf("whether the snapshot holds a plain key is not %t", want)
			}
			return nil
		})
		return snapshot
	}

	// A cluster that has always had Vault never stores a usable key.
	born := startAgent(t, durable+transit(true))
	_, err := born.putVariable("a", "1")
	must(t, err)
	awaitPlainKeys(born, false)
	awaitValue(t, true, func() bool { return v.about(token)["last_renewal"] != nil })

	// It rides out an outage, and waits out one that it starts in.
	v.seal()
	must(t, born.hasVariable("a", "1"))
	restart(born, transit(true))
	refusedWith(t, born.hasVariable("a", "1"), "Vault is sealed")
	_, err = born.API.NodePools().Register(&api.NodePool{Name: "meanwhile"}, nil)
	must(t, err)
	awaitValue(t, true, func() bool { return strings.Contains(born.Log(), "variables and identities wait for the keyring") })
	v.unseal()
	must(t, born.hasVariable("a", "1"))

	// Without its block it stores nothing plain either.
	restart(born, "")
	refusedWith(t, born.hasVariable("a", "1"), `keyring "transit", which this server's configuration lacks`)
	_, _, err = born.API.Keyring().Rotate(nil, nil)
	refusedWith(t, err, "configuration lacks")
	born.Kill()
	if found := filesWith(t, born.Dir+"/data", rsaKeyStart, token); found != nil || strings.Contains(born.Log(), token) {
		t.Errorf("a key or Vault's token is in the log or in %v", found)
	}

	// Another moves to Vault, which replaces the key that was stored plain, and back.
	moved := startAgent(t, durable)
	_, err = moved.putVariable("b", "2")
	must(t, err)
	awaitPlainKeys(moved, true)
	restart(moved, transit(true))
	wrapped := awaitPlainKeys(moved, false)
	eventually(t, func() error {
		keys, _, err := moved.API.Keyring().List(nil)
		if err == nil && (len(keys) != 2 || keys[0].State != api.RootKeyStateInactive) {
			err = fmt.Errorf("the first of %d keys is %s", len(keys), keys[0].State)
		}
		return err
	})
	earlier := len(moved.Log())
	restart(moved, transit(false)+`keyring "aead" { active = true }`)
	awaitValue(t, true, func() bool { return strings.Contains(moved.Log()[earlier:], "root keys rewrapped") })
	restart(moved, "")
	must(t, moved.hasVariable("b", "2"))

	// A backup restores wherever Vault can be asked.
	restart(born, transit(true))
	_, err = born.API.Operator().SnapshotRestore(wrapped, nil)
	must(t, err)
	must(t, born.hasVariable("b", "2"))
}

// mountTransit makes the transit key "muster", and a token that may use it and no more.
func (v *tokenVault) mountTransit() (token string) {
	must(v.t, v.Sys().Mount("transit", &vault.MountInput{Type: "transit"}))
	v.write("transit/keys/muster", nil)
	must(v.t, v.Sys().PutPolicy("transit", `path "transit/+/muster" { capabilities = ["update"] }`))
	made, err := v.Auth().Token().Create(&vault.TokenCreateRequest{Policies: []string{"transit"}, Period: "1h"})
	must(v.t, err)
	return made.Auth.ClientToken
}
