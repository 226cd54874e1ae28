package store

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

func TestTablesWithSecretsDeclareThem(t *testing.T) {
	found := 0
	for _, section := range sections {
		if field := secretIn(section.row, map[reflect.Type]bool{}); field != "" {
			if found++; redactions[section.row] == nil {
				t.Errorf("table %q holds a secret in %s: declare it with secretRows or secretFields", section.name, field)
			}
		}
	}
	if found == 0 {
		t.Error("no table was found to hold a secret, though ACL tokens do")
	}
}

// secretIn returns the way from a type to a secret within it, or nothing.
func secretIn(t reflect.Type, seen map[reflect.Type]bool) string {
	if t == reflect.TypeFor[model.Secret]() || t == reflect.TypeFor[model.Redacted]() {
		return t.Name()
	}
	if seen[t] {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return secretIn(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if way := secretIn(field.Type, seen); way != "" {
				return field.Name + "." + way
			}
		}
	}
	return ""
}

func TestRedactingLeavesTheStateAlone(t *testing.T) {
	s := New()
	s.Update(func(tx *table.Tx) {
		AuthMethods.Put(tx, &model.AuthMethod{Name: "sso", Config: model.AuthConfig{
			OIDCClientID: "muster", OIDCClientSecret: "hush",
			OIDCClientAssertion: &model.ClientAssertion{PrivateKey: &model.AssertionKey{PemKey: "hush", KeyID: "k"}},
		}})
	})
	stored := func(state *Snapshot) string {
		b, err := AuthMethods.Get(state, "sso").MarshalMsg(nil)
		if err != nil {
			t.Fatal(err)
		}
		return string(b)
	}
	if redacted := stored(s.Redacted()); strings.Contains(redacted, "hush") || !strings.Contains(redacted, "muster") {
		t.Errorf("redacted to %q", redacted)
	}
	if left := strings.Count(stored(s.Snapshot()), "hush"); left != 2 {
		t.Errorf("the state itself has %d of its 2 secrets left", left)
	}
}
