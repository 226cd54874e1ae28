package nomadapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

const (
	mebibyte = 1 << 20
	// maxVariablesMB keeps the limit in bytes from overflowing.
	maxVariablesMB = 1 << 40
)

func quotaOf(in *api.QuotaSpec) (model.Quota, error) {
	quota := model.Quota{Name: in.Name, Description: in.Description}
	for _, limit := range in.Limits {
		if limit == nil {
			return quota, model.Invalidf("quota %q: a limit is null", in.Name)
		}
		most, err := mostOf(limit)
		if err != nil {
			return quota, model.Invalidf("quota %q, region %q: %w", in.Name, limit.Region, err)
		}
		quota.Limits = append(quota.Limits, model.QuotaLimit{Region: limit.Region, Most: most})
	}
	return quota, quota.Validate()
}

func mostOf(limit *api.QuotaLimit) (model.Usage, error) {
	number := func(n *int) int64 { return int64(*cmp.Or(n, new(0))) }
	r := cmp.Or(limit.RegionLimit, new(api.QuotaResources))
	storage := cmp.Or(r.Storage, new(api.QuotaStorageResources))
	older := number(limit.VariablesLimit) //nolint:staticcheck // clients still send it
	variables := cmp.Or(int64(storage.VariablesMB), older)
	unenforced := func(name string) (model.Usage, error) {
		return model.Usage{}, fmt.Errorf("muster does not enforce a limit on %s; remove the setting", name)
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
		return model.Usage{}, fmt.Errorf("variables_limit is %d, but storage has variables = %d", older, variables)
	case variables > maxVariablesMB:
		return model.Usage{}, fmt.Errorf("variables cannot be more than %d; 0 is no limit", int64(maxVariablesMB))
	}
	return model.Usage{
		CPU: number(r.CPU), Cores: number(r.Cores), MemoryMB: number(r.MemoryMB), MemoryMaxMB: number(r.MemoryMaxMB),
		VariableBytes: max(variables, -1) * mebibyte,
	}, nil
}

// newLimitView shows amounts under a limit's region and hash, by which clients pair a usage with its limit.
func newLimitView(limit model.QuotaLimit, amounts model.Usage) *api.QuotaLimit {
	hash := sha256.Sum256(fmt.Append(nil, limit))
	variables := int(amounts.VariableBytes / mebibyte)
	if amounts.VariableBytes%mebibyte > 0 {
		variables++
	}
	return &api.QuotaLimit{Region: limit.Region, Hash: hash[:], RegionLimit: &api.QuotaResources{
		CPU: new(int(amounts.CPU)), Cores: new(int(amounts.Cores)), MemoryMB: new(int(amounts.MemoryMB)), MemoryMaxMB: new(int(amounts.MemoryMaxMB)),
		Storage: &api.QuotaStorageResources{VariablesMB: variables},
	}}
}

func newQuotaView(_ *store.Snapshot, quota *model.Quota) api.QuotaSpec {
	view := api.QuotaSpec{Name: quota.Name, Description: quota.Description, CreateIndex: quota.CreateIndex, ModifyIndex: quota.ModifyIndex}
	for _, limit := range quota.Limits {
		view.Limits = append(view.Limits, newLimitView(limit, limit.Most))
	}
	return view
}

// newUsageView speaks for this region alone.
func newUsageView(s *store.Snapshot, quota *model.Quota) api.QuotaUsage {
	view := api.QuotaUsage{Name: quota.Name, Used: map[string]*api.QuotaLimit{}, CreateIndex: quota.CreateIndex, ModifyIndex: quota.ModifyIndex}
	usage := cmp.Or(store.QuotaUsages.Get(s, quota.Name), new(model.QuotaUsage))
	view.ModifyIndex = max(view.ModifyIndex, usage.ModifyIndex)
	for _, limit := range quota.Limits {
		if limit.Region == store.Cluster.Get(s.Unwatched()).Region {
			used := newLimitView(limit, usage.Used)
			view.Used[base64.StdEncoding.EncodeToString(used.Hash)] = used
		}
	}
	return view
}
