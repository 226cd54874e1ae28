package consulacl

import (
	"fmt"
	"iter"
	"strings"

	"github.com/muster/muster/internal/model"
)

// A Grant is what a caller may do. It is plain data, which a server sends to its
// nodes. The zero Grant may do nothing.
type Grant struct {
	// Unlimited is for when ACLs are off, and for the agents' own work.
	Unlimited bool `json:",omitzero"`
	// DefaultAllow decides where no rule does. It never opens the ACLs themselves.
	DefaultAllow bool     `json:",omitzero"`
	Policies     []Policy `json:",omitempty"`
	// Accessor names the token, if the caller has one of this face.
	Accessor string `json:",omitempty"`
	// Borrowed is the accessor or the node of a token of the scheduler's, and Name describes either kind of token.
	Borrowed, Name string `json:",omitempty"`
	// Global says that the token is known in every datacenter.
	Global bool `json:",omitzero"`
	// Job is set for a task that showed its identity.
	Job *model.JobKey `json:",omitempty"`
	// Expires is when the token does, or 0.
	Expires model.Instant `json:",omitzero"`
}

// Open returns the grant that may do everything.
func Open() *Grant { return &Grant{Unlimited: true, DefaultAllow: true} }

// Expiry is when the grant ends by itself, or 0.
func (g *Grant) Expiry() model.Instant { return g.Expires }

// May reports whether the grant reaches that level for a name. The intentions of
// "*" are those of every service: reading them takes any service's, and writing all.
func (g *Grant) May(level Level, resource Resource, name string) bool {
	switch {
	case g.Unlimited:
		return true
	case resource == Intention && name == "*" && level == Write:
		return g.MayAll(level, resource)
	case resource == Intention && name == "*":
		return g.MayAny(level, resource)
	case resource.single():
		name = ""
	}
	return g.allows(level, Rule{Resource: resource, Name: name})
}

// Require returns the refusal for a grant that does not reach that level.
func (g *Grant) Require(level Level, resource Resource, name string) error {
	if g.May(level, resource, name) {
		return nil
	}
	return g.Refusal(level, resource, name)
}

// Refusal says what the caller lacks.
func (g *Grant) Refusal(level Level, resource Resource, name string) error {
	who, on, hint := fmt.Sprintf("token with AccessorID '%s'", g.Accessor), fmt.Sprintf(" on %q", name), ""
	switch {
	case g.Job != nil:
		who = fmt.Sprintf("the identity of job %q in namespace %q", g.Job.JobID, g.Job.Namespace)
	case g.Accessor == model.AnonymousAccessor || g.Accessor == "":
		who, hint = "anonymous token", ". The anonymous token is used implicitly when a request does not specify a token."
	}
	if resource.single() {
		on = ""
	}
	return model.Forbiddenf("Permission denied: %s lacks permission '%s:%s'%s%s", who, resource, level, on, hint)
}

// MayWritePrefix reports whether the grant may write every key that starts with prefix.
func (g *Grant) MayWritePrefix(prefix string) bool { return g.mayAllUnder(Write, Key, prefix) }

// MayAll reports whether the grant reaches that level for every name.
func (g *Grant) MayAll(level Level, resource Resource) bool {
	return g.mayAllUnder(level, resource, "")
}

// MayAny reports whether the grant reaches that level for some name.
func (g *Grant) MayAny(level Level, resource Resource) bool {
	for target := range g.targets(resource, "") {
		if g.allows(level, target) {
			return true
		}
	}
	return false
}

// RequireEitherEnd lets whoever may read the intentions of its source or of its destination see one.
func (g *Grant) RequireEitherEnd(source, destination string) error {
	if source != "*" && g.May(Read, Intention, source) {
		return nil
	}
	return g.Require(Read, Intention, destination)
}

func (g *Grant) mayAllUnder(level Level, resource Resource, prefix string) bool {
	for target := range g.targets(resource, prefix) {
		if !g.allows(level, target) {
			return false
		}
	}
	return true
}

// targets yields one of each class of names under a prefix that the rules tell apart.
func (g *Grant) targets(resource Resource, prefix string) iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		if !yield(Rule{Resource: resource, Prefix: true, Name: prefix}) {
			return
		}
		for _, policy := range g.Policies {
			for _, rule := range policy {
				if resource == Intention && rule.Resource == Service {
					rule.Resource = Intention
				}
				if rule.Resource == resource && strings.HasPrefix(rule.Name, prefix) && !yield(rule) {
					return
				}
			}
		}
	}
}

func (g *Grant) allows(level Level, target Rule) bool {
	rule := g.match(target)
	switch {
	case g.Unlimited:
		return true
	case target.Resource == Intention:
		// A service's rule that is silent on intentions lets them be read.
		target.Resource = Service
		if service := g.match(target); service.closeness() > rule.closeness() {
			return service.Level != Deny && level == Read
		}
	case rule.Level == unset && (target.Resource == Mesh || target.Resource == Peering):
		rule = g.match(Rule{Resource: Operator})
	}
	if rule.Level == unset {
		return g.DefaultAllow && target.Resource != ACL
	}
	return rule.Level.covers(level)
}

// match returns the closest rule of any policy, and among equals the one that wins.
func (g *Grant) match(target Rule) (best Rule) {
	for _, policy := range g.Policies {
		rule := policy.match(target)
		if lead := rule.closeness() - best.closeness(); lead > 0 || lead == 0 && rule.Level > best.Level {
			best = rule
		}
	}
	return best
}
