package cli

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/jobspec"
)

func formatCommands() []command.Command {
	return []command.Command{{
		Name: "fmt", Args: "[PATH...]", Define: formatFiles,
		Summary: "Lay out job and configuration files in the usual way",
		Help:    "In a folder, by default this one, it takes the files that end in .hcl or .nomad. A PATH of - is standard input, and is printed.",
	}}
}

type formatter struct {
	*command.Call
	check, list, write, recursive bool
	untidy                        bool // whether any file was
}

func formatFiles(c *command.Call) func() error {
	f := formatter{Call: c}
	c.Flags.BoolVar(&f.check, "check", false, "Change nothing, and exit with 1 if a file would change.")
	c.Flags.BoolVar(&f.list, "list", true, "Name the files that change. On by default.")
	c.Flags.BoolVar(&f.write, "write", true, "Replace those files. On by default.")
	c.Flags.BoolVar(&f.recursive, "recursive", false, "Go into the folders below too.")
	return func() error {
		if len(c.Args) == 0 {
			c.Args = []string{"."}
		}
		var failures []error
		for _, path := range c.Args {
			files, err := f.filesAt(path)
			failures = append(failures, err)
			for _, file := range files {
				failures = append(failures, f.format(file))
			}
		}
		if err := errors.Join(failures...); err != nil || !f.check || !f.untidy {
			return err
		}
		return command.Exit(1)
	}
}

func (f *formatter) filesAt(path string) (files []string, _ error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && !f.recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".hcl", ".nomad"}, filepath.Ext(name)):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

func (f *formatter) format(path string) error {
	file, err := input.Read(f.Call, path)
	if err != nil {
		return err
	}
	formatted, err := jobspec.Format(file)
	if err != nil {
		return err
	}
	changes := !bytes.Equal(formatted, file.Body)
	if f.untidy = f.untidy || changes; path == "-" {
		_, err = f.Out.Write(formatted)
		return err
	}
	if changes && f.list {
		f.Out.Linef("%s", path)
	}
	if !changes || f.check || !f.write {
		return nil
	}
	return rewriteFile(path, formatted)
}
