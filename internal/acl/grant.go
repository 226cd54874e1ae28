package acl

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ryanuber/go-glob"

	"github.com/muster/muster/internal/model"
)

// A Kind is a kind of caller. Agents exchange the numbers.
type Kind int

// The kinds.
const (
	Anonymous Kind = iota // has no token
	Client                // has one with policies
	Management
	Workload
	Node
	Open // anybody, where ACLs are off
)

// A Grant is who a caller is, and what they may do. All that no rule allows is denied.
type Grant struct {
	Kind Kind
	// Accessor names the token of a Client or Management caller, and Global says that all regions know it.
	Accessor model.ID
	Global   bool
	Name     string // the token's
	Workload *model.Workload
	Node     model.ID
	Expires  model.Instant

	// PolicyNames are those of Policies, whether they come directly, by a role or by a job.
	PolicyNames []string
	Policies    []*Policy
}

// Expiry is when the grant ends by itself, or 0.
func (g *Grant) Expiry() model.Instant { return g.Expires }

// IsManagement reports whether the caller may do anything.
func (g *Grant) IsManagement() bool { return g.Kind == Management || g.Kind == Open }

// In reports whether the caller has any of the capabilities in a namespace.
func (g *Grant) In(namespace string, anyOf ...Capability) bool {
	var wanted Capability
	for _, capability := range anyOf {
		wanted |= capability
	}
	return g.allowed(namespaceRules, namespace)&wanted != 0
}

// Permitted returns In as a test for many rows, which remembers each namespace's answer.
func (g *Grant) Permitted(anyOf Capability) func(namespace string) bool {
	if g.IsManagement() {
		return func(string) bool { return true }
	}
	known := map[string]bool{}
	return func(namespace string) bool {
		allowed, ok := known[namespace]
		if !ok {
			allowed = g.In(namespace, anyOf)
			known[namespace] = allowed
		}
		return allowed
	}
}

// Anywhere reports whether there could be a namespace in which the caller has any of the capabilities.
func (g *Grant) Anywhere(anyOf Capability) bool { return g.somewhere(namespaceRules, anyOf) }

// Sees reports whether the caller may know of a namespace.
func (g *Grant) Sees(namespace string) bool {
	if g.allowed(namespaceRules, namespace) != 0 || g.Workload != nil && g.Workload.Namespace == namespace {
		return true
	}
	for _, policy := range g.Policies {
		for _, rule := range policy.Variables {
			if pattern, _, _ := strings.Cut(rule.Name, "\x00"); rule.Allows&Deny == 0 && glob.Glob(pattern, namespace) && !g.denied(namespace) {
				return true
			}
		}
	}
	return false
}

// Services reports whether the caller may read a namespace's services, as a task may those of its own.
func (g *Grant) Services(namespace string) bool {
	return g.In(namespace, ReadJob) || g.Workload != nil && g.Workload.Namespace == namespace && !g.denied(namespace)
}

// Has reports whether the caller has any of a set of levels or capabilities in a scope.
func (g *Grant) Has(scope Scope, anyOf Capability) bool {
	return g.allowed(func(p *Policy) []Rule { return p.Scopes }, string(scope))&anyOf != 0
}

// Pool reports whether the caller has any of the capabilities for a node pool.
func (g *Grant) Pool(name string, anyOf Capability) bool {
	return g.allowed(poolRules, name)&anyOf != 0
}

// AnyPool reports whether there could be such a pool.
func (g *Grant) AnyPool(anyOf Capability) bool { return g.somewhere(poolRules, anyOf) }

// HostVolume reports whether the caller's jobs may mount a host volume so.
func (g *Grant) HostVolume(name string, anyOf Capability) bool {
	return g.allowed(func(p *Policy) []Rule { return p.Volumes }, name)&anyOf != 0
}

// Variable reports whether the caller has any of the capabilities for a variable. A task
// reads those of its job, group and self, unless a rule that names the very path says otherwise.
func (g *Grant) Variable(namespace, path string, anyOf Capability) bool {
	if g.IsManagement() {
		return true
	}
	allows, distance := g.closest(func(p *Policy) []Rule { return p.Variables }, namespace+"\x00"+path)
	if w := g.Workload; w != nil && w.Namespace == namespace && distance > 0 && ownsVariable(w, path) {
		if allows&Deny != 0 {
			allows = 0
		}
		allows |= VarRead | VarList
	}
	return allows&Deny == 0 && allows&anyOf != 0 && !g.denied(namespace)
}

// AnyVariable reports whether there could be such a variable.
func (g *Grant) AnyVariable(anyOf Capability) bool {
	return g.somewhere(func(p *Policy) []Rule { return p.Variables }, anyOf)
}

func ownsVariable(w *model.Workload, path string) bool {
	parts := strings.Split(path, "/")
	own := []string{"nomad", "jobs", w.JobID, w.Group, w.Task}
	return len(parts) >= 2 && len(parts) <= len(own) && slices.Equal(parts, own[:len(parts)])
}

func namespaceRules(p *Policy) []Rule { return p.Namespaces }
func poolRules(p *Policy) []Rule      { return p.Pools }

func (g *Grant) denied(namespace string) bool {
	allows, _ := g.closest(namespaceRules, namespace)
	return allows&Deny != 0
}

func (g *Grant) allowed(rules func(*Policy) []Rule, name string) Capability {
	if g.IsManagement() {
		return ^Deny
	}
	if allows, _ := g.closest(rules, name); allows&Deny == 0 {
		return allows
	}
	return 0
}

func (g *Grant) somewhere(rules func(*Policy) []Rule, anyOf Capability) bool {
	return g.IsManagement() || slices.ContainsFunc(g.Policies, func(p *Policy) bool {
		return slices.ContainsFunc(rules(p), func(rule Rule) bool { return g.allowed(rules, rule.Name)&anyOf != 0 })
	})
}

// closest merges the rules, of all policies, that have the one pattern which fits a name best: the name
// itself, at distance 0, or else that whose stars stand for the least. A denial wins any tie.
func (g *Grant) closest(rules func(*Policy) []Rule, name string) (allows Capability, distance int) {
	best, distance := "", math.MaxInt
	for _, policy := range g.Policies {
		for _, rule := range rules(policy) {
			d := 0
			if rule.Name != name {
				stars := strings.Count(rule.Name, "*")
				if stars == 0 || !glob.Glob(rule.Name, name) {
					continue
				}
				d = 1 + len(name) - len(rule.Name) + stars
			}
			switch order := cmp.Compare(rule.Name, best); {
			case d < distance:
				best, distance, allows = rule.Name, d, rule.Allows
			case d > distance:
			case order < 0:
				best, allows = rule.Name, rule.Allows|allows&Deny
			case order == 0:
				allows |= rule.Allows
			default:
				allows |= rule.Allows & Deny
			}
		}
	}
	return allows, distance
}
