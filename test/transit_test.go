package test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	vault "github.com/hashicorp/vault/api"
)

// rsaKeyStart is how the DER form of any 2048-bit RSA private key goes on after its length.
const rsaKeyStart = "\x02\x01\x00\x02\x82\x01\x01\x00"

func failsWith(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("got the error %w, want one with %q", err, text)
	}
	return nil
}

func TestKeysWrappedByVault(t *testing.T) {
	t.Parallel()
	v := startTransit(t)
	transit := func(active bool) string {
		return fmt.Sprintf("keyring \"transit\" {\nactive = %t\naddress = %q\ntoken = %q\nkey_name = \"muster\"\n}\n", active, v.Address(), v.token)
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

	// It rides out an outage, and waits out one that it starts in.
	v.seal()
	must(t, born.hasVariable("a", "1"))
	restart(born, transit(true))
	must(t, failsWith(born.hasVariable("a", "1"), "Vault is sealed"))
	_, err = born.API.NodePools().Register(&api.NodePool{Name: "meanwhile"}, nil)
	must(t, err)
	eventually(t, func() error {
		return failsWith(errors.New(born.Log()), "variables and identities wait for the keyring")
	})
	v.unseal()
	must(t, born.hasVariable("a", "1"))

	// Without its block it stores nothing plain either.
	restart(born, "")
	must(t, failsWith(born.hasVariable("a", "1"), `keyring "transit", which this server's configuration lacks`))
	_, _, err = born.API.Keyring().Rotate(nil, nil)
	must(t, failsWith(err, "configuration lacks"))
	born.Kill()
	if found := filesWith(t, born.Dir+"/data", rsaKeyStart, v.token); found != nil || strings.Contains(born.Log(), v.token) {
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
	eventually(t, func() error { return failsWith(errors.New(moved.Log()[earlier:]), "root keys rewrapped") })
	restart(moved, "")
	must(t, moved.hasVariable("b", "2"))

	// A backup restores wherever Vault can be asked.
	restart(born, transit(true))
	_, err = born.API.Operator().SnapshotRestore(wrapped, nil)
	must(t, err)
	must(t, born.hasVariable("b", "2"))
}

// A transitVault is a Vault with the transit key "muster".
type transitVault struct {
	*vault.Client
	t         *testing.T
	token     string // may use that key, and no more
	unsealKey string
}

func startTransit(t *testing.T) *transitVault {
	if _, err := exec.LookPath("vault"); err != nil {
		t.Skip("vault is not on PATH")
	}
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "vault.log"))
	must(t, err)
	defer log.Close()
	address := fmt.Sprintf("127.%d.%d.1:28200", 1+rand.N(254), rand.N(256))
	process := exec.Command("vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root", "-dev-listen-address="+address)
	process.Env, process.Stdout, process.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir + "/"}, log, log
	must(t, process.Start())
	t.Cleanup(func() {
		killProcessesIn(t, dir)
		_ = process.Wait() // it was killed
	})

	v := &transitVault{t: t}
	eventually(t, func() error {
		text, err := os.ReadFile(log.Name())
		match := regexp.MustCompile(`Unseal Key: (\S+)\n`).FindSubmatch(text)
		if match == nil {
			return errors.Join(err, fmt.Errorf("no Vault has started:\n%s", text))
		}
		v.unsealKey = string(match[1])
		return nil
	})
	v.Client, err = vault.NewClient(&vault.Config{Address: "http://" + address})
	must(t, err)
	v.SetToken("root")
	must(t, v.Sys().Mount("transit", &vault.MountInput{Type: "transit"}))
	_, err = v.Logical().Write("transit/keys/muster", nil)
	must(t, err)
	must(t, v.Sys().PutPolicy("muster", `path "transit/+/muster" { capabilities = ["update"] }`))
	token, err := v.Auth().Token().Create(&vault.TokenCreateRequest{Policies: []string{"muster"}, Period: "1h"})
	must(t, err)
	v.token = token.Auth.ClientToken
	return v
}

func (v *transitVault) seal() { must(v.t, v.Sys().Seal()) }

func (v *transitVault) unseal() {
	_, err := v.Sys().Unseal(v.unsealKey)
	must(v.t, err)
}
