package lang

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/muster/muster/internal/jobspec/diag"
)

type variable struct {
	name        string
	at          hcl.Range
	kind        cty.Type
	inferred    bool               // kind is only that of the default
	optional    *typeexpr.Defaults // of an object's attributes
	validations []*hclsyntax.Block
	value       cty.Value // NilVal until it has one
}

type variables map[string]*variable

// settleVariables gives each variable its strongest value: the default, the
// environment, the variable files in order, and last the flags.
func (s *Scope) settleVariables(blocks hclsyntax.Blocks, in Inputs) {
	declared, ordered := variables{}, s.declareVariables(blocks)
	for _, v := range ordered {
		if earlier := declared[v.name]; earlier != nil {
			s.report.Errorf(v.at, "Duplicate variable %q: it is also declared at %s", v.name, diag.Position(earlier.at))
		}
		declared[v.name] = v
		if text, ok := in.Env[v.name]; ok {
			s.assignText(v, "NOMAD_VAR_"+v.name, text)
		}
	}
	for _, file := range in.VarFiles {
		s.readVarFile(file, func(name string, at hcl.Range, value cty.Value) {
			if v := s.find(declared, name, at, in.Strict); v != nil {
				s.assign(v, at, value)
			}
		})
	}
	for _, name := range slices.Sorted(maps.Keys(in.Flags)) {
		if v := s.find(declared, name, hcl.Range{}, in.Strict); v != nil {
			s.assignText(v, "-var "+name, in.Flags[name])
		}
	}

	s.variables = map[string]cty.Value{}
	for _, v := range ordered {
		if v.value == cty.NilVal {
			s.report.Errorf(v.at, "Unset variable %q: give it a default, or set it with -var, -var-file or NOMAD_VAR_%s", v.name, v.name)
			v.value = cty.DynamicVal
		}
		s.variables[v.name] = v.value
	}
	for _, v := range ordered {
		for _, rule := range v.validations {
			s.validate(v, rule)
		}
	}
}

func (s *Scope) declareVariables(blocks hclsyntax.Blocks) (declared []*variable) {
	for _, block := range blocks {
		switch {
		case block.Type == "variables":
			for _, attribute := range s.definitions(block) {
				value := s.eval(s.root, attribute.Expr)
				declared = append(declared, &variable{name: attribute.Name, at: attribute.NameRange, kind: value.Type(), inferred: true, value: value})
			}
		case block.Type != "variable":
		case len(block.Labels) != 1 || !hclsyntax.ValidIdentifier(block.Labels[0]):
			s.report.Errorf(block.TypeRange, "a variable block needs one label, a name of letters, digits, _ and - that starts with a letter")
		default:
			declared = append(declared, s.declare(block))
		}
	}
	return declared
}

func (s *Scope) declare(block *hclsyntax.Block) *variable {
	s.only(block.Body, []string{"type", "default", "description"}, []string{"validation"})
	v := &variable{name: block.Labels[0], at: block.TypeRange, kind: cty.DynamicPseudoType, validations: block.Body.Blocks}
	if kind := block.Body.Attributes["type"]; kind != nil {
		// HCL evaluates the defaults of optional attributes itself.
		_ = hclsyntax.VisitAll(kind.Expr, func(n hclsyntax.Node) hcl.Diagnostics {
			if call, ok := n.(*hclsyntax.FunctionCallExpr); ok && call.Name == "optional" && len(call.Args) == 2 {
				call.Args[1] = &hclsyntax.LiteralValueExpr{Val: s.eval(s.root, call.Args[1]), SrcRange: call.Args[1].Range()}
			}
			return nil
		})
		if parsed, optional, diags := typeexpr.TypeConstraintWithDefaults(kind.Expr); s.report.Add(diags) {
			v.kind, v.optional = parsed, optional
		}
	}
	if fallback := block.Body.Attributes["default"]; fallback != nil {
		s.assign(v, fallback.Expr.Range(), s.eval(s.root, fallback.Expr))
		if v.kind == cty.DynamicPseudoType {
			v.kind, v.inferred = v.value.Type(), true
		}
	}
	return v
}

func (s *Scope) find(declared variables, name string, at hcl.Range, strict bool) *variable {
	v := declared[name]
	if v == nil && s.spend(at, float64(len(declared)*valueWeight)) {
		complain := s.report.Warnf
		if strict {
			complain = s.report.Errorf
		}
		complain(at, "Undefined variable %q is given a value, but the job file does not declare it%s", name, diag.Suggest(name, maps.Keys(declared)))
	}
	return v
}

func (s *Scope) assign(v *variable, at hcl.Range, value cty.Value) {
	v.value = cty.DynamicVal
	if v.optional != nil {
		value = v.optional.Apply(value)
	}
	if !s.pay(at, value) || !s.checkConversion(at, value, v.kind) {
		return
	}
	converted, err := convert.Convert(value, v.kind)
	switch {
	case err == nil && s.pay(at, converted):
		v.value = converted
	case err != nil && v.inferred && !v.kind.IsPrimitiveType():
		v.value = value // a default of two elements does not rule out three
	case err != nil:
		s.report.Errorf(at, "Invalid value for variable %q: %v", v.name, err)
	}
}

// checkConversion guards the one conversion that works on a number before it can be paid for: a set hashes its members.
func (s *Scope) checkConversion(at hcl.Range, value cty.Value, to cty.Type) bool {
	name := typeexpr.TypeString(to)
	return !strings.Contains(name, "set(") || !strings.Contains(name, "number") || s.checkNumerals(at, value)
}

// assignText reads text as it stands for a simple variable, and as HCL for a collection.
func (s *Scope) assignText(v *variable, source, text string) {
	if v.kind.IsPrimitiveType() || v.kind == cty.DynamicPseudoType {
		s.assign(v, v.at, cty.StringVal(text))
	} else if expr := s.parseExpression(source, text); expr != nil {
		s.assign(v, expr.Range(), s.eval(s.root, expr))
	} else {
		v.value = cty.DynamicVal
	}
}

// IsJSON tells JSON from HCL, which cannot begin with a brace.
func IsJSON(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) }

func (s *Scope) readVarFile(file File, set func(name string, at hcl.Range, value cty.Value)) {
	if !IsJSON(file.Body) {
		if body := s.parseBody(file.Name, file.Body); body != nil {
			for _, block := range body.Blocks {
				s.report.Errorf(block.TypeRange, "a variable file holds only name = value pairs, not a %s block", block.Type)
			}
			for _, attribute := range Attributes(body) {
				set(attribute.Name, attribute.NameRange, s.eval(s.root, attribute.Expr))
			}
		}
		return
	}
	start := hcl.Range{Filename: file.Name, Start: hcl.InitialPos}
	if !s.spend(start, s.checkJSON(start, string(file.Body))) {
		return
	}
	parsed, diags := hcljson.Parse(file.Body, file.Name)
	if !s.report.Add(diags) {
		return
	}
	attributes, diags := parsed.Body.JustAttributes()
	s.report.Add(diags)
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if value, diags := attributes[name].Expr.Value(nil); s.report.Add(diags) {
			set(name, attributes[name].NameRange, value)
		}
	}
}

func (s *Scope) validate(v *variable, rule *hclsyntax.Block) {
	s.only(rule.Body, []string{"condition", "error_message"}, nil)
	condition, message := rule.Body.Attributes["condition"], rule.Body.Attributes["error_message"]
	if condition == nil || message == nil {
		s.report.Errorf(rule.TypeRange, "a validation block needs a condition and an error_message")
		return
	}
	passed, err := convert.Convert(s.eval(s.root, condition.Expr), cty.Bool)
	if err != nil || passed.IsNull() {
		s.report.Errorf(condition.Expr.Range(), "the condition must be true or false")
	} else if passed.IsKnown() && passed.False() {
		text, _ := asString(s.eval(s.root, message.Expr))
		s.report.Errorf(condition.Expr.Range(), "Invalid value for variable %q: %s", v.name, text)
	}
}
