package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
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
		path, text := exampleName, example
		if len(c.Args) > 0 {
			path = c.Args[0]
		}
		if *short {
			text = regexp.MustCompile(`(?m)^ *#.*\n`).ReplaceAllString(text, "")
		}
		if err := writeNewFile(path, text); err != nil {
			return err
		}
		c.Out.Linef("Example job file written to %s", path)
		return nil
	}
}

// writeNewFile never replaces a file.
func writeNewFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
