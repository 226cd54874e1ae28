package lang

import (
	"iter"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A Block is a block of the file, with the iterators of the dynamic blocks around it.
type Block struct {
	*hclsyntax.Block
	context *hcl.EvalContext
}

// Written yields the blocks inside a block as they are written.
func (s *Scope) Written(parent Block) iter.Seq[Block] {
	return func(yield func(Block) bool) {
		for _, block := range parent.Body.Blocks {
			if !s.payBlock(block) || !yield(Block{block, parent.context}) {
				return
			}
		}
	}
}

// Expanded is like Written, with each dynamic block replaced by those it makes.
func (s *Scope) Expanded(parent Block) iter.Seq[Block] {
	return func(yield func(Block) bool) {
		for block := range s.Written(parent) {
			if block.Type == "dynamic" && !s.expand(block, yield) || block.Type != "dynamic" && !yield(block) {
				return
			}
		}
	}
}

// payBlock charges for a block and the names in it, which a loop repeats along with the values.
func (s *Scope) payBlock(block *hclsyntax.Block) bool {
	cost := blockWeight + len(block.Type)
	for _, label := range block.Labels {
		cost += valueWeight + len(label)
	}
	for name := range block.Body.Attributes {
		cost += valueWeight + len(name)
	}
	return s.spend(block.TypeRange, float64(cost))
}

// expand yields a dynamic block's blocks, and returns false if yield did.
func (s *Scope) expand(dynamic Block, yield func(Block) bool) bool {
	body := dynamic.Body
	s.only(body, []string{"for_each", "iterator", "labels"}, []string{"content"})
	each := body.Attributes["for_each"]
	if len(dynamic.Labels) != 1 || each == nil || len(body.Blocks) != 1 {
		s.report.Errorf(dynamic.TypeRange, "a dynamic block needs one label, for_each and one content block")
		return true
	}
	iterator := dynamic.Labels[0]
	if named := body.Attributes["iterator"]; named != nil {
		if iterator = hcl.ExprAsKeyword(named.Expr); iterator == "" {
			s.report.Errorf(named.Expr.Range(), "the iterator must be a name, without quotes")
			return true
		}
	}
	collection, ok := s.Value(dynamic, each.Expr)
	if !ok {
		return true
	}
	if collection.IsNull() || !collection.CanIterateElements() {
		s.report.Errorf(each.Expr.Range(), "for_each must be a list, set or map")
		return true
	}
	for key, value := range collection.Elements() {
		made := Block{
			&hclsyntax.Block{Type: dynamic.Labels[0], TypeRange: dynamic.TypeRange, Body: body.Blocks[0].Body},
			dynamic.context.NewChild(),
		}
		made.context.Variables = map[string]cty.Value{iterator: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		if labels := body.Attributes["labels"]; labels != nil && !s.label(made, labels.Expr) {
			return true
		}
		if !s.payBlock(made.Block) || !yield(made) {
			return false
		}
	}
	return true
}

func (s *Scope) label(block Block, expr hclsyntax.Expression) bool {
	v, ok := s.Value(block, expr)
	if !ok {
		return false
	}
	labels, err := convert.Convert(v, cty.List(cty.String))
	if ok = err == nil && !labels.IsNull(); ok {
		for _, label := range labels.Elements() {
			text, isString := asString(label)
			block.Labels, ok = append(block.Labels, text), ok && isString
		}
	}
	if !ok {
		s.report.Errorf(expr.Range(), "labels must be a list of strings")
	}
	return ok
}
