package cli

import (
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/jobspec"
)

// A jobReader reads job files as the flags direct.
type jobReader struct {
	*command.Call
	json, strict   *bool
	vars, varFiles *[]string
	vaultNamespace *string
}

func jobFileFlags(c *command.Call) jobReader {
	c.Flags.Refuse("hcl1", "job files are HCL 2")
	c.Flags.Refuse("consul-namespace", "set the namespace in the job's consul block")
	return jobReader{
		Call:     c,
		json:     c.Flags.Bool("json", false, "Read the job as JSON, in the form that the API takes."),
		strict:   c.Flags.Bool("hcl2-strict", true, "Refuse a value for a variable that the job does not declare. On by default."),
		vars:     c.Flags.List("var", "Set a variable, as `name=value`. May be repeated."),
		varFiles: c.Flags.List("var-file", "Set variables from this `file`. May be repeated."),

		vaultNamespace: c.Flags.String("vault-namespace", "", "The Vault `namespace` of the job's vault blocks that name none."),
	}
}

func (r jobReader) parse(path string) (*jobspec.Parsed, error) {
	file, err := input.Read(r.Call, path)
	if err != nil {
		return nil, err
	}
	source := jobspec.Source{File: file, JSON: *r.json, Vars: *r.vars, Env: os.Environ(), Strict: *r.strict, Dir: filepath.Dir(path)}
	for _, path := range *r.varFiles {
		if file, err = input.Read(r.Call, path); err != nil {
			return nil, err
		}
		source.VarFiles = append(source.VarFiles, file)
	}
	parsed, err := jobspec.Parse(source)
	if err != nil {
		return nil, err
	}
	if *r.vaultNamespace != "" {
		parsed.Job.VaultNamespace = r.vaultNamespace
	}
	r.Warn(parsed.Warnings...)
	return parsed, nil
}
