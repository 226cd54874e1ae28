package config

import (
	"flag"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func TestCommandLineIsShownWithoutAnySecret(t *testing.T) {
	secret := []string{"-hcl"}
	for _, f := range []*flags{defineFlags(new(flag.FlagSet), "muster"), defineConsulFlags(new(flag.FlagSet))} {
		f.set.VisitAll(func(option *flag.Flag) { _ = option.Value.Set("1") }) // one that stands for no setting may refuse
		settings := f.dialect.newLoader().named
		for _, e := range f.entries {
			if s := settings[e.Name]; s != nil && s.field.Type() == reflect.TypeFor[model.Secret]() {
				secret = append(secret, e.At)
			}
		}
	}
	require.Contains(t, secret, "-consul-token")
	for _, name := range secret {
		shown := WithoutSecrets([]string{name, "hush", "-" + name + "=hush", "-dc", "east"})
		require.Equal(t, name+" <secret> -"+name+"=<secret> -dc east", strings.Join(shown, " "))
	}
}
