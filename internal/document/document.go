// Package document reads HCL 1 and JSON into one tree, within bounds. Agent
// configuration, policies and config entries in the wild are written in either.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	hclstrconv "github.com/hashicorp/hcl/hcl/strconv"
	"github.com/hashicorp/hcl/hcl/token"
)

// maxDepth bounds the nesting of blocks, labels and lists, since the parsers recurse.
const maxDepth = 32

// An Entry is a named value or block, whether it came from HCL, JSON or a flag.
type Entry struct {
	Name    string
	At      string // file:line, or the flag
	Shape   Shape
	Values  []string // as they were written: the reader decides what they mean
	Bare    bool     // the values are numbers or booleans, with no quotes
	Entries []Entry
}

// A Shape says what an entry holds.
type Shape int

// The shapes. A list of objects is a run of blocks with one name.
const (
	Single Shape = iota
	List
	Block
)

// Parse reads a file of either syntax. Its content decides, since its name may have no extension.
func Parse(name string, text []byte) ([]Entry, error) {
	file := &source{name: name}
	for i, b := range text {
		if b == '\n' {
			file.breaks = append(file.breaks, i)
		}
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return file.parseJSON(text)
	}
	return file.parseHCL(text)
}

type source struct {
	name   string
	breaks []int // the offsets of the line ends
}

func (s *source) at(offset int) string {
	line, _ := slices.BinarySearch(s.breaks, offset)
	return fmt.Sprintf("%s:%d", s.name, line+1)
}

func (s *source) tooDeep(offset int) error {
	return fmt.Errorf("%s: nested more than %d deep", s.at(offset), maxDepth)
}

// gather turns the elements of a list into entries: each object is a block of
// that name, and the plain values together are one list.
func gather(name, at string, elements []Entry) ([]Entry, error) {
	values := Entry{Name: name, At: at, Shape: List}
	var blocks []Entry
	for _, element := range elements {
		switch element.Shape {
		case Single:
			values.Values = append(values.Values, element.Values...)
			values.Bare = element.Bare && (values.Bare || len(values.Values) == 1)
		case Block:
			blocks = append(blocks, element)
		case List:
			return nil, fmt.Errorf("%s: %q has a list inside a list", at, name)
		}
	}
	if len(values.Values) == 0 && len(blocks) > 0 {
		return blocks, nil
	}
	return append(blocks, values), nil
}

func (s *source) parseHCL(text []byte) ([]Entry, error) {
	if err := s.checkHCL(text); err != nil {
		return nil, err
	}
	file, err := parser.Parse(text)
	if located, ok := errors.AsType[*parser.PosError](err); ok {
		return nil, fmt.Errorf("%s: %w", s.at(located.Pos.Offset), explain(located.Err))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return s.hclItems(file.Node.(*ast.ObjectList))
}

// explain rewords those of the parser's errors that hide their cause, or quote what may be a secret.
func explain(fault error) error {
	switch text := fault.Error(); {
	case strings.HasSuffix(text, "heredoc anchor"):
		return errors.New("a heredoc opens with <<NAME at the very end of its line: remove any quotes, and trailing spaces")
	case text == "heredoc not terminated":
		return errors.New("the heredoc is not closed: its NAME must come again on a line of its own, with no trailing spaces")
	case strings.Contains(text, "Unknown token"):
		return errors.New("a value is missing, or needs double quotes")
	case strings.Contains(text, "expected start of object"):
		return errors.New(`a name must be followed by "=" or "{"`)
	}
	return fault
}

// checkHCL refuses what the parser would not: nesting that overflows its stack,
// and a last setting that was cut off at its "=", which it drops.
func (s *source) checkHCL(text []byte) error {
	tokens := scanner.New(text)
	tokens.Error = func(token.Pos, string) {} // the parser reports these
	var last token.Token
	for depth := 0; ; {
		next := tokens.Scan()
		switch next.Type {
		case token.COMMENT:
			continue
		case token.ILLEGAL:
			if next.Text == "`" {
				return fmt.Errorf("%s: a backquote is not allowed here; if it is part of a Markdown fence, remove that", s.at(next.Pos.Offset))
			}
		case token.LBRACE, token.LBRACK:
			if last.Text == "" && next.Type == token.LBRACE {
				return fmt.Errorf("%s: JSON cannot have comments; remove those before its first brace", s.at(next.Pos.Offset))
			}
			if depth++; depth > maxDepth {
				return s.tooDeep(next.Pos.Offset)
			}
		case token.RBRACE, token.RBRACK:
			depth--
		case token.EOF:
			if last.Type == token.ASSIGN {
				return fmt.Errorf(`%s: no value follows "="`, s.at(last.Pos.Offset))
			}
			return nil
		}
		last = next
	}
}

func (s *source) hclItems(items *ast.ObjectList) ([]Entry, error) {
	var entries []Entry
	for _, item := range items.Items {
		offset := item.Pos().Offset
		if len(item.Keys) > maxDepth {
			return nil, s.tooDeep(offset)
		}
		// Labels are nesting: a "b" { } is a { b { } }.
		var inner []Entry
		for i, key := range slices.Backward(item.Keys) {
			name, err := s.hclText(key.Token)
			if err != nil {
				return nil, err
			}
			if i < len(item.Keys)-1 {
				inner = []Entry{{Name: name, At: s.at(offset), Shape: Block, Entries: inner}}
			} else if inner, err = s.hclValue(name, s.at(offset), item.Val); err != nil {
				return nil, err
			}
		}
		entries = append(entries, inner...)
	}
	return entries, nil
}

func (s *source) hclValue(name, at string, node ast.Node) ([]Entry, error) {
	switch node := node.(type) {
	case *ast.LiteralType:
		text, err := s.hclText(node.Token)
		return []Entry{{Name: name, At: at, Values: []string{text}, Bare: node.Token.Type != token.STRING && node.Token.Type != token.HEREDOC}}, err
	case *ast.ObjectType:
		entries, err := s.hclItems(node.List)
		return []Entry{{Name: name, At: at, Shape: Block, Entries: entries}}, err
	case *ast.ListType:
		var elements []Entry
		for _, element := range node.List {
			more, err := s.hclValue(name, at, element)
			if err != nil {
				return nil, err
			}
			elements = append(elements, more...)
		}
		return gather(name, at, elements)
	}
	return nil, fmt.Errorf("%s: %q has no value", at, name)
}

// hclText avoids Token.Value where that panics on bad input or would turn 1.10 into 1.1.
func (s *source) hclText(t token.Token) (string, error) {
	switch t.Type {
	case token.STRING:
		text, err := hclstrconv.Unquote(t.Text)
		if err != nil {
			return "", fmt.Errorf("%s: malformed string: %w", s.at(t.Pos.Offset), err)
		}
		return text, nil
	case token.HEREDOC:
		return t.Value().(string), nil
	}
	return t.Text, nil
}

// parseJSON does not use HCL's JSON parser, which drops all that follows a missing comma.
func (s *source) parseJSON(text []byte) ([]Entry, error) {
	tokens := jsontext.NewDecoder(bytes.NewReader(blankTrailingCommas(text)), jsontext.AllowDuplicateNames(true))
	root, err := s.jsonValue(tokens, "", "")
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("%s: malformed JSON: %w", s.at(int(syntax.ByteOffset)), syntax.Err)
	} else if err != nil {
		return nil, err
	}
	end := int(tokens.InputOffset())
	if _, err := tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: text follows the end of the JSON object", s.at(end))
	}
	return root[0].Entries, nil
}

// blankTrailingCommas admits the one departure from JSON that working Nomad files have.
func blankTrailingCommas(text []byte) []byte {
	stringOrComma := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|,\s*[}\]]`)
	return stringOrComma.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == ',' {
			return append([]byte{' '}, match[1:]...)
		}
		return match
	})
}

func (s *source) jsonValue(tokens *jsontext.Decoder, name, at string) ([]Entry, error) {
	first, err := tokens.ReadToken()
	kind := first.Kind()
	switch {
	case err != nil || kind == 'n':
		return nil, err
	case kind != '{' && kind != '[':
		return []Entry{{Name: name, At: at, Values: []string{first.String()}, Bare: kind != '"'}}, nil
	case tokens.StackDepth() > maxDepth:
		return nil, s.tooDeep(int(tokens.InputOffset()))
	}
	var inner []Entry
	for next := tokens.PeekKind(); next != '}' && next != ']'; next = tokens.PeekKind() {
		name, at := name, at
		if kind == '{' {
			key, err := tokens.ReadToken()
			if err != nil {
				return nil, err
			}
			name, at = key.String(), s.at(int(tokens.InputOffset()))
		}
		more, err := s.jsonValue(tokens, name, at)
		if err != nil {
			return nil, err
		}
		inner = append(inner, more...)
	}
	if _, err := tokens.ReadToken(); err != nil {
		return nil, err
	}
	if kind == '[' {
		return gather(name, at, inner)
	}
	return []Entry{{Name: name, At: at, Shape: Block, Entries: inner}}, nil
}
