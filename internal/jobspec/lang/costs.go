package lang

import (
	"math"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
)

// Each function here estimates, from known arguments, the work of a call or the
// size of its result, in the units of the budget.

const maxBcryptCost = 13 // about half a second

func text(v cty.Value) string {
	s, _ := asString(v)
	return s
}

func length(v cty.Value) float64 { return float64(len(text(v))) }

func number(v cty.Value) float64 {
	n, _ := v.AsBigFloat().Float64()
	return n
}

func count(v cty.Value) float64 {
	if v.IsNull() || !v.CanIterateElements() {
		return 1
	}
	return float64(v.LengthInt())
}

func occurrences(in cty.Value, part string) float64 { return float64(strings.Count(text(in), part)) }

// weight is about the size of a value when it is printed.
func weight(v cty.Value) (total float64) {
	for path, part := range cty.DeepValues(v) {
		total += valueWeight + length(part)
		if len(path) == 0 {
			continue
		}
		switch key := path[len(path)-1].(type) {
		case cty.GetAttrStep:
			total += float64(len(key.Name))
		case cty.IndexStep:
			total += length(key.Key)
		}
	}
	return total
}

func squareOfText(arg int, divisor float64) func([]cty.Value) float64 {
	return func(args []cty.Value) float64 { return length(args[arg]) * length(args[arg]) / divisor }
}

func indentCost(args []cty.Value) float64 { return number(args[0]) * (1 + occurrences(args[1], "\n")) }

func splitCost(args []cty.Value) float64 { return valueWeight * occurrences(args[1], text(args[0])) }

func trimCost(args []cty.Value) float64 { return length(args[0]) * length(args[1]) / 64 }

func distinctCost(args []cty.Value) float64 { return count(args[0]) * weight(args[0]) / 4 }

func replaceCost(args []cty.Value) float64 {
	return occurrences(args[0], text(args[1])) * length(args[2])
}

func joinCost(args []cty.Value) (cost float64) {
	for _, list := range args[1:] {
		cost += length(args[0]) * count(list)
	}
	return cost
}

func csvCost(args []cty.Value) float64 {
	header, _, _ := strings.Cut(text(args[0]), "\n")
	rows := occurrences(args[0], "\n")
	return valueWeight*(rows+occurrences(args[0], ",")) + rows*float64(len(header))
}

func setProductCost(args []cty.Value) float64 {
	rows, row := 1.0, float64(valueWeight)
	for _, set := range args {
		rows = min(rows*count(set), budget)
		row += weight(set) / max(1, count(set))
	}
	return rows * row
}

func regexReplaceCost(args []cty.Value) float64 {
	source := text(args[1])
	if len(source) > 1<<16 {
		return math.Inf(1)
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return 0
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0
	}
	search := float64(len(program.Inst)) * (valueWeight + length(args[0])/4)
	pattern, err := regexp.Compile(source)
	if err != nil || search > budget {
		return search
	}
	matches := 0.0
	pattern.ReplaceAllStringFunc(text(args[0]), func(string) string { matches++; return "" })
	return search + matches*length(args[2]) + occurrences(args[2], "$")*length(args[0])
}

// formatVerb captures a verb's width, precision, argument number and letter.
var formatVerb = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?(.)`)
})

func (s *Scope) formatCost(args []cty.Value) float64 { return s.formatRowsCost(args, 1) }

func (s *Scope) formatListCost(args []cty.Value) float64 {
	rows := 1.0
	for _, arg := range args[1:] {
		rows = max(rows, count(arg))
	}
	return s.formatRowsCost(args, rows)
}

func (s *Scope) formatRowsCost(args []cty.Value, rows float64) float64 {
	cost := rows * (length(args[0]) + valueWeight*occurrences(args[0], "%"))
	if cost > budget {
		return cost
	}
	next := 1
	for _, verb := range formatVerb().FindAllStringSubmatch(text(args[0]), -1) {
		width, _ := strconv.ParseFloat("0"+verb[1], 64)
		precision, _ := strconv.ParseFloat("0"+verb[2], 64)
		cost += rows * (width + precision)
		if verb[3] != "" {
			next, _ = strconv.Atoi(verb[3])
		}
		if verb[4] == "%" || next < 1 || next >= len(args) {
			continue
		}
		// A list is spread over the rows; anything else is repeated in each.
		arg := args[next]
		cost += weight(arg) * max(1, rows/max(1, count(arg)))
		if cost > budget || !strings.Contains("svqt", verb[4]) && !s.checkNumerals(s.call, arg) {
			break
		}
		next++
	}
	return cost
}

func (s *Scope) bcryptCost(args []cty.Value) float64 {
	cost := 10.0
	if len(args) > 1 && number(args[1]) >= 4 { // a lower cost means the default
		cost = number(args[1])
	}
	if cost > maxBcryptCost {
		s.refuse(s.call, "the cost of bcrypt may be at most %d", maxBcryptCost)
	}
	return 2048 * math.Exp2(cost)
}

func (s *Scope) convertCost(args []cty.Value) float64 {
	s.checkConversion(s.call, args[0], typeexpr.TypeConstraintFromVal(args[1]))
	return 0
}

func (s *Scope) jsonCost(args []cty.Value) float64 { return s.checkJSON(s.call, text(args[0])) }
