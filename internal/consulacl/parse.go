package consulacl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/document"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/textfile"
)

// MaxRulesSize bounds the text of one policy.
const MaxRulesSize = 256 << 10

// Parse reads a policy's rules, in HCL or JSON. A word that it does not know is an
// error, since a misspelt deny would otherwise let its holder in.
func Parse(rules string) (Policy, error) {
	if len(rules) > MaxRulesSize {
		return nil, model.Invalidf("Failed to parse ACL rules: they are over the limit of %d KiB", MaxRulesSize>>10)
	}
	all, err := parse(rules)
	if err != nil {
		return nil, model.Invalidf("Failed to parse ACL rules: %w", err)
	}
	return NewPolicy(all...), nil
}

func parse(rules string) ([]Rule, error) {
	text, err := textfile.Decode([]byte(rules))
	if err != nil {
		return nil, err
	}
	entries, err := document.Parse("rules", text)
	if err != nil {
		return nil, err
	}
	var all []Rule
	for _, entry := range entries {
		more, err := parseEntry(entry)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

func parseEntry(e document.Entry) (rules []Rule, err error) {
	word, prefix := strings.CutSuffix(strings.ToLower(e.Name), "_prefix")
	resource := Resource(word)
	switch {
	case resource.single() && !prefix:
		if e.Shape == document.Single && e.Values[0] == "" {
			return nil, nil
		}
		level, err := parseLevel(e, resource)
		return []Rule{{Resource: resource, Level: level}}, err
	case word == "namespace" || word == "partition":
		return nil, fmt.Errorf("%s: %s rules belong to Consul Enterprise, and are not supported", e.At, e.Name)
	case !slices.Contains([]Resource{Agent, Event, Key, Node, Query, Service, Session}, resource):
		return nil, fmt.Errorf("%s: unknown resource %q", e.At, e.Name)
	case len(e.Values) > 0 || slices.ContainsFunc(e.Entries, func(named document.Entry) bool { return named.Shape != document.Block }):
		return nil, fmt.Errorf(`%s: write it as %s "name" { policy = "read" }`, e.At, e.Name)
	}
	for _, named := range e.Entries {
		more, err := parseBlock(Rule{Resource: resource, Prefix: prefix, Name: named.Name}, named)
		if err != nil {
			return nil, err
		}
		rules = append(rules, more...)
	}
	return rules, nil
}

func parseBlock(rule Rule, block document.Entry) (rules []Rule, err error) {
	for _, field := range block.Entries {
		next := rule
		switch name := strings.ToLower(field.Name); {
		case name == "intentions" && rule.Resource == Service:
			next.Resource = Intention
		case name != "policy":
			return nil, fmt.Errorf("%s: unknown field %q in a %s rule", field.At, field.Name, rule.Resource)
		}
		if next.Resource == Intention && slices.Equal(field.Values, []string{""}) {
			continue
		}
		if next.Level, err = parseLevel(field, next.Resource); err != nil {
			return nil, err
		}
		rules = append(rules, next)
	}
	if !slices.ContainsFunc(rules, func(r Rule) bool { return r.Resource == rule.Resource }) {
		return nil, fmt.Errorf("%s: %s %q has no policy", block.At, rule.Resource, rule.Name)
	}
	return rules, nil
}

func parseLevel(e document.Entry, resource Resource) (Level, error) {
	text := strings.Join(e.Values, ",")
	level := slices.Index(levelNames, strings.ToLower(text))
	if e.Shape != document.Single || level <= 0 || Level(level) == List && resource != Key {
		return unset, fmt.Errorf("%s: invalid %s policy %q: use read, write or deny, or for keys list", e.At, resource, text)
	}
	return Level(level), nil
}
