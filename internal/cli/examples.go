package cli

import (
	_ "embed"

	"github.com/muster/muster/internal/cli/command"
)

// examplesText has the examples of all commands, with Consul's below "consul".
//
//go:embed examples.txt
var examplesText string

func examples(name string) []command.Example {
	if found := command.ExamplesIn(examplesText, name); found != nil {
		return found
	}
	return consulExamples(name) // which is also at the top
}

func consulExamples(name string) []command.Example {
	return command.ExamplesIn(examplesText, "consul "+name)
}
