package cli

import (
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
)

// A namespaceFile is the HCL form of a namespace. It has all of Nomad's settings, for the server to judge.
type namespaceFile struct {
	Name         string            `hcl:"name"`
	Description  string            `hcl:"description,optional"`
	Quota        string            `hcl:"quota,optional"`
	Meta         *mapBlock         `hcl:"meta,block"`
	MetaValues   map[string]string `hcl:"meta,optional"` // as meta = {...}
	Capabilities *struct {
		EnabledTaskDrivers   []string `hcl:"enabled_task_drivers,optional"`
		DisabledTaskDrivers  []string `hcl:"disabled_task_drivers,optional"`
		EnabledNetworkModes  []string `hcl:"enabled_network_modes,optional"`
		DisabledNetworkModes []string `hcl:"disabled_network_modes,optional"`
	} `hcl:"capabilities,block"`
	Pools  *choiceBlock `hcl:"node_pool_config,block"`
	Vault  *choiceBlock `hcl:"vault,block"`
	Consul *choiceBlock `hcl:"consul,block"`
}

type choiceBlock struct {
	Default string   `hcl:"default,optional"`
	Allowed []string `hcl:"allowed,optional"`
	Denied  []string `hcl:"denied,optional"`
}

func readNamespace(c *command.Call, path string, asJSON bool) (api.Namespace, error) {
	file, err := input.ReadSpec(c, path)
	if err != nil {
		return api.Namespace{}, err
	}
	if asJSON {
		return input.DecodeJSON[api.Namespace](file)
	}
	in, err := input.DecodeHCL[namespaceFile](file)
	if in.Meta != nil && in.MetaValues != nil {
		err = file.Blame(errors.New("meta is given twice"))
	} else if in.Meta != nil {
		in.MetaValues = in.Meta.Values
	}
	return api.Namespace{
		Name: in.Name, Description: in.Description, Quota: in.Quota, Meta: in.MetaValues,
		Capabilities:          (*api.NamespaceCapabilities)(in.Capabilities),
		NodePoolConfiguration: (*api.NamespaceNodePoolConfiguration)(in.Pools),
		VaultConfiguration:    (*api.NamespaceVaultConfiguration)(in.Vault),
		ConsulConfiguration:   (*api.NamespaceConsulConfiguration)(in.Consul),
	}, err
}
