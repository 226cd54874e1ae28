package model

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/nomad/api"
)

// maxVariablesMB keeps the limit in bytes from overflowing.
const maxVariablesMB = 1 << 40

// QuotaOf converts a quota from the form of Nomad's API, and refuses a limit that muster would not enforce.
func QuotaOf(in *api.QuotaSpec) (Quota, error) {
	quota := Quota{Name: in.Name, Description: in.Description}
	for _, limit := range in.Limits {
		if limit == nil {
			return quota, Invalidf("quota %q: a limit is null", in.Name)
		}
		most, err := mostOf(limit)
		if err != nil {
			return quota, Invalidf("quota %q, region %q: %w", in.Name, limit.Region, err)
		}
		quota.Limits = append(quota.Limits, QuotaLimit{Region: limit.Region, Most: most})
	}
	return quota, quota.Validate()
}

func mostOf(limit *api.QuotaLimit) (Usage, error) {
	number := func(n *int) int64 { return int64(*cmp.Or(n, new(0))) }
	r := cmp.Or(limit.RegionLimit, new(api.QuotaResources))
	storage := cmp.Or(r.Storage, new(api.QuotaStorageResources))
	older := number(limit.VariablesLimit) // the earlier spelling, which clients still send
	variables := cmp.Or(int64(storage.VariablesMB), older)
	unenforced := func(name string) (Usage, error) {
		return Usage{}, fmt.Errorf("muster does not enforce a limit on %s; remove the setting", name)
	}
	switch {
	case len(r.Devices) > 0:
		return unenforced("device")
	case r.NUMA != nil:
		return unenforced("numa")
	case number(r.SecretsMB) != 0:
		return unenforced("secrets")
	case len(r.NodePools) > 0:
		return unenforced("node_pool")
	case storage.HostVolumesMB != 0:
		return unenforced("host_volumes")
	case older != 0 && older != variables:
		return Usage{}, fmt.Errorf("variables_limit is %d, but storage has variables = %d", older, variables)
	case variables > maxVariablesMB:
		return Usage{}, fmt.Errorf("variables cannot be more than %d; 0 is no limit", int64(maxVariablesMB))
	}
	return Usage{
		CPU: number(r.CPU), Cores: number(r.Cores), MemoryMB: number(r.MemoryMB), MemoryMaxMB: number(r.MemoryMaxMB),
		VariableBytes: max(variables, -1) << 20,
	}, nil
}
