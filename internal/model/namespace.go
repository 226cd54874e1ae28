package model

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false

// A Namespace keeps one team's jobs apart from another's, and says what they may use.
type Namespace struct {
	Name                  string
	Description           string
	Quota                 string            `msg:",omitempty"`
	Meta                  map[string]string `msg:",omitempty"`
	Capabilities          *Capabilities
	NodePoolConfiguration *NamespacePools
	Stamp
}

// Capabilities limit a namespace's jobs. An empty Enabled list enables all, and Disabled wins.
type Capabilities struct {
	EnabledTaskDrivers   []string `msg:",omitempty"`
	DisabledTaskDrivers  []string `msg:",omitempty"`
	EnabledNetworkModes  []string `msg:",omitempty"`
	DisabledNetworkModes []string `msg:",omitempty"`
}

// NamespacePools says which node pools a namespace's jobs may use. The lists hold globs.
type NamespacePools struct {
	Default string   // always allowed
	Allowed []string `msg:",allownil"` // nil allows all, and an empty list only the default
	Denied  []string `msg:",omitempty"`
}

// DefaultPool is the pool of the jobs that name none. The namespace may be nil.
func (n *Namespace) DefaultPool() string {
	if n == nil || n.NodePoolConfiguration == nil || n.NodePoolConfiguration.Default == "" {
		return DefaultPool
	}
	return n.NodePoolConfiguration.Default
}

// Validate refuses a namespace that cannot be written.
func (n *Namespace) Validate() error {
	if !isName(n.Name, "-") {
		return Invalidf("invalid name %q. A namespace's has 1 to 128 letters, digits and hyphens", n.Name)
	}
	if err := errors.Join(checkSize(n.Description, n.Msgsize()), n.validatePools()); err != nil {
		return Invalidf("namespace %q: %w", n.Name, err)
	}
	return nil
}

func (n *Namespace) validatePools() error {
	pools := n.NodePoolConfiguration
	switch {
	case pools == nil:
		return nil
	case pools.Allowed != nil && len(pools.Denied) > 0:
		return Invalidf("give either allowed or denied node pools, not both")
	case slices.Contains(pools.Denied, n.DefaultPool()):
		return Invalidf("its default node pool %q cannot be denied; choose another default", n.DefaultPool())
	}
	for _, glob := range slices.Concat(pools.Allowed, pools.Denied) {
		if !isName(glob, "-_*") {
			return Invalidf("%q can match no node pool: use letters, digits, -, _ and *", glob)
		}
	}
	return ValidatePoolName(n.DefaultPool())
}

// Admit refuses a job that uses what the namespace does not allow, and names all of it.
func (n *Namespace) Admit(job *JobSpec) error {
	var refused []string
	refuse := func(what, name string) {
		if text := what + ` "` + name + `" is not allowed in namespace "` + n.Name + `"`; !slices.Contains(refused, text) {
			refused = append(refused, text)
		}
	}
	if !n.AllowsPool(job.NodePool) {
		refuse("used node pool", job.NodePool)
	}
	if may := n.Capabilities; may != nil {
		checkModes := func(networks []Network) {
			for _, network := range networks {
				if mode := cmp.Or(network.Mode, "host"); !enabled(mode, may.EnabledNetworkModes, may.DisabledNetworkModes) {
					refuse("used group network mode", mode)
				}
			}
		}
		for _, group := range job.TaskGroups {
			checkModes(group.Networks)
			for _, task := range group.Tasks {
				checkModes(task.Resources.Networks)
				if !enabled(task.Driver, may.EnabledTaskDrivers, may.DisabledTaskDrivers) {
					refuse("used task driver", task.Driver)
				}
			}
		}
	}
	if refused != nil {
		return Invalidf("%s", strings.Join(refused, "\n"))
	}
	return nil
}

func enabled(name string, enabled, disabled []string) bool {
	return (len(enabled) == 0 || slices.Contains(enabled, name)) && !slices.Contains(disabled, name)
}

// AllowsPool reports whether the namespace's jobs and volumes may be in a pool.
func (n *Namespace) AllowsPool(name string) bool {
	pools := n.NodePoolConfiguration
	if pools == nil || name == n.DefaultPool() {
		return true
	}
	matches := func(glob string) bool {
		ok, _ := path.Match(glob, name) // Validate lets no malformed glob in
		return ok
	}
	return (pools.Allowed == nil || slices.ContainsFunc(pools.Allowed, matches)) && !slices.ContainsFunc(pools.Denied, matches)
}
