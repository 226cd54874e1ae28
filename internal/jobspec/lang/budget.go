package lang

import (
	"math/big"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// The limits of the language. docs/jobs.md states them.
const (
	MaxFileSize = 2 << 20
	MaxDepth    = 256

	maxTokens      = 250_000
	maxTextCopying = 4e9  // bytes
	maxCallDepth   = 4096 // of expressions, counted through the locals that they use
	maxExponent    = 1024 // binary, as in a float64
	maxNumeral     = 1000 // characters
)

// Work is measured in bytes of the values that expressions yield, so one budget
// bounds both time and memory.
const (
	budget       = 64 << 20
	valueWeight  = 64
	numberWeight = 256 // numbers have 512 bits, and are slow to print
	blockWeight  = 512
)

// refuse reports a limit and ends evaluation: from here on every value is unknown.
// It does not go through HCL's diagnostics, which try() would swallow.
func (s *Scope) refuse(at hcl.Range, format string, args ...any) {
	if !s.refused {
		s.refused = true
		s.report.Errorf(at, format, args...)
	}
}

// spend takes from the budget and reports whether evaluation may go on. Costs
// are floats so that a product of sizes cannot overflow.
func (s *Scope) spend(at hcl.Range, cost float64) bool {
	if s.spent += max(0, cost); s.spent > budget {
		s.refuse(at, "the job expands past the limit of %d MiB of computed values; look for a loop, function or local that multiplies its input", budget>>20)
	}
	return !s.refused
}

// pay charges for a whole value, shared parts as often as they occur, and checks its depth and numbers.
func (s *Scope) pay(at hcl.Range, v cty.Value) bool { return s.payAtDepth(at, v, 0) }

func (s *Scope) payAtDepth(at hcl.Range, v cty.Value, depth int) bool {
	switch {
	case depth > MaxDepth:
		s.refuse(at, "a value may nest at most %d deep", MaxDepth)
		return false
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		return s.spend(at, valueWeight+float64(len(v.AsString())))
	case v.Type() == cty.Number:
		s.checkNumber(at, v.AsBigFloat())
		return s.spend(at, numberWeight)
	case v.CanIterateElements():
		// Finding the common type of n elements compares every pair.
		n := float64(v.LengthInt())
		if !s.spend(at, n*n/8) {
			return false
		}
		named := v.Type().IsMapType() || v.Type().IsObjectType()
		for key, element := range v.Elements() {
			if named && !s.spend(at, float64(len(key.AsString()))) || !s.payAtDepth(at, element, depth+1) {
				return false
			}
		}
	}
	return s.spend(at, valueWeight)
}

func (s *Scope) checkNumber(at hcl.Range, n *big.Float) {
	if exponent := n.MantExp(nil); n.IsInf() || exponent > maxExponent || exponent < -maxExponent {
		s.refuse(at, "number out of range: its size must be between 1e-308 and 1e308, or zero")
	}
}

// checkNumeral checks text that is about to be read as a number: printing
// 1e999999999, or dividing by it, takes gigabytes.
func (s *Scope) checkNumeral(at hcl.Range, text string) {
	if len(text) > maxNumeral {
		s.refuse(at, "a number may have at most %d digits", maxNumeral)
	} else if n, err := cty.ParseNumberVal(text); err == nil {
		s.checkNumber(at, n.AsBigFloat())
	}
}

// checkNumerals applies checkNumeral to every string in a value, and reports whether all passed.
func (s *Scope) checkNumerals(at hcl.Range, v cty.Value) bool {
	for _, part := range cty.DeepValues(v) {
		if text, ok := asString(part); ok && !s.refused {
			s.checkNumeral(at, text)
		}
	}
	return !s.refused
}

// checkJSON refuses JSON that nests too deep, and returns the cost of decoding it:
// the decoder reads each value again for every level above it.
func (s *Scope) checkJSON(at hcl.Range, text string) (cost float64) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for !s.refused {
		start := decoder.InputOffset()
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		cost += valueWeight + float64(decoder.StackDepth())*float64(decoder.InputOffset()-start)
		if decoder.StackDepth() > MaxDepth {
			s.refuse(at, "JSON may nest at most %d deep", MaxDepth)
		} else if token.Kind() == '0' {
			s.checkNumeral(at, token.String())
		}
	}
	return cost
}

func asString(v cty.Value) (string, bool) {
	if v.Type() != cty.String || !v.IsKnown() || v.IsNull() {
		return "", false
	}
	return v.AsString(), true
}
