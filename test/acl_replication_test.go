package test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/login/logintest"
)

// sharedNames prints what a region holds of each table that it copies.
func (a *agent) sharedNames() (all string) {
	for _, path := range []string{"acl/policies", "acl/roles", "acl/tokens", "acl/auth-methods", "acl/binding-rules", "namespaces", "node/pools"} {
		var rows []struct{ Name, AuthMethod string }
		_, err := a.API.Raw().Query("/v1/"+path, &rows, nil)
		all += fmt.Sprintln(path, rows, err)
	}
	return all
}

// awaitReplication waits until the last error of every table has the text, or with none until all have succeeded.
func (a *agent) awaitReplication(failure string) {
	eventually(a.t, func() error {
		var status struct {
			Tables map[string]struct{ LastSuccess, LastErrorMessage string }
		}
		if _, err := a.API.Raw().Query("/v1/operator/replication", &status, nil); err != nil || len(status.Tables) != 8 {
			return errors.Join(fmt.Errorf("the status is %v", status), err)
		}
		for name, table := range status.Tables {
			if (table.LastSuccess != "") != (failure == "") || !strings.Contains(table.LastErrorMessage, failure) {
				return fmt.Errorf("%s: %+v", name, table)
			}
		}
		return nil
	})
}

func TestRegionsShareACLsAndABadTokenDeletesNothing(t *testing.T) {
	t.Parallel()
	const root, config = "11111111-2222-3333-4444-555555555555", aclsOn + "server {\n bootstrap_expect = 1\n authoritative_region = \"east\"\n}"
	east := newRegion(t, "east", config).addServer("")
	west := newRegion(t, "west", config).addServer(fmt.Sprintf("server {\n server_join { retry_join = [%q] }\n}", east.gossip()))
	eventually(t, func() error {
		_, _, err := west.API.ACLTokens().BootstrapOpts(root, nil)
		return err
	})
	east.use(root)
	west.use(root)
	replicateWith := func(token, failure string) {
		west.Stop()
		west.configure("4-token.hcl", fmt.Sprintf("acl { replication_token = %q }", token))
		west.Start()
		west.awaitReplication(failure)
	}
	replicateWith(root, "")

	// All is written through the west, and held by both.
	provider := logintest.Start(t)
	provider.Claims = logintest.Claims{"groups": "dev", "team": "web"}
	west.trust(provider, "OIDC", "local")
	must(t, west.write("pool", ""))
	must(t, west.command("", "namespace", "apply", "team").Run())
	reader := west.makeToken(api.ACLToken{Name: "reader", Type: "client", Policies: []string{"nodes"}, Global: true})
	revoked := west.makeToken(api.ACLToken{Name: "revoked", Type: "management", Global: true})
	alike := func() error {
		if ours, theirs := west.sharedNames(), east.sharedNames(); ours != theirs || strings.Contains(ours, "403") {
			return fmt.Errorf("the west has\n%sand the east\n%s", ours, theirs)
		}
		return nil
	}
	eventually(t, alike)
	must(t, errors.Join(west.knows(revoked.SecretID), east.knows(revoked.SecretID)))
	_, err := west.API.ACLTokens().Delete(revoked.AccessorID, nil)
	must(t, err)
	eventually(t, alike)
	refusedWith(t, west.knows(revoked.SecretID), "403")
	must(t, west.command("", "node", "pool", "delete", "pool").Run())
	eventually(t, alike)

	// The method's secret has travelled, and local tokens stay at home.
	ofWest, ofEast := west.loginByBrowser(provider), east.makeToken(api.ACLToken{Name: "eastern", Type: "management"})
	refusedWith(t, east.knows(ofWest.SecretID), "403")
	refusedWith(t, west.knows(ofEast.SecretID), "403")
	ofWest.Global = true
	_, _, err = west.API.ACLTokens().Update(&ofWest, nil)
	refusedWith(t, err, "cannot toggle global mode")

	held := west.sharedNames()
	for token, failure := range map[string]string{"": "no replication token", revoked.SecretID: "403", reader.SecretID: "Permission denied"} {
		replicateWith(token, failure)
		require.Equal(t, held, west.sharedNames())
	}
	replicateWith(root, "")
	require.Equal(t, held, west.sharedNames())
	require.NotContains(t, west.Log(), root)
}
