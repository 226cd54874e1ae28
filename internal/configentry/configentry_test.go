package configentry

import (
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/model"
)

func rowOf(text string) (model.ConfigEntry, error) {
	entry, err := Parse("entry", []byte(text))
	if err != nil {
		return model.ConfigEntry{}, err
	}
	return Row(entry)
}

func TestEveryKindReadsBackAsItIsShown(t *testing.T) {
	for text, want := range map[string]string{
		`kind = "service-defaults" name = "a" protocol = "HTTP" mesh_gateway { mode = "local" } meta { Snake_Case = 1 }`:                                 `"Meta":{"Snake_Case":"1"}`,
		`Kind = "proxy-defaults" Name = "global" Config { n = 1 s = "1" on = true deep { list = [1, 2] } }`:                                              `{"deep":{"list":[1,2]},"n":1,"on":true,"s":"1"}`,
		`{"Kind": "proxy-defaults", "Name": "global", "Config": {"one": [{"a": 1}]}}`:                                                                    `{"one":[{"a":1}]}`,
		`Kind = "service-resolver" Name = "a" ConnectTimeout = "5s" Subsets "v1" { OnlyPassing = true } Subsets "v2" {}`:                                 `"v1":{"OnlyPassing":true},"v2":{}`,
		`Kind = "service-router" Name = "a" Routes = [{ Match { HTTP { Methods = ["get"] } } Destination { IdleTimeout = "1m" } }]`:                      `"Methods":["GET"]`,
		`Kind = "service-splitter" Name = "a" Splits = [{ Weight = 33.33 }, { Weight = 66.67, Service = "b" }]`:                                          `"Weight":33.33`,
		`Kind = "service-intentions" Name = "a" Sources { Name = "*" Action = "deny" }`:                                                                  `"Precedence":8,"Type":"consul"`,
		`Kind = "ingress-gateway" Name = "a" Listeners { Port = 80 Services { Name = "b" } }`:                                                            `"Protocol":"tcp"`,
		`Kind = "terminating-gateway" Name = "a" Services { Name = "b" ca_file = "/ca" }`:                                                                `"CAFile":"/ca"`,
		`{"kind": "mesh", "transparent_proxy": [{"mesh_destinations_only": true}]}`:                                                                      `"MeshDestinationsOnly":true`,
		`Kind = "exported-services" Name = "default" Services { Name = "a" Consumers { peer_name = "b" } }`:                                              `"Peer":"b"`,
		`Kind = "api-gateway" Name = "a" Listeners { Port = 80 Protocol = "http" TLS { tls_min_version = "TLSv1_3" } }`:                                  `"MinVersion":"TLSv1_3"`,
		`Kind = "http-route" Name = "a" Parents { Name = "b" } Rules { Services { Name = "c" } }`:                                                        `"Name":"c"`,
		`Kind = "tcp-route" Name = "a" Services { Name = "c" }`:                                                                                          `"Name":"c"`,
		`Kind = "file-system-certificate" Name = "a" Certificate = "/c" PrivateKey = "/k"`:                                                               `"PrivateKey":"/k"`,
		`Kind = "jwt-provider" Name = "a" JSONWebKeySet { Remote { URI = "u" JWKSCluster { TLSCertificates { TrustedCA { InlineBytes = "aGk=" } } } } }`: `"InlineBytes":"aGk="`,
	} {
		row, err := rowOf(text)
		require.NoError(t, err, text)
		assert.Contains(t, row.Body, want)
		again, err := rowOf(row.Body)
		require.NoError(t, err, row.Body)
		assert.Equal(t, row, again)

		row.ModifyIndex = 7
		entry, err := FromRow(&row)
		require.NoError(t, err)
		assert.EqualValues(t, 7, entry.GetModifyIndex())
	}
}

func TestFaultyEntriesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`Name = "a"`:              "kind/Kind",
		`Kind = "x"`:              "invalid config entry kind",
		`Kind = "sameness-group"`: "Enterprise",
		`Kind = "service-defaults" Name = "a" MeshGateway { Mod = "x" }`:                 `invalid config key "MeshGateway.Mod"`,
		`Kind = "service-defaults" Name = "a" Namespace = "b"`:                           "Enterprise",
		`Kind = "service-defaults" Name = "a" Protocol = "udp"`:                          "Protocol must be one of",
		`Kind = "proxy-defaults" Name = "a"`:                                             `must be "global"`,
		`Kind = "service-splitter" Name = "a" Splits { Weight = 1 }`:                     "must be 100",
		`Kind = "service-resolver" Name = "a" DefaultSubset = "v1"`:                      "not one of its Subsets",
		`Kind = "service-resolver" Name = "a" Subsets "v" { Filter = "==" }`:             "Filter",
		`Kind = "service-intentions" Name = "a" Sources { Name = "b*" Action = "deny" }`: "a service's or *",
		`Kind = "service-intentions" Name = "a" Sources { Name = "b" Action = "Deny" }`:  "Action must be one of",
		`{"Kind": "service-intentions", "Name": "a", "Sources": [null]}`:                 "null",
		`Kind = "inline-certificate" Name = "a" Certificate = "x" PrivateKey = "y"`:      "PEM",
	} {
		_, err := rowOf(text)
		assert.ErrorContains(t, err, want, text)
		assert.ErrorIs(t, err, model.ErrInvalid)
	}
}

func TestEntriesMustAgree(t *testing.T) {
	set := Set{
		Get: func(model.ConfigKey) *model.ConfigEntry { return nil },
		Of:  func(string) iter.Seq[*model.ConfigEntry] { return slices.Values([]*model.ConfigEntry{}) },
	}
	put := func(text string) error {
		row, err := rowOf(text)
		require.NoError(t, err)
		set = set.With(row.Key(), &row)
		return set.Check(row.Key())
	}
	assert.ErrorContains(t, put(`Kind = "service-router" Name = "a"`), `protocol "tcp"`)
	assert.NoError(t, put(`Kind = "proxy-defaults" Name = "global" Config { protocol = "http" }`))
	global := model.ConfigKey{Kind: "proxy-defaults", Name: "global"}
	assert.ErrorContains(t, set.With(global, nil).Check(global), `protocol "tcp"`)

	assert.NoError(t, put(`Kind = "service-resolver" Name = "a" Redirect { Service = "b" }`))
	assert.ErrorContains(t, put(`Kind = "service-resolver" Name = "b" Redirect { Service = "a" }`), "b -> a -> b")
}
