// Package lang evaluates the expressions of a job file: variables, locals,
// functions and dynamic blocks, within fixed limits of time and memory.
//
// Faults go to a report. Whatever depends on a fault is an unknown value, which
// callers pass over, so that one mistake gives one message.
package lang

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/muster/muster/internal/jobspec/diag"
)

// A File is a named text.
type File struct {
	Name string
	Body []byte
}

// Inputs is what a job file may draw on. Texts are UTF-8.
type Inputs struct {
	Env      map[string]string // values by variable name; the weakest
	VarFiles []File
	Flags    map[string]string // the strongest
	Strict   bool              // a value for an undeclared variable is an error
	Dir      string            // base of relative paths; "" forbids file access
}

// A Scope evaluates the expressions of one job file.
type Scope struct {
	report    *diag.Report
	source    []byte
	dir       string
	root      *hcl.EvalContext
	variables map[string]cty.Value // nil until they all have their values
	locals    map[string]*local
	pending   []string // the locals that are being evaluated, outermost first
	metered   map[hclsyntax.Expression]hclsyntax.Expression

	members  map[hclsyntax.Expression][]member // of the objects of a JSON file
	unshaped map[*hclsyntax.Body][]member      // its bodies whose schema is not known yet

	spent   float64
	depth   int
	call    hcl.Range // of the function being called
	refused bool
}

// Open parses a job file and settles its variables and locals. It returns the
// job block, or false if there is none to decode.
func Open(file File, in Inputs, report *diag.Report) (*Scope, Block, bool) {
	s := &Scope{
		report: report, source: file.Body, dir: in.Dir,
		locals:  map[string]*local{},
		metered: map[hclsyntax.Expression]hclsyntax.Expression{},
	}
	s.root = &hcl.EvalContext{Functions: s.functions()}
	var body *hclsyntax.Body
	if IsJSON(file.Body) {
		body = s.parseJSONBody(file)
	} else {
		body = s.parseBody(file.Name, file.Body)
	}
	if body == nil {
		return s, Block{}, false
	}
	s.only(body, nil, []string{"job", "variable", "variables", "locals"})
	s.settleVariables(body.Blocks, in)
	s.settleLocals(body.Blocks)

	var job *hclsyntax.Block
	for _, block := range body.Blocks {
		if block.Type == "job" && job != nil {
			report.Errorf(block.TypeRange, "Duplicate job block: a file holds one job, and it begins at %s", diag.Position(job.TypeRange))
		} else if block.Type == "job" {
			job = block
		}
	}
	if job == nil {
		report.Errorf(body.SrcRange, `Missing job block: the file needs one job "name" { ... }`)
		return s, Block{}, false
	}
	return s, Block{job, s.root}, true
}

// Declares reports whether the file has a variable of that name.
func (s *Scope) Declares(name string) bool {
	_, ok := s.variables[name]
	return ok
}

// Value evaluates an expression of the block. It returns false after a fault.
func (s *Scope) Value(in Block, expr hclsyntax.Expression) (cty.Value, bool) {
	v := s.eval(in.context, expr)
	return v, v.IsWhollyKnown()
}

// Spend charges the budget for bytes that the caller adds to the job, and reports whether it may.
func (s *Scope) Spend(on Block, bytes int) bool { return s.spend(on.TypeRange, float64(bytes)) }

func (s *Scope) eval(context *hcl.EvalContext, expr hclsyntax.Expression) cty.Value {
	if s.metered[expr] == nil {
		s.metered[expr] = s.meter(expr)
	}
	v, diags := s.metered[expr].Value(context)
	if s.refused || !s.report.Add(diags) {
		return cty.DynamicVal
	}
	if !s.report.Failed() && !v.IsWhollyKnown() {
		s.report.Errorf(expr.Range(), "the value cannot be determined")
	}
	return v
}

// only reports whatever the body holds besides the named arguments and blocks.
func (s *Scope) only(body *hclsyntax.Body, arguments, blocks []string) {
	for _, attribute := range Attributes(body) {
		if !slices.Contains(arguments, attribute.Name) {
			s.report.Errorf(attribute.NameRange, "Unsupported argument %q%s", attribute.Name, diag.Suggest(attribute.Name, slices.Values(arguments)))
		}
	}
	for _, block := range body.Blocks {
		if !slices.Contains(blocks, block.Type) {
			s.report.Errorf(block.TypeRange, "Unsupported block type %q%s", block.Type, diag.Suggest(block.Type, slices.Values(blocks)))
		}
	}
}

// Attributes returns a body's arguments in the order of the file.
func Attributes(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
}
