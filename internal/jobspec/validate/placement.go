package validate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/model"
)

// maxPattern bounds what is compiled into a regular expression.
const maxPattern = 4096

func (c *checker) placement(constraints []model.Constraint, affinities []model.Affinity, spreads []model.Spread) {
	for i := range constraints {
		c.constraint(&constraints[i])
	}
	everywhere := c.spec.Type == model.System || c.spec.Type == model.SysBatch
	for i := range affinities {
		c.must(!everywhere, &affinities[i], "System jobs may not have an affinity block")
		c.affinity(&affinities[i])
	}
	for i := range spreads {
		c.must(!everywhere, &spreads[i], "System jobs may not have a spread block")
		c.spread(&spreads[i])
	}
}

func (c *checker) constraint(constraint *model.Constraint) {
	switch constraint.Operand {
	case model.DistinctHosts:
		_, err := strconv.ParseBool(constraint.RTarget)
		c.must(constraint.RTarget == "" || err == nil, constraint, "distinct_hosts must be true or false, not %q", constraint.RTarget)
		return
	case model.DistinctProperty:
		count, err := strconv.Atoi(constraint.RTarget)
		c.must(constraint.RTarget == "" || err == nil && count >= 1, constraint, "Distinct Property must have an allowed count of 1 or greater, not %q", constraint.RTarget)
	case "is_set", "is_not_set":
		c.must(constraint.RTarget == "", constraint, "Operator %q does not support an RTarget: remove the value", constraint.Operand)
	default:
		c.comparison(constraint, *constraint)
	}
	c.must(constraint.LTarget != "", constraint, "no attribute provided but is required by operator %q", constraint.Operand)
	if problem := c.checkAttribute(constraint.LTarget); problem != "" {
		c.fail(&constraint.LTarget, "%s", problem)
	}
}

func (c *checker) comparison(at place, test model.Constraint) {
	if test.RTarget == "" {
		c.fail(at, "Operator %q requires an RTarget: give it a value", test.Operand)
	} else if test.Operand == "regexp" && len(test.RTarget) > maxPattern {
		c.fail(at, "a regular expression may have at most %d bytes", maxPattern)
	} else if _, err := test.Compile(); err != nil {
		operators := []string{"regexp", "version", "semver", "set_contains", "set_contains_all", "set_contains_any", "is_set", "is_not_set", model.DistinctHosts, model.DistinctProperty}
		hint := ""
		if !slices.Contains(operators, test.Operand) {
			hint = c.suggest(test.Operand, slices.Values(operators))
		}
		c.fail(at, "Invalid test %q: %v%s", test.String(), err, hint)
	}
}

// checkAttribute says why a reference can name no property of any node, or "".
func (c *checker) checkAttribute(target string) string {
	name, isReference := strings.CutPrefix(target, "${")
	if !isReference {
		return ""
	}
	name, closed := strings.CutSuffix(name, "}")
	if !closed {
		return "attribute " + strconv.Quote(target) + " is missing a closing brace"
	}
	family, _, _ := strings.Cut(name, ".")
	properties := []string{"${node.unique.id}", "${node.unique.name}", "${node.datacenter}", "${node.class}", "${node.pool}"}
	if family == "attr" || family == "meta" || family == "device" || slices.Contains(properties, target) {
		return ""
	}
	return "unsupported attribute " + strconv.Quote(target) + c.suggest(target, slices.Values(properties))
}

func (c *checker) affinity(a *model.Affinity) {
	switch a.Operand {
	case model.DistinctHosts, model.DistinctProperty, "is_set", "is_not_set":
		c.fail(a, "Unknown affinity operator %q: it is for constraints only", a.Operand)
	default:
		c.comparison(a, a.Constraint())
	}
	c.must(a.LTarget != "", a, "No LTarget provided but is required: give the affinity an attribute")
	c.must(a.Weight != 0, &a.Weight, "Affinity weight cannot be zero")
	c.must(a.Weight >= -100 && a.Weight <= 100, &a.Weight, "Affinity weight must be within the range [-100,100]")
	if problem := c.checkAttribute(a.LTarget); problem != "" {
		c.warn(&a.LTarget, "the affinity matches no node: %s", problem)
	}
}

func (c *checker) spread(s *model.Spread) {
	c.must(s.Attribute != "", s, "Missing spread attribute")
	c.must(s.Weight > 0 && s.Weight <= 100, &s.Weight, "Spread block must have a positive weight from 0 to 100")
	if problem := c.checkAttribute(s.Attribute); problem != "" {
		c.warn(&s.Attribute, "the spread has no effect: %s", problem)
	}
	var values set[string]
	sum := 0
	for i, target := range s.SpreadTarget {
		c.must(values.add(target.Value), &s.SpreadTarget[i], "Spread target value %q already defined", target.Value)
		sum += int(target.Percent)
	}
	c.must(sum <= 100, s, "Sum of spread target percentages must not be greater than 100%%; got %d%%", sum)
}
