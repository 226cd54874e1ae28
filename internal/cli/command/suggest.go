package command

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/cli/output"
)

// Suggest returns a clause that names the choice nearest to a typo, if any is near.
func Suggest(typo string, choices []string) string {
	clause, nearest := "", 3
	for _, choice := range choices {
		distance := levenshtein.Distance(typo, choice, nil)
		swapped := distance == nearest && clause != "" && len(choice) == len(typo) // two letters swapped count as two edits
		if distance < len(choice) && (distance < nearest || swapped) {
			clause, nearest = fmt.Sprintf("; did you mean %q?", choice), distance
		}
	}
	return clause
}

// suggestCommand takes a word for a command of another group, as in "drain" for "node drain", or else for a typo.
func (p *Program) suggestCommand(parent *Command, word string) string {
	var elsewhere []string
	for _, cmd := range p.Commands {
		if cmd.Absent == "" && strings.HasPrefix(cmd.Name, parent.Name) && strings.HasSuffix(cmd.Name, " "+word) {
			elsewhere = append(elsewhere, strconv.Quote(cmd.Name))
		}
	}
	if len(elsewhere) == 0 || len(elsewhere) > 4 {
		return Suggest(word, output.Keys(p.children(parent)))
	}
	return fmt.Sprintf("; did you mean %s?", english.WordSeries(elsewhere, "or"))
}
