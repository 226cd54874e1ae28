package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, name := range []string{"muster", "consul"} {
		program, seen := Program(name), map[string]bool{}
		for _, cmd := range program.Commands {
			assert.False(t, seen[cmd.Name], "%s has two rows for %q", name, cmd.Name)
			if seen[cmd.Name] = true; cmd.Define == nil {
				continue
			}
			examples := program.Manual(&cmd).Examples
			assert.NotEmpty(t, examples, "give \"%s %s\" an example in examples.txt", name, cmd.Name)
			for _, example := range examples {
				found, err := program.Check(strings.TrimPrefix(example.Line, name+" "))
				assert.NoError(t, err, example.Line)
				assert.Equal(t, cmd.Name, found.Name, example.Line)
			}
		}
	}
}

func TestEveryExampleHasACommand(t *testing.T) {
	program := Program("muster")
	for line := range strings.Lines(examplesText) {
		if line != "\n" && !strings.HasPrefix(line, "# ") {
			_, err := program.Check(line)
			assert.NoError(t, err, line)
		}
	}
}
