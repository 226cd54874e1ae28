package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/textfile"
)

// The limits of a pool's file. That on tokens bounds the HCL parser's recursion too.
const (
	maxPoolSize   = 1 << 20
	maxPoolTokens = 10_000
)

// A poolFile is the HCL form of a node pool.
type poolFile struct {
	Pool struct {
		Name        string `hcl:"name,label"`
		Description string `hcl:"description,optional"`
		IdentityTTL string `hcl:"node_identity_ttl,optional"`
		Meta        *struct {
			Values map[string]string `hcl:",remain"`
		} `hcl:"meta,block"`
		Scheduler *api.NodePoolSchedulerConfiguration `hcl:"scheduler_config,block"`
	} `hcl:"node_pool,block"`
}

func parsePool(file jobspec.File, asJSON bool) (*api.NodePool, error) {
	if len(file.Body) > maxPoolSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", file.Name, maxPoolSize>>20)
	}
	text, err := textfile.Decode(file.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	if !asJSON {
		return parsePoolHCL(file.Name, text)
	}
	pool, err := parsePoolJSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	return pool, nil
}

func parsePoolJSON(text []byte) (*api.NodePool, error) {
	// The client's type decodes itself and drops unknown fields, so its bare fields are checked first.
	type fields api.NodePool
	var strict struct {
		fields
		NodeIdentityTTL json.RawMessage
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&strict); err != nil {
		return nil, err
	}
	pool := new(api.NodePool)
	return pool, json.Unmarshal(text, pool)
}

func parsePoolHCL(name string, text []byte) (*api.NodePool, error) {
	if tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos); len(tokens) > maxPoolTokens {
		return nil, fmt.Errorf("%s has more than %d tokens", name, maxPoolTokens)
	}
	var spec poolFile
	parsed, problems := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	if !problems.HasErrors() {
		problems = gohcl.DecodeBody(parsed.Body, nil, &spec)
	}
	if problems.HasErrors() {
		return nil, errors.Join(problems.Errs()...)
	}
	pool := &api.NodePool{
		Name: spec.Pool.Name, Description: spec.Pool.Description,
		Meta: orZero(spec.Pool.Meta).Values, SchedulerConfiguration: spec.Pool.Scheduler,
	}
	if spec.Pool.IdentityTTL != "" {
		var err error
		if pool.NodeIdentityTTL, err = time.ParseDuration(spec.Pool.IdentityTTL); err != nil {
			return nil, fmt.Errorf("%s: node_identity_ttl: %w", name, err)
		}
	}
	return pool, nil
}
