package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
)

// A poolFile is the HCL form of node pools.
type poolFile struct {
	Pools []struct {
		Name        string                              `hcl:"name,label"`
		Description string                              `hcl:"description,optional"`
		IdentityTTL string                              `hcl:"node_identity_ttl,optional"`
		Meta        *mapBlock                           `hcl:"meta,block"`
		Scheduler   *api.NodePoolSchedulerConfiguration `hcl:"scheduler_config,block"`
	} `hcl:"node_pool,block"`
}

func readPools(c *command.Call, path string, asJSON bool) ([]*api.NodePool, error) {
	file, err := input.ReadSpec(c, path)
	if err != nil {
		return nil, err
	}
	parse := parsePoolsHCL
	if asJSON {
		parse = parsePoolsJSON
	}
	pools, err := parse(file)
	if err == nil && (len(pools) == 0 || slices.Contains(pools, nil)) {
		err = fmt.Errorf("%s: missing node pool", file.Name)
	}
	return pools, err
}

// parsePoolsJSON reads one pool or an array.
func parsePoolsJSON(file input.Spec) (pools []*api.NodePool, err error) {
	if !bytes.HasPrefix(bytes.TrimSpace(file.Text), []byte("[")) {
		file.Text = slices.Concat([]byte("["), file.Text, []byte("]"))
	}
	// The client's type decodes itself and drops unknown fields, so its bare fields are checked first.
	type fields api.NodePool
	type strict struct {
		fields
		NodeIdentityTTL json.RawMessage
	}
	if _, err := input.DecodeJSON[[]strict](file); err != nil {
		return nil, err
	}
	return input.DecodeJSON[[]*api.NodePool](file)
}

func parsePoolsHCL(file input.Spec) (pools []*api.NodePool, err error) {
	spec, err := input.DecodeHCL[poolFile](file)
	if err != nil {
		return nil, err
	}
	for _, in := range spec.Pools {
		pool := &api.NodePool{Name: in.Name, Description: in.Description, Meta: orZero(in.Meta).Values, SchedulerConfiguration: in.Scheduler}
		if in.IdentityTTL != "" {
			if pool.NodeIdentityTTL, err = time.ParseDuration(in.IdentityTTL); err != nil {
				return nil, fmt.Errorf("%s: node_identity_ttl: %w", file.Name, err)
			}
		}
		pools = append(pools, pool)
	}
	return pools, nil
}

const examplePoolHCL = `# Write it with "muster node pool apply". A node joins it by client.node_pool, and a job by node_pool.
node_pool "example" {
  description = "Example node pool"

  meta {
    owner = "operations"
  }

  # These override the region's scheduler configuration for the pool's jobs.
  # scheduler_config {
  #   scheduler_algorithm             = "spread"
  #   memory_oversubscription_enabled = true
  # }
}
`

const examplePoolJSON = `{
  "Name": "example",
  "Description": "Example node pool",
  "Meta": {"owner": "operations"}
}
`

func poolInit(c *command.Call) func() error {
	format := c.Flags.String("out", "hcl", "Write this `format`: hcl or json.")
	quiet := c.Flags.Bool("quiet", false, "Print nothing on success.")
	return func() error {
		text, known := map[string]string{"hcl": examplePoolHCL, "json": examplePoolJSON}[*format]
		if !known {
			return fmt.Errorf("-out must be hcl or json, not %q", *format)
		}
		return writeExample(c, "node pool specification", "pool.nomad."+*format, text, 0o666, *quiet)
	}
}

// A mapBlock is a block whose names are the author's, such as meta.
type mapBlock struct {
	Values map[string]string `hcl:",remain"`
}
