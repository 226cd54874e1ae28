package test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACopyRevokesSchedulerGrants(t *testing.T) {
	t.Parallel()
	old, muster := startAgent(t, "acl { enabled = true }", "-dev"), startAgent(t, "acl { enabled = true }", "-dev")
	from, to := rawAPI{t, old.URL, old.Token}, rawAPI{t, muster.URL, muster.Token}
	m := move{t, t.TempDir(), muster, []string{"-from-nomad", from.url, "-from-nomad-token", from.token, "-only", "acl"}}

	from.make("acl/policy/nodes", `{"Name": "nodes", "Rules": "node { policy = \"read\" }"}`)
	reader := from.make("acl/token", `{"Type": "client", "Policies": ["nodes"]}`)
	const management = `{"Type": "management"}`
	leaked, renamed, running := from.make("acl/token", management), from.make("acl/token", management), from.make("acl/token", management)
	own := to.make("acl/token", management)
	m.run(0, "copy")
	require.Equal(t, http.StatusOK, to.status(reader.SecretID, http.MethodGet, "nodes"))

	to.make("acl/token/"+renamed.AccessorID, `{"AccessorID": "`+renamed.AccessorID+`", "Name": "ours", "Type": "management"}`)
	for _, path := range []string{"policy/nodes", "token/" + leaked.AccessorID, "token/" + renamed.AccessorID, "token/" + running.AccessorID} {
		from.call(http.MethodDelete, "acl/"+path, "")
	}
	want := map[string]string{
		"Nomad policies: nodes":                           "revoked",
		"Nomad tokens: " + leaked.AccessorID:              "revoked",
		"Nomad tokens: " + renamed.AccessorID + " (ours)": "gone - the source no longer has it, but it has been changed",
		"Nomad tokens: " + running.AccessorID:             "gone - the source no longer has it, but this run uses it",
	}
	m.expect(want, 2, "copy", "-to-nomad-token", running.SecretID, "-dry-run")
	require.Equal(t, http.StatusOK, to.status(leaked.SecretID, http.MethodGet, "nodes"))
	m.expect(want, 2, "copy", "-to-nomad-token", running.SecretID)
	m.expect(map[string]string{
		"Nomad tokens: " + renamed.AccessorID + " (ours)": "revoked", "Nomad tokens: " + running.AccessorID: "revoked",
	}, 0, "copy", "-overwrite")
	m.expect(map[string]string{}, 0, "copy")
	for _, secret := range []string{reader.SecretID, leaked.SecretID, renamed.SecretID, running.SecretID} {
		assert.Equal(t, http.StatusForbidden, to.status(secret, http.MethodGet, "nodes"))
	}
	assert.Equal(t, http.StatusOK, to.status(own.SecretID, http.MethodGet, "nodes"))
}

func TestACopyRevokesConsulGrants(t *testing.T) {
	t.Parallel()
	from := rawAPI{t, startRealConsul(t, `acl { enabled = true, default_policy = "deny", tokens { master = "root", agent = "root" } }`), "root"}
	awaitValue(t, http.StatusOK, func() int { return from.status("root", http.MethodGet, "acl/policies") })
	muster := startAgent(t, withBothAPIs)
	to := rawAPI{t, muster.DiscoveryURL(), muster.Token}
	m := move{t, t.TempDir(), muster, []string{"-from-consul", from.url, "-from-consul-token", from.token, "-only", "acl"}}

	policy := from.make("acl/policy", `{"Name": "keys", "Rules": "key_prefix \"\" { policy = \"write\" }"}`)
	role := from.make("acl/role", `{"Name": "writers", "Policies": [{"Name": "keys"}]}`)
	token := from.make("acl/token", `{"Roles": [{"Name": "writers"}]}`)
	m.run(0, "copy")
	require.Equal(t, http.StatusOK, to.status(token.SecretID, http.MethodDelete, "kv/a"))

	// Deleting the policy first would change the role, which would then pass for the destination's own work.
	for _, path := range []string{"policy/" + policy.ID, "role/" + role.ID, "token/" + token.AccessorID} {
		from.call(http.MethodDelete, "acl/"+path, "")
	}
	m.expect(map[string]string{
		"Consul policies: keys": "revoked", "Consul roles: writers": "revoked", "Consul tokens: " + token.AccessorID: "revoked",
	}, 0, "copy")
	assert.Equal(t, http.StatusForbidden, to.status(token.SecretID, http.MethodDelete, "kv/a"))
	m.expect(map[string]string{}, 0, "copy")
}
