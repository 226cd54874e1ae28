package lang

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A node stands in HCL's syntax tree for the expression that it embeds, and
// evaluates in its own way. HCL has no other hook into evaluation.
type node struct {
	hclsyntax.Expression
	value evaluator
}

type evaluator func(*hcl.EvalContext) (cty.Value, hcl.Diagnostics)

func (n *node) Value(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return n.value(context) }

// meter rewrites a tree so that every part of it pays for the value it yields.
func (s *Scope) meter(expr hclsyntax.Expression) hclsyntax.Expression {
	if expr == nil {
		return nil
	}
	value, at := s.bounded(expr), expr.Range()
	return &node{expr, func(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := value(context)
		if !s.spend(at, float64(len(diags)*blockWeight)) || !s.pay(at, v) {
			return cty.DynamicVal, nil
		}
		return v, diags
	}}
}

// bounded meters the parts of an expression, but not its whole value: picking
// one element from a collection does not cost the collection.
func (s *Scope) bounded(expr hclsyntax.Expression) evaluator {
	at := expr.Range()
	value := s.rewrite(expr)
	return func(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		s.depth++
		defer func() { s.depth-- }()
		if s.depth > maxCallDepth {
			s.refuse(at, "expressions, with the locals that they use, may nest at most %d deep", maxCallDepth)
		}
		if !s.spend(at, valueWeight/4) {
			return cty.DynamicVal, nil
		}
		return value(context)
	}
}

func (s *Scope) rewrite(expr hclsyntax.Expression) evaluator {
	all := func(parts []hclsyntax.Expression) {
		for i, part := range parts {
			parts[i] = s.meter(part)
		}
	}
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return func(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return s.resolve(context, e) }
	case *hclsyntax.RelativeTraversalExpr:
		source := s.bounded(e.Source)
		return func(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
			v, diags := source(context)
			v, more := s.traverse(v, e.Traversal)
			return v, diags.Extend(more)
		}
	case *hclsyntax.IndexExpr:
		collection, key := s.bounded(e.Collection), s.meter(e.Key)
		return func(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
			v, diags := collection(context)
			k, keyDiags := key.Value(context)
			v, more := s.traverse(v, hcl.Traversal{hcl.TraverseIndex{Key: k, SrcRange: e.BracketRange}})
			return v, diags.Extend(keyDiags).Extend(more)
		}
	case *hclsyntax.FunctionCallExpr:
		return s.rewriteCall(e)
	case *hclsyntax.ParenthesesExpr:
		return s.bounded(e.Expression)
	case *hclsyntax.BinaryOpExpr:
		e.LHS, e.RHS = s.operand(e.Op, e.LHS), s.operand(e.Op, e.RHS)
	case *hclsyntax.UnaryOpExpr:
		e.Val = s.operand(e.Op, e.Val)
	case *hclsyntax.ConditionalExpr:
		e.Condition, e.TrueResult, e.FalseResult = s.meter(e.Condition), s.meter(e.TrueResult), s.meter(e.FalseResult)
	case *hclsyntax.ForExpr:
		e.CollExpr, e.KeyExpr, e.ValExpr, e.CondExpr = s.meter(e.CollExpr), s.meter(e.KeyExpr), s.meter(e.ValExpr), s.meter(e.CondExpr)
	case *hclsyntax.SplatExpr:
		e.Source, e.Each = s.meter(e.Source), s.meter(e.Each)
	case *hclsyntax.TupleConsExpr:
		all(e.Exprs)
	case *hclsyntax.ObjectConsExpr:
		for i, item := range e.Items {
			e.Items[i] = hclsyntax.ObjectConsItem{KeyExpr: s.meter(item.KeyExpr), ValueExpr: s.meter(item.ValueExpr)}
		}
	case *hclsyntax.ObjectConsKeyExpr:
		// A bare word is the key itself, not a reference.
		if _, diags := hcl.AbsTraversalForExpr(e.Wrapped); e.ForceNonLiteral || diags.HasErrors() {
			e.Wrapped = s.meter(e.Wrapped)
		}
	case *hclsyntax.TemplateExpr:
		all(e.Parts)
	case *hclsyntax.TemplateWrapExpr:
		return s.bounded(e.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		e.Tuple = s.meter(e.Tuple)
	}
	return expr.Value
}

func (s *Scope) rewriteCall(e *hclsyntax.FunctionCallExpr) evaluator {
	for i, arg := range e.Args {
		if isType := e.Name == "convert" && i == 1; !isType {
			e.Args[i] = s.meter(arg)
		}
	}
	return func(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		outer := s.call
		s.call = e.NameRange
		defer func() { s.call = outer }()
		return e.Value(context)
	}
}

// operand meters one side of an operator. Arithmetic reads a string as a number.
func (s *Scope) operand(op *hclsyntax.Operation, expr hclsyntax.Expression) hclsyntax.Expression {
	metered := s.meter(expr)
	if op.Impl.Params()[0].Type != cty.Number {
		return metered
	}
	at := expr.Range()
	return &node{expr, func(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := metered.Value(context)
		if !s.checkNumerals(at, v) {
			return cty.DynamicVal, nil
		}
		return v, diags
	}}
}

// traverse picks attributes and elements. A list reads a string key as a number.
func (s *Scope) traverse(v cty.Value, steps hcl.Traversal) (cty.Value, hcl.Diagnostics) {
	for _, step := range steps {
		index, isIndex := step.(hcl.TraverseIndex)
		if isIndex && (v.Type().IsListType() || v.Type().IsTupleType()) && !s.checkNumerals(index.SrcRange, index.Key) {
			return cty.DynamicVal, nil
		}
		var diags hcl.Diagnostics
		if v, diags = step.TraversalStep(v); diags.HasErrors() {
			return cty.DynamicVal, diags
		}
	}
	return v, nil
}
