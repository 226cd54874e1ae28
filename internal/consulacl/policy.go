// Package consulacl holds the rules of Consul's ACLs: what a policy says, and what
// the holder of some policies may do. It knows nothing of the store.
package consulacl

import (
	"cmp"
	"slices"
	"strings"
)

// A Level is how far a rule lets its holder go.
type Level uint8

// The levels, in the order in which they win when two rules are for the same name.
// Short of Deny, each includes those before it.
const (
	unset Level = iota
	Read
	List
	Write
	Deny
)

var levelNames = []string{Read: "read", List: "list", Write: "write", Deny: "deny"}

func (l Level) String() string { return levelNames[l] }

func (l Level) covers(wanted Level) bool { return l >= wanted && l != Deny }

// A Resource is a kind of thing that rules are about.
type Resource string

// The resources that have names.
const (
	Agent     Resource = "agent"
	Event     Resource = "event"
	Intention Resource = "intention" // by the destination service
	Key       Resource = "key"
	Node      Resource = "node"
	Query     Resource = "query"
	Service   Resource = "service"
	Session   Resource = "session" // by the node
)

// The resources of which there is one, whose name is "".
const (
	ACL      Resource = "acl"
	Keyring  Resource = "keyring"
	Mesh     Resource = "mesh"
	Operator Resource = "operator"
	Peering  Resource = "peering"
)

func (r Resource) single() bool {
	return r == ACL || r == Keyring || r == Mesh || r == Operator || r == Peering
}

// A Rule sets the level for one name, or for all that start with it.
type Rule struct {
	Resource Resource
	Prefix   bool `json:",omitzero"`
	Name     string
	Level    Level
}

// closeness ranks the rules that match one name: an exact one, then the longest prefix.
func (r Rule) closeness() int {
	switch {
	case r.Level == unset:
		return -1
	case r.Prefix:
		return len(r.Name)
	}
	return len(r.Name) + 1
}

func compareTargets(a, b Rule) int {
	kind := func(r Rule) int {
		if r.Prefix {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(kind(a), kind(b)), cmp.Compare(a.Name, b.Name))
}

// A Policy is rules in the order of their targets, with one for each. It never changes.
type Policy []Rule

// NewPolicy orders the rules, and keeps the one that wins for each target.
func NewPolicy(rules ...Rule) Policy {
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Or(compareTargets(a, b), cmp.Compare(b.Level, a.Level)) })
	return slices.CompactFunc(rules, func(a, b Rule) bool { return compareTargets(a, b) == 0 })
}

// match returns the closest rule for a target, or none. A target that is a prefix
// stands for the names under it that no longer rule singles out.
func (p Policy) match(target Rule) Rule {
	for {
		i, found := slices.BinarySearchFunc(p, target, compareTargets)
		switch {
		case found:
			return p[i]
		case !target.Prefix:
			target.Prefix = true
		case i == 0 || p[i-1].Resource != target.Resource || !p[i-1].Prefix:
			return Rule{}
		case strings.HasPrefix(target.Name, p[i-1].Name):
			return p[i-1]
		default: // any rule that matches is a prefix of this neighbour too
			target.Name = commonPrefix(target.Name, p[i-1].Name)
		}
	}
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}
