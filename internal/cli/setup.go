package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	vault "github.com/hashicorp/vault/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
)

func setupCommands() []command.Command {
	return []command.Command{
		{Name: "setup", Summary: "Have other systems trust tasks' identities"},
		{
			Name: "setup vault", Define: remote(setupVault),
			Summary: "Let tasks log in to Vault",
			Help: "It makes the auth method " + vaultMount + ", and a role and a policy called " + vaultRole + " that let a job read " +
				"what is below secret/NAMESPACE/JOB. Any of them that exists is left as it is. It reaches Vault by VAULT_ADDR and VAULT_TOKEN.",
		},
	}
}

// The names are those that Nomad's command gives, so that its guides hold.
const (
	vaultMount = "jwt-nomad"
	vaultRole  = "nomad-workloads"
)

// vaultPolicy gives each job its own folder. ACCESSOR stands for that of the auth method.
const vaultPolicy = `path "secret/data/{{identity.entity.aliases.ACCESSOR.metadata.nomad_namespace}}/{{identity.entity.aliases.ACCESSOR.metadata.nomad_job_id}}" {
  capabilities = ["read"]
}
path "secret/data/{{identity.entity.aliases.ACCESSOR.metadata.nomad_namespace}}/{{identity.entity.aliases.ACCESSOR.metadata.nomad_job_id}}/*" {
  capabilities = ["read"]
}
`

func setupVault(c *remoteCall) func() error {
	keys := c.Flags.String("jwks-url", "", "The `URL` at which Vault finds the cluster's keys, by default the agent's /.well-known/jwks.json.")
	caFile := c.Flags.String("jwks-ca-file", "", "The PEM `file` with the authority of that URL's certificate.")
	destroy := c.Flags.Bool("destroy", false, "Remove the three again, which revokes the tokens that tasks have.")
	yes := c.Flags.Bool("y", false, "Do not ask first.")
	c.Flags.Refuse("check", "every task logs in with its identity, so there is nothing to move to")
	return func() error {
		client, err := vault.NewClient(vault.DefaultConfig())
		if err != nil {
			return err
		}
		verb := map[bool]string{false: "Make", true: "Remove"}[*destroy]
		if !*yes && !c.confirm(fmt.Sprintf("%s the auth method %s, and the role and policy %s, in the Vault at %s?", verb, vaultMount, vaultRole, client.Address())) {
			return errors.New("nothing was changed")
		}
		if *destroy {
			if err := errors.Join(client.Sys().DisableAuth(vaultMount), client.Sys().DeletePolicy(vaultRole)); err != nil {
				return inVault(err)
			}
			c.Out.Linef("Removed the auth method, the role and the policy")
			return nil
		}
		var ca input.Spec
		if *caFile != "" {
			if ca, err = input.ReadSpec(c.Call, *caFile); err != nil {
				return err
			}
		}
		return inVault(trustIdentities(c.Call, client, cmp.Or(*keys, strings.TrimSuffix(c.api.Address(), "/")+"/.well-known/jwks.json"), string(ca.Text)))
	}
}

// inVault keeps a failure to reach Vault from being taken for one to reach the agent.
func inVault(err error) error {
	if err != nil {
		return errors.New("in Vault: " + err.Error())
	}
	return nil
}

// trustIdentities makes whatever is missing, so it can be run again after a failure.
func trustIdentities(c *command.Call, client *vault.Client, keys, ca string) error {
	mounts, err := client.Sys().ListAuth()
	if err == nil && mounts[vaultMount+"/"] == nil {
		if err = client.Sys().EnableAuthWithOptions(vaultMount, &vault.EnableAuthOptions{Type: "jwt", Description: "Tasks' identities"}); err == nil {
			mounts, err = client.Sys().ListAuth()
		}
	}
	if err != nil {
		return err
	}
	for _, entry := range []struct {
		path string
		data map[string]any
	}{
		{"auth/" + vaultMount + "/config", map[string]any{"jwks_url": keys, "jwks_ca_pem": ca, "jwt_supported_algs": "RS256", "default_role": vaultRole}},
		{"sys/policies/acl/" + vaultRole, map[string]any{"policy": strings.ReplaceAll(vaultPolicy, "ACCESSOR", orZero(mounts[vaultMount+"/"]).Accessor)}},
		{"auth/" + vaultMount + "/role/" + vaultRole, map[string]any{
			// The subject is one task's. Jobs of one name in two namespaces must not share an alias, and with it the claims.
			"role_type": "jwt", "bound_audiences": "vault.io", "user_claim": "sub", "token_policies": vaultRole, "token_period": "30m",
			"claim_mappings": map[string]string{"nomad_namespace": "nomad_namespace", "nomad_job_id": "nomad_job_id"},
		}},
	} {
		present, err := client.Logical().Read(entry.path)
		done := "Kept"
		if err == nil && present == nil {
			done = "Made"
			_, err = client.Logical().Write(entry.path, entry.data)
		}
		if err != nil {
			return err
		}
		c.Out.Linef("%s %s", done, entry.path)
	}
	c.Out.Linef("\nNow give the agents this block:\n\nvault {\n  enabled = true\n  address = %q\n}", client.Address())
	return nil
}
