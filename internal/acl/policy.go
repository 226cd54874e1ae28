package acl

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
)

// MaxRules is the most bytes that a policy's rules may have.
const MaxRules = 512 << 10

// A Policy is a set of rules, parsed.
type Policy struct {
	Namespaces, Pools, Volumes, Scopes []Rule
	// Variables are named by their namespace, a zero byte and their path.
	Variables []Rule
}

// A Rule allows something to whatever has a name. A * in it stands for any text.
type Rule struct {
	Name   string
	Allows Capability
}

// DenyAll stands in for rules that cannot be read.
func DenyAll() *Policy {
	all := []Rule{{"*", Deny}}
	return &Policy{all, all, all, all, all}
}

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_*-]{1,128}$`) })

// Parse reads rules in HCL or JSON. It refuses any word that it does not know, since that may be a misspelt denial.
func Parse(rules string) (*Policy, error) {
	p, err := parse(rules)
	if err != nil {
		return nil, err
	}
	return new(p.Policy), nil // a copy, which lets go of the outline
}

func parse(rules string) (*parser, error) {
	if len(rules) > MaxRules {
		return nil, model.Invalidf("the rules are longer than the limit of %d bytes", MaxRules)
	}
	entries, err := document.Parse("rules", []byte(strings.TrimPrefix(rules, "\ufeff")))
	if err != nil {
		return nil, model.Invalidf("Failed to parse ACL Policy: %w", err)
	}
	p := &parser{outline: Outline{Raw: rules}}
	for _, e := range entries {
		switch scope := Scope(strings.ToLower(e.Name)); scope {
		case "namespace":
			p.namespaces(e)
		case "node_pool":
			p.named(e, poolWords(), &p.Pools, &p.outline.NodePools)
		case "host_volume":
			p.named(e, volumeWords(), &p.Volumes, &p.outline.HostVolumes)
		case NodeScope, AgentScope, OperatorScope, QuotaScope, PluginScope, SentinelScope:
			allows, terms := p.body(e, scopeWords(scope))
			if allows == 0 {
				p.fail(e, "Invalid %s policy: it allows and denies nothing", scope)
			}
			p.Scopes = append(p.Scopes, Rule{string(scope), allows})
			p.outline.setScope(scope, terms)
		default:
			p.fail(e, "Invalid or duplicate policy keys: %s", e.Name)
		}
	}
	// As in Nomad, a policy may be empty, to hold a name. One with nothing but comments is taken for a slip.
	if p.err == nil && len(entries) == 0 && rules != "" {
		return nil, model.Invalidf("Invalid policy: it has no rule")
	}
	return p, p.err
}

// A parser keeps the first fault that it meets.
type parser struct {
	Policy
	outline Outline
	err     error
}

func (p *parser) fail(at document.Entry, format string, args ...any) {
	if p.err == nil {
		p.err = model.Invalidf("%s: "+format, append([]any{at.At}, args...)...)
	}
}

func isBlock(e document.Entry) bool { return e.Shape == document.Block }

// labelled returns the bodies under a block's labels.
func (p *parser) labelled(e document.Entry) []document.Entry {
	if len(e.Entries) == 0 || slices.ContainsFunc(e.Entries, func(e document.Entry) bool { return !isBlock(e) }) {
		p.fail(e, "Invalid %s: it needs a name, as in %s \"name\" { … }", e.Name, e.Name)
		return nil
	}
	return e.Entries
}

func (p *parser) named(e document.Entry, words vocabulary, rules *[]Rule, outline *[]NamedTerms) {
	for _, body := range p.labelled(e) {
		rule, terms := p.rule(e.Name, body, words)
		*rules, *outline = append(*rules, rule), append(*outline, terms)
	}
}

func (p *parser) rule(kind string, body document.Entry, words vocabulary) (Rule, NamedTerms) {
	if !validName().MatchString(body.Name) {
		p.fail(body, "Invalid %s name: %q", kind, body.Name)
	}
	allows, terms := p.body(body, words)
	return Rule{body.Name, allows}, NamedTerms{body.Name, terms}
}

func (p *parser) namespaces(e document.Entry) {
	isVariables := func(e document.Entry) bool { return isBlock(e) && strings.EqualFold(e.Name, "variables") }
	// Without a label the block is for the default namespace.
	if slices.ContainsFunc(e.Entries, func(inner document.Entry) bool {
		return !isBlock(inner) || isVariables(inner) && len(inner.Entries) > 0 && inner.Entries[0].Name == "path"
	}) {
		e.Entries = []document.Entry{{Name: model.DefaultNamespace, At: e.At, Shape: document.Block, Entries: e.Entries}}
	}
	for _, body := range p.labelled(e) {
		var variables *VariableTerms
		for _, inner := range body.Entries {
			if isVariables(inner) {
				variables = cmp.Or(variables, new(VariableTerms))
				p.variables(body.Name, inner, variables)
			}
		}
		body.Entries = slices.DeleteFunc(body.Entries, isVariables)
		rule, terms := p.rule(e.Name, body, namespaceWords())
		p.Namespaces, p.outline.Namespaces = append(p.Namespaces, rule), append(p.outline.Namespaces, NamespaceTerms{terms, variables})
	}
}

func (p *parser) variables(namespace string, e document.Entry, outline *VariableTerms) {
	if len(e.Entries) == 0 {
		p.fail(e, "Invalid variable policy: no variable paths in namespace %s", namespace)
	}
	for _, paths := range e.Entries {
		if !strings.EqualFold(paths.Name, "path") {
			p.fail(paths, "Invalid variable policy: %q is unknown; write path \"name\" { … }", paths.Name)
		}
		for _, path := range p.labelled(paths) {
			if path.Name == "" || strings.HasPrefix(path.Name, "/") {
				p.fail(path, "Invalid variable path %q in namespace %s: it cannot be empty or start with a slash", path.Name, namespace)
			}
			allows, terms := p.body(path, variableWords())
			p.Variables = append(p.Variables, Rule{namespace + "\x00" + path.Name, allows})
			outline.Paths = append(outline.Paths, PathTerms{path.Name, terms.Capabilities})
		}
	}
}

// body reads a rule's policy and capabilities.
func (p *parser) body(e document.Entry, words vocabulary) (allows Capability, terms Terms) {
	for _, setting := range e.Entries {
		known := map[string]map[string]Capability{"policy": words.policies, "capabilities": words.capabilities}[strings.ToLower(setting.Name)]
		if known == nil || isBlock(setting) {
			p.fail(setting, "Invalid rule %q: it cannot have %q", e.Name, setting.Name)
		}
		for _, word := range setting.Values {
			switch {
			case word == "deny":
				allows |= Deny
			case word != "" && known[word] == 0:
				p.fail(setting, "Invalid %s %q in rule %q: use deny, %s", setting.Name, word, e.Name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
			}
			allows |= known[word]
			if strings.EqualFold(setting.Name, "policy") {
				terms.Policy = word
			} else {
				terms.Capabilities = append(terms.Capabilities, word)
			}
		}
	}
	terms.Capabilities = words.spell(allows, terms.Capabilities)
	return allows, terms
}
