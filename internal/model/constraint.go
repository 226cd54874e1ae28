package model

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	goversion "github.com/hashicorp/go-version"
)

// The operators that look at a job's other allocations rather than at the node alone.
const (
	DistinctHosts    = "distinct_hosts"
	DistinctProperty = "distinct_property"
)

// A Constraint is a test that a node must pass. Either target may be a
// ${...} reference to a property of the node.
type Constraint struct {
	LTarget string
	RTarget string
	Operand string
}

func (c Constraint) String() string {
	return strings.TrimSpace(fmt.Sprint(c.LTarget, " ", c.Operand, " ", c.RTarget))
}

// An Affinity is a constraint that is preferred or, with a negative weight, avoided.
type Affinity struct {
	LTarget string
	RTarget string
	Operand string
	Weight  int8
}

// Constraint is the affinity's test.
func (a Affinity) Constraint() Constraint { return Constraint{a.LTarget, a.RTarget, a.Operand} }

// A Spread shares allocations among the values of a node property.
type Spread struct {
	Attribute    string
	Weight       int8
	SpreadTarget []SpreadTarget
}

// A SpreadTarget is one value's share.
type SpreadTarget struct {
	Value   string
	Percent uint8
}

// Compile returns the constraint's test, or why there can be none. It does not
// know DistinctHosts and DistinctProperty, which no node passes or fails alone.
func (c Constraint) Compile() (func(*Node) bool, error) {
	switch c.Operand {
	case "is_set", "is_not_set":
		want := c.Operand == "is_set"
		return func(n *Node) bool { _, set := n.Resolve(c.LTarget); return set == want }, nil
	case "!=", "not":
		return func(n *Node) bool {
			left, leftSet := n.Resolve(c.LTarget)
			right, rightSet := n.Resolve(c.RTarget)
			return left != right || leftSet != rightSet
		}, nil
	}
	if !isReference(c.RTarget) {
		test, err := operator(c.Operand, c.RTarget)
		if err != nil {
			return nil, err
		}
		return func(n *Node) bool { left, set := n.Resolve(c.LTarget); return set && test(left) }, nil
	}
	if _, err := operator(c.Operand, "1"); err != nil { // every operator accepts "1"
		return nil, err
	}
	return func(n *Node) bool {
		left, leftSet := n.Resolve(c.LTarget)
		right, rightSet := n.Resolve(c.RTarget)
		test, err := operator(c.Operand, right)
		return leftSet && rightSet && err == nil && test(left)
	}, nil
}

// operator returns the test of a left-hand value against right.
func operator(name, right string) (func(left string) bool, error) {
	switch name {
	case "=", "==", "is":
		return func(left string) bool { return left == right }, nil
	case "<":
		return func(left string) bool { return order(left, right) < 0 }, nil
	case "<=":
		return func(left string) bool { return order(left, right) <= 0 }, nil
	case ">":
		return func(left string) bool { return order(left, right) > 0 }, nil
	case ">=":
		return func(left string) bool { return order(left, right) >= 0 }, nil
	case "regexp":
		pattern, err := regexp.Compile(right)
		return pattern.MatchString, err
	case "version":
		return versionTest(right)
	case "semver":
		return semverTest(right)
	case "set_contains", "set_contains_all":
		want := members(right)
		return func(left string) bool {
			have := members(left)
			return !slices.ContainsFunc(want, func(m string) bool { return !slices.Contains(have, m) })
		}, nil
	case "set_contains_any":
		want := members(right)
		return func(left string) bool {
			return slices.ContainsFunc(members(left), func(m string) bool { return slices.Contains(want, m) })
		}, nil
	}
	return nil, fmt.Errorf("unknown operator %q", name)
}

// order compares two numbers as numbers and anything else as text.
func order(left, right string) int {
	if a, b, ok := both(left, right, func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }); ok {
		return cmp.Compare(a, b)
	}
	if a, b, ok := both(left, right, func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }); ok {
		return cmp.Compare(a, b)
	}
	return strings.Compare(left, right)
}

func both[T any](left, right string, parse func(string) (T, error)) (a, b T, ok bool) {
	a, errLeft := parse(left)
	b, errRight := parse(right)
	return a, b, errLeft == nil && errRight == nil
}

func members(set string) []string {
	parts := strings.Split(set, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}

func versionTest(ranges string) (func(string) bool, error) {
	want, err := goversion.NewConstraint(ranges)
	return func(left string) bool {
		have, err := goversion.NewVersion(left)
		return err == nil && want.Check(have)
	}, err
}

// semverTest differs from versionTest in ordering a prerelease like any other
// version, where that one never lets it match a release.
func semverTest(ranges string) (func(string) bool, error) {
	type bound struct {
		signs   []int
		version *goversion.Version
	}
	signs := map[string][]int{"": {0}, "=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}
	var bounds []bound
	for _, part := range members(ranges) {
		number := strings.TrimLeft(part, "=!<>")
		allowed := signs[strings.TrimSuffix(part, number)]
		version, err := goversion.NewSemver(strings.TrimSpace(number))
		if err != nil || allowed == nil {
			return nil, fmt.Errorf("malformed semver constraint %q", part)
		}
		bounds = append(bounds, bound{allowed, version})
	}
	return func(left string) bool {
		have, err := goversion.NewSemver(left)
		return err == nil && !slices.ContainsFunc(bounds, func(b bound) bool {
			return !slices.Contains(b.signs, have.Compare(b.version))
		})
	}, nil
}
