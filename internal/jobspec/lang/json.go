package lang

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// HCL's JSON syntax cannot tell a block from an argument: only the schema can. So a file is read
// into the native syntax's expressions, and each body is given its blocks once its schema is known.

// A member is one name of an object, which may have it again.
type member struct {
	name  string
	at    hcl.Range
	value hclsyntax.Expression
}

type jsonReader struct {
	*Scope
	file    File
	decoder *jsontext.Decoder
	at      hcl.Pos
	tokens  int
}

// parseJSONBody parses a job file in that syntax, or returns nil.
func (s *Scope) parseJSONBody(file File) *hclsyntax.Body {
	start := hcl.Range{Filename: file.Name, Start: hcl.InitialPos}
	if !s.spend(start, s.checkJSON(start, string(file.Body))) {
		return nil
	}
	s.source, s.members, s.unshaped = slices.Clip(s.source), map[hclsyntax.Expression][]member{}, map[*hclsyntax.Body][]member{}
	r := &jsonReader{Scope: s, file: file, at: hcl.InitialPos, decoder: jsontext.NewDecoder(bytes.NewReader(file.Body), jsontext.AllowDuplicateNames(true))}
	root, err := r.value()
	if _, after := r.decoder.ReadToken(); err == nil && !errors.Is(after, io.EOF) {
		err = errors.New("text follows the end of the object")
	}
	if err != nil {
		s.report.Errorf(r.place(), "invalid JSON: %v", err)
	}
	if s.report.Failed() {
		return nil
	}
	body := s.bodyOf(root)
	s.shape(body, map[string]int{"job": 1, "variable": 1, "variables": 0, "locals": 0})
	for _, block := range body.Blocks {
		if block.Type == "variable" {
			s.shape(block.Body, map[string]int{"validation": 0})
			s.unquote(block.Body.Attributes["type"])
		} else if block.Type != "job" {
			s.shape(block.Body, nil)
		}
	}
	return body
}

// place is that of the next token.
func (r *jsonReader) place() hcl.Range {
	rest := r.file.Body[r.decoder.InputOffset():]
	offset := len(r.file.Body) - len(bytes.TrimLeft(rest, " \t\r\n,:"))
	for _, char := range string(r.file.Body[r.at.Byte:offset]) {
		if r.at.Column++; char == '\n' {
			r.at.Line, r.at.Column = r.at.Line+1, 1
		}
	}
	r.at.Byte = offset
	return hcl.Range{Filename: r.file.Name, Start: r.at, End: r.at}
}

func (r *jsonReader) value() (hclsyntax.Expression, error) {
	at := r.place()
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	literal := &hclsyntax.LiteralValueExpr{Val: cty.NullVal(cty.DynamicPseudoType), SrcRange: at}
	switch token.Kind() {
	case '{':
		return r.object(at)
	case '[':
		return r.array(at)
	case '"':
		return r.template(token.String(), at), nil
	case '0':
		literal.Val, err = cty.ParseNumberVal(token.String())
	case 't', 'f':
		literal.Val = cty.BoolVal(token.Bool())
	}
	return literal, err
}

func (r *jsonReader) object(at hcl.Range) (hclsyntax.Expression, error) {
	object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: at}
	for r.decoder.PeekKind() != '}' {
		m := member{at: r.place()}
		key, err := r.decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		m.name = key.String()
		if m.value, err = r.value(); err != nil {
			return nil, err
		}
		r.members[object] = append(r.members[object], m)
		object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: r.template(m.name, m.at), ValueExpr: m.value})
	}
	_, err := r.decoder.ReadToken()
	return object, err
}

func (r *jsonReader) array(at hcl.Range) (hclsyntax.Expression, error) {
	array := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: at}
	for r.decoder.PeekKind() != ']' {
		element, err := r.value()
		if err != nil {
			return nil, err
		}
		array.Exprs = append(array.Exprs, element)
	}
	_, err := r.decoder.ReadToken()
	return array, err
}

// template parses a string. Its text is added to the source, since escapes put it out of step with the file.
func (r *jsonReader) template(text string, at hcl.Range) hclsyntax.Expression {
	literal := &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text), SrcRange: at}
	if r.refused || !strings.Contains(text, "${") && !strings.Contains(text, "%{") {
		return literal
	}
	start := hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: len(r.source)}
	r.source = append(r.source, text...)
	tokens := r.lexWith(hclsyntax.LexTemplate, at.Filename, []byte(text), start)
	if r.tokens += len(tokens); r.tokens > maxTokens {
		r.refuse(at, "a file may have at most %d words, signs and heredoc lines", maxTokens)
	}
	if r.refused || !r.checkTokens(tokens) {
		return literal
	}
	expr, diags := hclsyntax.ParseTemplate([]byte(text), at.Filename, start)
	if !r.report.Add(diags) {
		return literal
	}
	return expr
}

// bodyOf takes each member of an object for an argument, until the body is shaped.
func (s *Scope) bodyOf(object hclsyntax.Expression) *hclsyntax.Body {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}, SrcRange: object.Range()}
	for _, m := range s.members[object] {
		if m.name != "//" { // a comment
			body.Attributes[m.name] = &hclsyntax.Attribute{Name: m.name, Expr: m.value, SrcRange: m.at, NameRange: m.at}
			s.unshaped[body] = append(s.unshaped[body], m)
		}
	}
	return body
}

// Shape tells a block of a JSON file which of its names are blocks, and how many labels each has.
func (s *Scope) Shape(block Block, labels map[string]int) {
	if s.unshaped[block.Body] == nil {
		return
	}
	s.shape(block.Body, labels)
	for _, inner := range block.Body.Blocks {
		if inner.Type == "dynamic" {
			s.shape(inner.Body, map[string]int{"content": 0})
			s.unquote(inner.Body.Attributes["iterator"])
		}
	}
}

func (s *Scope) shape(body *hclsyntax.Body, labels map[string]int) {
	for _, m := range s.unshaped[body] {
		if count, isBlock := labels[m.name]; isBlock {
			delete(body.Attributes, m.name)
			s.addBlocks(body, m, nil, count)
		} else if last := body.Attributes[m.name]; last.Expr != m.value {
			s.report.Errorf(last.NameRange, "Duplicate argument %q: it is also set at line %d", m.name, m.at.Start.Line)
		}
	}
	delete(s.unshaped, body)
}

// addBlocks unfolds a member: each label is one more level of objects, and any level may be an array of them.
func (s *Scope) addBlocks(body *hclsyntax.Body, m member, labels []string, count int) {
	switch value := m.value.(type) {
	case *hclsyntax.TupleConsExpr:
		for _, element := range value.Exprs {
			s.addBlocks(body, member{m.name, element.Range(), element}, labels, count)
		}
	case *hclsyntax.ObjectConsExpr:
		if len(labels) == count {
			body.Blocks = append(body.Blocks, &hclsyntax.Block{Type: m.name, Labels: labels, Body: s.bodyOf(value), TypeRange: m.at})
			return
		}
		for _, labelled := range s.members[value] {
			s.addBlocks(body, member{m.name, labelled.at, labelled.value}, append(slices.Clip(labels), labelled.name), count)
		}
	default:
		if literal, ok := value.(*hclsyntax.LiteralValueExpr); !ok || !literal.Val.IsNull() {
			s.report.Errorf(value.Range(), "%s is a block, so it needs an object%s", m.name, strings.Repeat(" inside one that names it", count))
		}
	}
}

// unquote reads an argument whose string holds a type or a name.
func (s *Scope) unquote(argument *hclsyntax.Attribute) {
	if argument == nil {
		return
	}
	if literal, ok := argument.Expr.(*hclsyntax.LiteralValueExpr); ok {
		if text, ok := asString(literal.Val); ok {
			if expr := s.parseExpression(argument.NameRange.Filename, text); expr != nil {
				argument.Expr = expr
			}
		}
	}
}
