package acl

import "slices"

// An Outline is a policy's rules in the shape of Nomad's RulesJSON, for programs that work out what a token may do.
type Outline struct {
	Namespaces                                     []NamespaceTerms
	NodePools, HostVolumes                         []NamedTerms
	Agent, Node, Operator, Quota, Plugin, Sentinel *Terms
	Raw                                            string
}

// Terms are a rule's policy as it was written, and the capabilities that the rule names or implies.
type Terms struct {
	Policy       string
	Capabilities []string
}

// NamedTerms are those of a rule with a label.
type NamedTerms struct {
	Name string
	Terms
}

// NamespaceTerms are those of a namespace rule.
type NamespaceTerms struct {
	NamedTerms
	Variables *VariableTerms
}

// VariableTerms are a namespace rule's paths.
type VariableTerms struct{ Paths []PathTerms }

// PathTerms are those of a path of variables.
type PathTerms struct {
	PathSpec     string
	Capabilities []string
}

// Describe returns the outline of rules, or nil if Parse refuses them.
func Describe(rules string) *Outline {
	p, err := parse(rules)
	if err != nil {
		return nil
	}
	return &p.outline
}

func (o *Outline) setScope(scope Scope, terms Terms) {
	field := map[Scope]**Terms{
		AgentScope: &o.Agent, NodeScope: &o.Node, OperatorScope: &o.Operator, QuotaScope: &o.Quota, PluginScope: &o.Plugin, SentinelScope: &o.Sentinel,
	}[scope]
	if *field == nil || (*field).Policy != "deny" { // of a block that is given twice
		*field = &terms
	}
}

// spell adds to the words that a rule has those that follow from them.
func (v vocabulary) spell(allows Capability, written []string) []string {
	if allows&Deny != 0 {
		return []string{"deny"}
	}
	for word, means := range v.capabilities {
		if means != absent && means&^allows == 0 {
			written = append(written, word)
		}
	}
	slices.Sort(written)
	return slices.Compact(written)
}
