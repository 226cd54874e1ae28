package lang

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/jobspec/diag"
)

// resolve finds what a name stands for: a loop's iterator, a variable, a local,
// or else something that only the node can know.
func (s *Scope) resolve(context *hcl.EvalContext, e *hclsyntax.ScopeTraversalExpr) (cty.Value, hcl.Diagnostics) {
	root, steps := e.Traversal.RootName(), e.Traversal[1:]
	for ; context != nil; context = context.Parent() {
		if v, ok := context.Variables[root]; ok {
			return s.traverse(v, steps)
		}
	}
	switch {
	case s.variables == nil:
		return fault(e, "Variables not allowed", "the value of a variable cannot refer to %q; use a local, or write $${...} to keep the text", root)
	case root == "var":
		return s.member(e, "variable", maps.Keys(s.variables), func(name string) (cty.Value, bool) {
			v, ok := s.variables[name]
			return v, ok
		})
	case root == "local":
		return s.member(e, "local", maps.Keys(s.locals), s.local)
	}
	return cty.StringVal(s.runtimeText(e.SrcRange)), nil
}

// member evaluates var.NAME or local.NAME, or the whole of var or local.
func (s *Scope) member(e *hclsyntax.ScopeTraversalExpr, kind string, names iter.Seq[string], lookup func(string) (cty.Value, bool)) (cty.Value, hcl.Diagnostics) {
	if len(e.Traversal) == 1 {
		all := map[string]cty.Value{}
		for _, name := range slices.Sorted(names) {
			all[name], _ = lookup(name)
		}
		s.spend(e.SrcRange, float64(len(all)*valueWeight))
		return cty.ObjectVal(all), nil
	}
	var name string
	switch step := e.Traversal[1].(type) {
	case hcl.TraverseAttr:
		name = step.Name
	case hcl.TraverseIndex:
		name, _ = asString(step.Key)
	}
	v, ok := lookup(name)
	if !ok {
		s.spend(e.SrcRange, float64((len(s.variables)+len(s.locals))*valueWeight)) // for the suggestion
		return fault(e, "Unknown "+kind, "%q is not declared%s", name, diag.Suggest(name, names))
	}
	return s.traverse(v, e.Traversal[2:])
}

// runtimeText writes a reference back as ${...}, keeping the author's spacing:
// it may be meant for a shell or a template rather than for the node.
func (s *Scope) runtimeText(at hcl.Range) string {
	before := bytes.TrimRight(s.source[:at.Start.Byte], " ")
	after := bytes.TrimLeft(s.source[at.End.Byte:], " ")
	if bytes.HasSuffix(before, []byte("${")) && bytes.HasPrefix(after, []byte("}")) {
		return string(s.source[len(before)-2 : len(s.source)-len(after)+1])
	}
	return "${" + string(at.SliceBytes(s.source)) + "}"
}

func fault(e hcl.Expression, summary, format string, args ...any) (cty.Value, hcl.Diagnostics) {
	return cty.DynamicVal, hcl.Diagnostics{{
		Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...), Subject: e.Range().Ptr(),
	}}
}

// A local is evaluated when it is first used, so locals may come in any order.
type local struct {
	*hclsyntax.Attribute
	value   cty.Value
	started bool
}

func (s *Scope) settleLocals(blocks hclsyntax.Blocks) {
	var names []string
	for _, block := range blocks {
		if block.Type != "locals" {
			continue
		}
		for _, attribute := range s.definitions(block) {
			if earlier := s.locals[attribute.Name]; earlier != nil {
				s.report.Warnf(attribute.NameRange, "local %q replaces the one at %s", attribute.Name, diag.Position(earlier.NameRange))
			}
			s.locals[attribute.Name] = &local{Attribute: attribute}
			names = append(names, attribute.Name)
		}
	}
	for _, name := range names {
		s.local(name)
	}
}

func (s *Scope) local(name string) (cty.Value, bool) {
	l := s.locals[name]
	switch {
	case l == nil:
		return cty.NilVal, false
	case !l.started:
		l.started = true
		s.pending = append(s.pending, name)
		l.value = s.eval(s.root, l.Expr)
		s.pending = s.pending[:len(s.pending)-1]
	case l.value == cty.NilVal:
		cycle := s.pending[slices.Index(s.pending, name):]
		s.report.Errorf(l.NameRange, "local %q depends on itself: %s -> %s", name, strings.Join(cycle, " -> "), name)
		l.value = cty.DynamicVal
	}
	return l.value, true
}

// definitions returns the contents of a block that holds only name = value pairs.
func (s *Scope) definitions(block *hclsyntax.Block) []*hclsyntax.Attribute {
	if len(block.Labels) > 0 {
		s.report.Errorf(block.LabelRanges[0], "a %s block has no label", block.Type)
	}
	for _, inner := range block.Body.Blocks {
		s.report.Errorf(inner.TypeRange, "a %s block holds no blocks; did you mean %s = { ... }?", block.Type, inner.Type)
	}
	return Attributes(block.Body)
}
