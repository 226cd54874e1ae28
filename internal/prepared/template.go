package prepared

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/model"
)

// prefixTemplate is the only type of template.
const prefixTemplate = "name_prefix_match"

// render fills in a copy of a template for a name, of which so many bytes are the template's own.
func render(template *model.PreparedQuery, name string, prefix int) (*model.PreparedQuery, error) {
	pattern, err := regexp.Compile(template.Template.Regexp)
	if err != nil {
		return nil, model.Invalidf("Bad Regexp: %w", err)
	}
	in := scope{
		variables: map[string]string{"name.full": name, "name.prefix": template.Name, "name.suffix": name[prefix:], "agent.segment": ""},
		groups:    pattern.FindStringSubmatch(name),
	}
	q := *template
	s := &q.Service
	s.Service, s.Near = in.fill(s.Service), in.fill(s.Near)
	for _, list := range []*[]string{&s.Tags, &s.IgnoreCheckIDs, &s.Failover.Datacenters} {
		*list = slices.Clone(*list)
		for i, text := range *list {
			(*list)[i] = in.fill(text)
		}
	}
	for _, meta := range []*map[string]string{&s.NodeMeta, &s.ServiceMeta} {
		*meta = maps.Clone(*meta)
		for key, text := range *meta {
			(*meta)[key] = in.fill(text)
		}
	}
	s.Failover.Targets = slices.Clone(s.Failover.Targets)
	for i, target := range s.Failover.Targets {
		s.Failover.Targets[i].Datacenter = in.fill(target.Datacenter)
	}
	if q.Template.RemoveEmptyTags {
		s.Tags = slices.DeleteFunc(s.Tags, func(tag string) bool { return tag == "" })
	}
	return &q, in.fault
}

// A scope is what a template's ${...} may name.
type scope struct {
	variables map[string]string
	groups    []string
	fault     error // the first
}

func (s *scope) fill(text string) string {
	var filled strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		if filled.WriteString(before); !found {
			return filled.String()
		}
		expression, after, closed := strings.Cut(rest, "}")
		value, known := s.value(strings.TrimSpace(expression))
		if !known || !closed {
			s.fault = cmp.Or(s.fault, model.Invalidf(
				"Bad format %q: a template knows ${name.full}, ${name.prefix}, ${name.suffix}, ${agent.segment} and ${match(N)}", "${"+rest))
			return ""
		}
		filled.WriteString(value)
		text = after
	}
}

// value takes a group that did not match for empty.
func (s *scope) value(expression string) (value string, known bool) {
	argument, called := strings.CutPrefix(expression, "match(")
	if !called {
		value, known = s.variables[expression]
		return value, known
	}
	argument, closed := strings.CutSuffix(argument, ")")
	n, err := strconv.ParseUint(strings.TrimSpace(argument), 10, 16)
	if int(n) < len(s.groups) {
		value = s.groups[n]
	}
	return value, closed && err == nil
}
