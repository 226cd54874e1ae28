package lang

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A level is an open bracket, quote or interpolation.
type level struct {
	closer  hclsyntax.TokenType
	chain   int  // operators, or template directives, that are still open at this level
	byLines bool // a newline ends an expression
	text    int  // bytes of a template so far
}

// checkTokens refuses what HCL's parser cannot be trusted with: it recurses
// without a limit, and a stack overflow cannot be recovered.
func (s *Scope) checkTokens(tokens hclsyntax.Tokens) (ok bool) {
	stack := []level{{byLines: true}}
	depth, copied := 0, 0.0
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
			// The parser copies a string anew for each of its lines, $ and % signs.
			top.text += len(token.Bytes) + 16
			if copied += float64(top.text); copied > maxTextCopying {
				s.refuse(token.Range, "the heredocs are past the limit on lines times size; read the longest with file()")
			}
		case hclsyntax.TokenInvalid:
			// HCL's own message would point at what looks like nothing.
			if r, _ := utf8.DecodeRune(token.Bytes); r == '\r' {
				s.refuse(token.Range, "a line ends in a lone carriage return; save the file with LF or CRLF endings")
			} else if !unicode.IsPrint(r) {
				s.refuse(token.Range, "the invisible character %U is not allowed here; remove it, or use a plain space", r)
			}
		case hclsyntax.TokenNumberLit:
			s.checkNumeral(token.Range, string(token.Bytes))
		}
		if token.Type == hclsyntax.TokenLessThan && i > 0 && tokens[i-1].Type == hclsyntax.TokenLessThan {
			s.refuse(tokens[i-1].Range, "a heredoc opens with <<NAME at the very end of its line: remove any quotes, and trailing spaces")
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

func (s *Scope) lex(name string, text []byte) hclsyntax.Tokens {
	return s.lexWith(hclsyntax.LexConfig, name, text, hcl.InitialPos)
}

// lexWith tries ever longer beginnings of the text: a token takes a hundred bytes,
// and the lexer cannot be stopped when there are too many.
func (s *Scope) lexWith(lexer func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics), name string, text []byte, start hcl.Pos) hclsyntax.Tokens {
	for size := maxTokens; ; size += maxTokens {
		tokens, _ := lexer(text[:min(size, len(text))], name, start) // the parser reports the same faults
		if len(tokens) > maxTokens {
			s.refuse(tokens[maxTokens].Range, "a file may have at most %d words, signs and heredoc lines", maxTokens)
		}
		if s.refused || size >= len(text) {
			return tokens
		}
	}
}

// parseBody parses an HCL file, or returns nil.
func (s *Scope) parseBody(name string, text []byte) *hclsyntax.Body {
	tokens := s.lex(name, text)
	switch first := nextWord(tokens); {
	case first == "{":
		s.refuse(tokens[0].Range, "JSON cannot have comments; remove those before its first brace")
	case strings.HasPrefix(first, "`"):
		s.refuse(tokens[0].Range, "the file begins with a Markdown fence; remove the lines of backquotes")
	}
	if s.refused || !s.checkTokens(tokens) {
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
	if tokens := s.lex(name, []byte("("+text)); s.refused || !s.checkTokens(tokens) {
		return nil
	}
	expr, diags := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos)
	if !s.report.Add(diags) {
		return nil
	}
	return expr
}
