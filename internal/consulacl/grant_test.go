package consulacl

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/model"
)

func grantOf(t *testing.T, policies ...string) *Grant {
	t.Helper()
	g := new(Grant)
	for _, rules := range policies {
		policy, err := Parse(rules)
		require.NoError(t, err)
		g.Policies = append(g.Policies, policy)
	}
	return g
}

func TestTheClosestRuleDecides(t *testing.T) {
	g := grantOf(t, `
		key_prefix ""        { policy = "read" }
		key_prefix "app/"    { policy = "write" }
		key_prefix "app/ro/" { policy = "list" }
		key "app/secret"     { policy = "write" }`,
		`{"key": {"app/secret": {"policy": "deny"}}, "key_prefix": [{"app/": [{"policy": "read"}]}]}`)
	for key, most := range map[string]Level{"x": Read, "app": Read, "app/x": Write, "app/ro/x": List, "app/secret": unset, "app/secrets": Write} {
		for _, level := range []Level{Read, List, Write} {
			assert.Equal(t, level <= most, g.May(level, Key, key), "%s %s", level, key)
		}
	}
	assert.False(t, g.MayWritePrefix("app/"))
	assert.True(t, g.MayWritePrefix("app/data/"))
	assert.False(t, g.May(Read, Service, "web"))
}

func TestDefaultAllowLeavesTheACLsShut(t *testing.T) {
	g := grantOf(t, `service "db" { policy = "deny" }`)
	g.DefaultAllow = true
	assert.True(t, g.May(Write, Operator, ""))
	assert.False(t, g.May(Read, Service, "db"))
	assert.False(t, g.May(Write, Intention, "*"))
	assert.EqualError(t, g.Require(Read, ACL, ""), "Permission denied: anonymous token lacks permission 'acl:read'. "+
		"The anonymous token is used implicitly when a request does not specify a token.")
	assert.True(t, Open().May(Write, ACL, ""))
}

func TestIntentionsAndMeshFollowOtherRules(t *testing.T) {
	g := grantOf(t, `
		operator = "write"
		service_prefix "" { policy = "read" intentions = "write" }
		service "db"      { policy = "write" }
		service "vault"   { policy = "deny" }`)
	assert.True(t, g.May(Write, Intention, "web"))
	assert.True(t, g.May(Read, Intention, "db"))
	assert.False(t, g.May(Write, Intention, "db"))
	assert.False(t, g.May(Read, Intention, "vault"))
	assert.True(t, g.May(Read, Intention, "*"))
	assert.False(t, g.May(Write, Intention, "*"))
	assert.True(t, g.May(Write, Mesh, ""))
	assert.False(t, grantOf(t, `operator = "write" mesh = "read"`).May(Write, Mesh, ""))
}

func TestFaultyRulesAreRefused(t *testing.T) {
	for rules, want := range map[string]string{
		`keys "a" { policy = "deny" }`:    `unknown resource "keys"`,
		`key "a" { polcy = "deny" }`:      `unknown field "polcy"`,
		`key "a" {}`:                      `has no policy`,
		`key { policy = "deny" }`:         `write it as key "name"`,
		`node "a" { policy = "list" }`:    `invalid node policy "list"`,
		`acl =`:                           `no value follows`,
		`acl_prefix = "read"`:             `unknown resource`,
		`namespace "a" { acl = "write" }`: `Enterprise`,
		"a = " + strings.Repeat("[", 1e5): `nested more than`,
	} {
		_, err := Parse(rules)
		assert.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, model.ErrInvalid)
	}
}

func TestBuiltInPoliciesReadBack(t *testing.T) {
	policies := []Policy{Everything(Read), Everything(Write)}
	for _, template := range Templates {
		policies = append(policies, template.For("web"))
	}
	for _, policy := range policies {
		again, err := Parse("\ufeff" + strings.ReplaceAll(policy.HCL(), "\n", "\r\n"))
		require.NoError(t, err)
		assert.Equal(t, policy, again)
	}
}

// The search among sorted rules agrees with trying each, and a prefix is writable only if all keys under it are.
func TestAgainstTryingEveryRule(t *testing.T) {
	keys := []string{""}
	for i := 0; len(keys[i]) < 4; i++ {
		keys = append(keys, keys[i]+"a", keys[i]+"b", keys[i]+"c")
	}
	name := rapid.StringMatching("[ab]{0,3}")
	rule := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{rapid.SampledFrom([]Resource{Event, Key, Node}).Draw(t, ""), rapid.Bool().Draw(t, ""), name.Draw(t, ""), Level(rapid.IntRange(1, 4).Draw(t, ""))}
	})
	rapid.Check(t, func(t *rapid.T) {
		first, second := rapid.SliceOf(rule).Draw(t, "first"), rapid.SliceOf(rule).Draw(t, "second")
		all, fallback := slices.Concat(first, second), rapid.Bool().Draw(t, "default")
		g := &Grant{DefaultAllow: fallback, Policies: []Policy{NewPolicy(first...), NewPolicy(second...)}}
		prefix, allWritable := name.Draw(t, "prefix"), true
		for _, key := range keys {
			want, best := fallback, -1
			for _, r := range all {
				rank := 10*len(r.Name) + int(r.Level)
				if !r.Prefix {
					rank += 100
				}
				if r.Resource == Key && (r.Name == key || r.Prefix && strings.HasPrefix(key, r.Name)) && rank > best {
					want, best = r.Level == Write, rank
				}
			}
			require.Equal(t, want, g.May(Write, Key, key), key)
			allWritable = allWritable && (want || !strings.HasPrefix(key, prefix))
		}
		require.Equal(t, allWritable, g.MayWritePrefix(prefix))
	})
}
