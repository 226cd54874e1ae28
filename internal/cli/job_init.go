package cli

import (
	_ "embed"
	"regexp"

	"github.com/muster/muster/internal/cli/command"
)

const exampleName = "example.nomad.hcl"

//go:embed example.nomad.hcl
var example string

func jobInit(c *command.Call) func() error {
	short := c.Flags.Bool("short", false, "Leave out the comments.")
	c.Flags.Refuse("connect", "muster has one example job; docs/mesh.md shows a job in the mesh")
	c.Flags.Refuse("template", "muster stores no job templates")
	c.Flags.Refuse("list-templates", "muster stores no job templates")
	return func() error {
		text := example
		if *short {
			text = regexp.MustCompile(`(?m)^ *#.*\n`).ReplaceAllString(text, "")
		}
		return writeExample(c, "job file", exampleName, text, 0o666, false)
	}
}
