package differential

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// An allowance is a line of a file of deliberate differences:
//
//	REQUEST | FIELD | KIND | REASON
//
// The first three are as a failure prints them. In each, * stands for any text and {a,b} for either.
// The kinds are missing, extra, null, type, length, value, text and two statuses, as in 500>400.
// A kind that ends in ? is of a difference that need not show in every run.
type allowance struct {
	line                 int
	request, field, kind *regexp.Regexp
	used                 bool
}

func parseAllowances(file string) (allowances []*allowance, _ error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.SplitN(line, " | ", 4)
		if len(columns) < 4 || strings.TrimSpace(columns[3]) == "" {
			return nil, fmt.Errorf("%s:%d: want REQUEST | FIELD | KIND | REASON", file, i+1)
		}
		kind, optional := strings.CutSuffix(strings.TrimSpace(columns[2]), "?")
		allowances = append(allowances, &allowance{i + 1, pattern(columns[0]), pattern(columns[1]), pattern(kind), optional})
	}
	return allowances, nil
}

// choices finds {a,b} in a quoted pattern. With no comma it is a variable's name.
var choices = regexp.MustCompile(`\\\{[^{}]*,[^{}]*\\\}`)

func pattern(glob string) *regexp.Regexp {
	quoted := choices.ReplaceAllStringFunc(regexp.QuoteMeta(strings.TrimSpace(glob)), strings.NewReplacer(`\{`, "(", ",", "|", `\}`, ")").Replace)
	return regexp.MustCompile("^" + strings.ReplaceAll(quoted, `\*`, ".*") + "$")
}

// allowed marks the first line that accounts for the difference, if there is one.
func allowed(allowances []*allowance, request string, d difference) bool {
	for _, a := range allowances {
		if a.request.MatchString(request) && a.field.MatchString(d.field) && a.kind.MatchString(d.kind) {
			a.used = true
			return true
		}
	}
	return false
}
