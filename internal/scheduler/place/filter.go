package place

import (
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
)

// A filter is a test of a node by itself. Its answers are kept for all jobs, and
// each is worked out only when a search first reaches that node.
type filter struct {
	reason      string // what a node that fails is reported under
	test        func(*model.Node) bool
	known, pass bitset
	// milder, if set, is enough for an allocation that is on the node already.
	milder *filter
}

// A filterKey is a constraint, or something else that is asked of a node in the same shape.
type filterKey = model.Constraint

// maxFilters bounds the cache, which every change of a node has to visit.
const maxFilters = 1024

func (l *Ledger) filter(key filterKey, build func() (string, func(*model.Node) bool)) *filter {
	f := l.filters[key]
	if f == nil {
		f = new(filter)
		f.reason, f.test = build()
		l.filters[key] = f
	}
	return f
}

// trimFilters empties a full cache. No Job may be in use, since its filters would go stale.
func (l *Ledger) trimFilters() {
	if len(l.filters) > maxFilters {
		clear(l.filters)
	}
}

// narrow returns those of the slots in one word that pass.
func (l *Ledger) narrow(f *filter, word int, mask uint64) uint64 {
	for s := range members(word, mask&^f.known.word(word)) {
		f.known.set(s, true)
		f.pass.set(s, f.test(l.accounts[s].node))
	}
	return mask & f.pass.word(word)
}

func (l *Ledger) passes(f *filter, s slot) bool { return l.narrow(f, int(s/64), 1<<(s%64)) != 0 }

// failed returns the first of the filters that a node fails, or nil.
func (l *Ledger) failed(filters []*filter, s slot) *filter {
	for _, f := range filters {
		if !l.passes(f, s) {
			return f
		}
	}
	return nil
}

func (l *Ledger) constraint(c model.Constraint) *filter {
	return l.filter(c, func() (string, func(*model.Node) bool) {
		test, err := c.Compile()
		if err != nil { // validation keeps these out
			return c.String() + ": " + err.Error(), func(*model.Node) bool { return false }
		}
		return c.String(), test
	})
}

func (l *Ledger) pool(name string) *filter {
	return l.filter(filterKey{Operand: "in pool", RTarget: name}, func() (string, func(*model.Node) bool) {
		return "node pool", func(n *model.Node) bool { return name == model.AllPool || n.NodePool == name }
	})
}

func (l *Ledger) datacenters(patterns []string) *filter {
	return l.filter(filterKey{Operand: "in datacenter", RTarget: strings.Join(patterns, "\x00")}, func() (string, func(*model.Node) bool) {
		return "datacenter", func(n *model.Node) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool {
				matches, _ := path.Match(pattern, n.Datacenter)
				return matches || pattern == "*" || pattern == n.Datacenter
			})
		}
	})
}

// driver needs it healthy only for new work, since containers run on while their engine restarts.
func (l *Ledger) driver(name string) *filter {
	healthy := l.filter(filterKey{Operand: "has healthy driver", RTarget: name}, func() (string, func(*model.Node) bool) {
		return "missing drivers", func(n *model.Node) bool { return n.Drivers[name].Detected && n.Drivers[name].Healthy }
	})
	healthy.milder = l.filter(filterKey{Operand: "has driver", RTarget: name}, func() (string, func(*model.Node) bool) {
		return "missing drivers", func(n *model.Node) bool { return n.Drivers[name].Detected }
	})
	return healthy
}

func (l *Ledger) vault() *filter {
	return l.filter(filterKey{Operand: "has vault"}, func() (string, func(*model.Node) bool) {
		return "Vault is not enabled", func(n *model.Node) bool { return n.Attributes.Get(model.VaultAttribute) != "" }
	})
}

func (l *Ledger) hostNetwork(name string) *filter {
	return l.filter(filterKey{Operand: "has network", RTarget: name}, func() (string, func(*model.Node) bool) {
		return "missing host network " + name, func(n *model.Node) bool { _, ok := address(n, name); return ok }
	})
}

func (l *Ledger) networkMode(mode string) *filter {
	if mode == model.NoneMode { // which takes only what a bridge takes too
		mode = model.BridgeMode
	}
	return l.filter(filterKey{Operand: "has network mode", RTarget: mode}, func() (string, func(*model.Node) bool) {
		return "missing network " + mode, func(n *model.Node) bool {
			return slices.ContainsFunc(n.NodeResources.NodeNetworks, func(network model.NodeNetwork) bool { return network.Mode == mode })
		}
	})
}

// address returns the node's address on a host network, whose name may refer to a property of the node.
func address(n *model.Node, hostNetwork string) (model.NodeAddress, bool) {
	name, set := n.Resolve(hostNetwork)
	found, ok := n.Address(name)
	return found, ok && set
}

// requirements returns the tests of a node by itself that a group has to pass.
func (l *Ledger) requirements(job *model.JobSpec, group *model.TaskGroup) (filters []*filter) {
	add := func(f *filter) {
		if !slices.Contains(filters, f) {
			filters = append(filters, f)
		}
	}
	constrain := func(constraints []model.Constraint) {
		for _, c := range constraints {
			if c.Operand != model.DistinctHosts && c.Operand != model.DistinctProperty {
				add(l.constraint(c))
			}
		}
	}
	constrain(job.Constraints)
	for _, task := range group.Tasks {
		add(l.driver(task.Driver))
		if task.Vault != nil {
			add(l.vault())
		}
	}
	constrain(group.Constraints)
	for _, task := range group.Tasks {
		constrain(task.Constraints)
	}
	if mode := group.Network().Mode; mode != model.HostMode {
		add(l.networkMode(mode))
	}
	for port := range group.Ports() {
		add(l.hostNetwork(port.HostNetwork))
	}
	for _, f := range l.commonVolumes(job, group) {
		add(f)
	}
	return filters
}
