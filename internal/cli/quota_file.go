package cli

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/document"
)

// A quotaFile is the HCL form of a quota. It has all of Nomad's settings, for the server to judge.
type quotaFile struct {
	Name        string `hcl:"name"`
	Description string `hcl:"description,optional"`
	Limits      []struct {
		Region    string       `hcl:"region"`
		Variables *int         `hcl:"variables_limit,optional"`
		Most      *regionLimit `hcl:"region_limit,block"`
	} `hcl:"limit,block"`
}

type regionLimit struct {
	CPU       *int `hcl:"cpu,optional"`
	Cores     *int `hcl:"cores,optional"`
	Memory    *int `hcl:"memory,optional"`
	MemoryMax *int `hcl:"memory_max,optional"`
	Secrets   *int `hcl:"secrets,optional"`
	Storage   *struct {
		Variables   string `hcl:"variables,optional"`
		HostVolumes string `hcl:"host_volumes,optional"`
	} `hcl:"storage,block"`
	NUMA    *api.NUMAResource `hcl:"numa,block"`
	Devices []namedBlock      `hcl:"device,block"`
	Pools   []namedBlock      `hcl:"node_pool,block"`
}

// A namedBlock is one that the server refuses whatever it holds.
type namedBlock struct {
	Name string   `hcl:"name,label"`
	Rest hcl.Body `hcl:",remain"`
}

func readQuota(c *command.Call, path string, asJSON bool) (api.QuotaSpec, error) {
	file, err := input.ReadSpec(c, path)
	if err != nil {
		return api.QuotaSpec{}, err
	}
	if asJSON {
		return input.DecodeJSON[api.QuotaSpec](file)
	}
	in, err := input.DecodeHCL[quotaFile](file)
	if err != nil {
		return api.QuotaSpec{}, err
	}
	quota := api.QuotaSpec{Name: in.Name, Description: in.Description}
	for _, limit := range in.Limits {
		most, err := orZero(limit.Most).resources()
		if err != nil {
			return quota, file.Blame(err)
		}
		quota.Limits = append(quota.Limits, &api.QuotaLimit{Region: limit.Region, RegionLimit: most, VariablesLimit: limit.Variables})
	}
	return quota, nil
}

func (l regionLimit) resources() (r *api.QuotaResources, err error) {
	r = &api.QuotaResources{CPU: l.CPU, Cores: l.Cores, MemoryMB: l.Memory, MemoryMaxMB: l.MemoryMax, SecretsMB: l.Secrets, NUMA: l.NUMA}
	for _, device := range l.Devices {
		r.Devices = append(r.Devices, &api.RequestedDevice{Name: device.Name})
	}
	for _, pool := range l.Pools {
		r.NodePools = append(r.NodePools, &api.NodePoolLimit{NodePool: pool.Name})
	}
	if l.Storage == nil {
		return r, nil
	}
	r.Storage = new(api.QuotaStorageResources)
	if r.Storage.VariablesMB, err = mebibytes("variables", l.Storage.Variables); err == nil {
		r.Storage.HostVolumesMB, err = mebibytes("host_volumes", l.Storage.HostVolumes)
	}
	return r, err
}

// mebibytes reads a number of them, or a size with its unit, which it rounds up.
func mebibytes(name, text string) (int, error) {
	if n, err := strconv.Atoi(cmp.Or(text, "0")); err == nil {
		return n, nil
	}
	size, ok := document.ParseSize(text)
	if !ok || !strings.ContainsFunc(text, unicode.IsLetter) {
		return 0, fmt.Errorf(`%s must be a whole number of MiB, or a size such as "2 GiB", not %q`, name, text)
	}
	return int(math.Ceil(float64(size) / humanize.MiByte)), nil
}

const exampleQuotaHCL = `# Write it with "muster quota apply", and give it to a namespace with "muster namespace apply -quota".
name        = "default-quota"
description = "Example quota"

# One block for each region that is to be limited. In it, 0 is no limit and -1 allows nothing.
limit {
  region = "global"

  region_limit {
    cpu        = 2500 # MHz
    cores      = -1
    memory     = 1000 # MiB
    memory_max = 1000

    storage {
      variables = 100 # MiB
    }
  }
}
`

const exampleQuotaJSON = `{
  "Name": "default-quota",
  "Description": "Example quota",
  "Limits": [
    {
      "Region": "global",
      "RegionLimit": {"CPU": 2500, "Cores": -1, "MemoryMB": 1000, "MemoryMaxMB": 1000, "Storage": {"VariablesMB": 100}}
    }
  ]
}
`

func quotaInit(c *command.Call) func() error {
	asJSON := c.Flags.Bool("json", false, "Write JSON in place of HCL.")
	return func() error {
		path, text := "spec.hcl", exampleQuotaHCL
		if *asJSON {
			path, text = "spec.json", exampleQuotaJSON
		}
		return writeExample(c, "quota specification", path, text, 0o666, false)
	}
}
