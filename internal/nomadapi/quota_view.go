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

const mebibyte = 1 << 20

// newLimitView shows amounts under a limit's region and hash, by which clients pair a usage with its limit.
func newLimitView(limit model.QuotaLimit, amounts model.Usage) *api.QuotaLimit {
	hash := sha256.Sum256(fmt.Append(nil, limit))
	variables := int(amounts.VariableBytes / mebibyte)
	if amounts.VariableBytes%mebibyte > 0 {
		variables++
	}
	return &api.QuotaLimit{Region: limit.Region, Hash: hash[:], VariablesLimit: &variables, RegionLimit: &api.QuotaResources{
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
