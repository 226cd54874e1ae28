package consulacl

import (
	"fmt"
	"strings"
)

// Everything returns the policy that has one level for all there is.
func Everything(level Level) Policy {
	var rules []Rule
	for _, resource := range []Resource{ACL, Keyring, Mesh, Operator, Peering} {
		rules = append(rules, Rule{Resource: resource, Level: level})
	}
	for _, resource := range []Resource{Agent, Event, Intention, Key, Node, Query, Service, Session} {
		rules = append(rules, every(resource, level))
	}
	return NewPolicy(rules...)
}

// Discover is the policy of one who may find services and nodes.
func Discover() Policy { return NewPolicy(every(Node, Read), every(Service, Read)) }

// ForService is the policy of a service identity.
func ForService(name string) Policy {
	return NewPolicy(append(Discover(), own(Service, name), own(Service, name+"-sidecar-proxy"))...)
}

// ForNode is the policy of a node identity.
func ForNode(name string) Policy { return NewPolicy(own(Node, name), every(Service, Read)) }

// ForRecovery is the policy of an agent's recovery token.
func ForRecovery(agent string) Policy { return NewPolicy(own(Agent, agent), every(Node, Read)) }

func every(resource Resource, level Level) Rule {
	return Rule{Resource: resource, Prefix: true, Level: level}
}

func own(resource Resource, name string) Rule {
	return Rule{Resource: resource, Name: name, Level: Write}
}

// A Template is a built-in policy that a token or role can ask for by name.
type Template struct {
	Description string
	Named       bool // it is made out for one name
	For         func(name string) Policy
}

// Templates are the templated policies.
var Templates = map[string]Template{
	"builtin/service": {"What a service and its sidecar need.", true, ForService},
	"builtin/node":    {"What a node's agent needs.", true, ForNode},
	"builtin/dns": {"What an agent needs to answer DNS queries.", false, func(string) Policy {
		return NewPolicy(append(Discover(), every(Query, Read))...)
	}},
	"builtin/api-gateway": {"What an API gateway needs.", true, func(name string) Policy {
		return NewPolicy(append(Discover(), own(Service, name), Rule{Resource: Mesh, Level: Read})...)
	}},
	"builtin/nomad-server": {"What a separate Nomad's servers need.", false, func(string) Policy {
		return NewPolicy(own(ACL, ""), own(Mesh, ""), every(Agent, Read), every(Node, Read), every(Service, Write))
	}},
	"builtin/nomad-client": {"What a separate Nomad's clients need.", false, func(string) Policy {
		return NewPolicy(every(Agent, Read), every(Key, Read), every(Node, Read), every(Service, Write))
	}},
}

// HCL writes the policy as Parse reads it.
func (p Policy) HCL() string {
	var text strings.Builder
	for _, rule := range p {
		switch word := string(rule.Resource); {
		case rule.Resource.single():
			fmt.Fprintf(&text, "%s = %q\n", word, rule.Level)
		case rule.Resource != Intention: // which is written with its service
			if rule.Prefix {
				word += "_prefix"
			}
			fmt.Fprintf(&text, "%s %q {\n  policy = %q\n", word, rule.Name, rule.Level)
			target := Rule{Resource: Intention, Prefix: rule.Prefix, Name: rule.Name}
			if intentions := p.match(target); rule.Resource == Service && compareTargets(intentions, target) == 0 {
				fmt.Fprintf(&text, "  intentions = %q\n", intentions.Level)
			}
			text.WriteString("}\n")
		}
	}
	return text.String()
}
