package lang

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A level is an open bracket, quote or interpolation.
type level struct {
	closer  hclsyntax.TokenType
	chain   int  // operators, or template directives, that are still open at this level
	byLines bool // a newline ends an expression
	pieces  int  // of a template's text
}

// checkTokens refuses what HCL's parser cannot be trusted with: it recurses
// without a limit, and a stack overflow cannot be recovered.
func (s *Scope) checkTokens(tokens hclsyntax.Tokens) (ok bool) {
	stack := []level{{byLines: true}}
	depth := 0
	for i, token := range tokens {
		top := &stack[len(stack)-1]
		chain := func(n int) { top.chain += n; depth += n }
		open := func(closer hclsyntax.TokenType, byLines bool) {
			stack = append(stack, level{closer: closer, byLines: byLines})
			depth++
		}
		switch token.Type {
		case top.closer:
			depth -= 1 + top.chain
			stack = stack[:max(1, len(stack)-1)]
		case hclsyntax.TokenOBrace:
			open(hclsyntax.TokenCBrace, nextWord(tokens[i+1:]) != "for")
		case hclsyntax.TokenOBrack:
			chain(1)
			open(hclsyntax.TokenCBrack, false)
		case hclsyntax.TokenOParen:
			open(hclsyntax.TokenCParen, false)
		case hclsyntax.TokenOQuote:
			open(hclsyntax.TokenCQuote, false)
		case hclsyntax.TokenOHeredoc:
			open(hclsyntax.TokenCHeredoc, false)
		case hclsyntax.TokenTemplateControl:
			switch nextWord(tokens[i+1:]) {
			case "if", "for":
				chain(1)
			case "endif", "endfor":
				chain(-min(1, top.chain))
			}
			fallthrough
		case hclsyntax.TokenTemplateInterp:
			open(hclsyntax.TokenTemplateSeqEnd, false)
		case hclsyntax.TokenComma:
			chain(-top.chain)
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if top.byLines && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				chain(-top.chain)
			}
		case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenBang, hclsyntax.TokenQuestion,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			chain(1)
		case hclsyntax.TokenStringLit, hclsyntax.TokenQuotedLit:
			// The parser joins the pieces in quadratic time.
			if top.pieces++; top.pieces > maxTextPieces {
				s.refuse(token.Range, "a string may have at most %d lines, $ and %% signs; read a longer one with file()", maxTextPieces)
			}
		case hclsyntax.TokenNumberLit:
			s.checkNumeral(token.Range, string(token.Bytes))
		}
		if depth > MaxDepth {
			s.refuse(token.Range, "blocks, brackets and operators may nest at most %d deep", MaxDepth)
		}
		if s.refused {
			return false
		}
	}
	return true
}

func nextWord(tokens hclsyntax.Tokens) string {
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComment {
			return string(token.Bytes)
		}
	}
	return ""
}

// parseBody parses an HCL file, or returns nil.
func (s *Scope) parseBody(name string, text []byte) *hclsyntax.Body {
	tokens, _ := hclsyntax.LexConfig(text, name, hcl.InitialPos) // the parser reports the same faults
	if !s.checkTokens(tokens) {
		return nil
	}
	file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	if !s.report.Add(diags) {
		return nil
	}
	return file.Body.(*hclsyntax.Body)
}

// parseExpression parses one expression, or returns nil.
func (s *Scope) parseExpression(name, text string) hclsyntax.Expression {
	// Newlines end nothing in a lone expression, as within parentheses.
	tokens, _ := hclsyntax.LexExpression([]byte(text), name, hcl.InitialPos)
	if !s.checkTokens(append(hclsyntax.Tokens{{Type: hclsyntax.TokenOParen}}, tokens...)) {
		return nil
	}
	expr, diags := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos)
	if !s.report.Add(diags) {
		return nil
	}
	return expr
}
