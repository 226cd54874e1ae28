package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/model"
)

// A varInput makes a variable from a command's arguments. Its errors quote no value.
type varInput struct {
	call      *remoteCall
	syntax    string // "hcl", "json", or empty for the content to decide
	stdinUsed bool
}

// variable reads a path, a file or both from the first arguments, and returns the others.
func (in *varInput) variable(args []string) (v *api.Variable, rest []string, err error) {
	namesFile := func(arg string) bool { return arg == "-" || strings.HasPrefix(arg, "@") }
	var path string
	if !namesFile(args[0]) {
		path, args = args[0], args[1:]
	}
	v = new(api.Variable)
	if len(args) > 0 && namesFile(args[0]) {
		if *v, err = in.readFile(strings.TrimPrefix(args[0], "@")); err != nil {
			return nil, nil, err
		}
		args = args[1:]
	}
	if v.Path = strings.Trim(cmp.Or(path, v.Path), " /"); v.Path == "" {
		return nil, nil, errors.New("give the variable's path, as the first argument or in its file")
	}
	if strings.Contains(v.Path, "=") {
		return nil, nil, errors.New("give the variable's path before its items")
	}
	if v.Namespace == "" || in.call.Flags.Given("namespace") {
		v.Namespace = cmp.Or(in.call.config.Namespace, api.DefaultNamespace)
	}
	return v, args, checkVarPath(v.Path)
}

// checkVarPath comes first because the client puts a path into a URL as it is, where a ? or # would cut it down to another.
func checkVarPath(path string) error {
	return model.VariableKey{Path: strings.Trim(path, " /")}.Validate()
}

func (in *varInput) readFile(path string) (api.Variable, error) {
	in.stdinUsed = path == "-"
	file, err := input.ReadSpec(in.call.Call, path)
	if err != nil {
		return api.Variable{}, err
	}
	switch {
	case in.syntax == "json", in.syntax == "" && bytes.HasPrefix(bytes.TrimSpace(file.Text), []byte("{")):
		return input.DecodeJSON[api.Variable](file)
	case in.syntax != "hcl" && in.syntax != "":
		return api.Variable{}, fmt.Errorf("-in must be hcl or json, not %q", in.syntax)
	}
	return variableFromHCL(file)
}

// addItems applies arguments of the form KEY=VALUE.
func (in *varInput) addItems(v *api.Variable, pairs []string) error {
	if v.Items == nil {
		v.Items = api.VariableItems{}
	}
	for n, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return fmt.Errorf("item %d is not of the form KEY=VALUE", n+1)
		}
		value, err := in.value(text)
		switch {
		case err != nil:
			return fmt.Errorf("item %q: %w", key, err)
		case len(value) > model.MaxVariableSize:
			return fmt.Errorf("item %q is over a variable's limit of 64KiB", key)
		case !utf8.ValidString(key + "=" + value): // JSON would replace the bytes
			return fmt.Errorf("item %q is not UTF-8 text; encode it first, as with base64", key)
		case text == "":
			delete(v.Items, key)
		default:
			v.Items[key] = value
		}
	}
	return nil
}

// value reads what a VALUE stands for, byte for byte, and stops once that is too large.
func (in *varInput) value(text string) (string, error) {
	from := in.call.In
	switch {
	case strings.HasPrefix(text, `\@`):
		return text[1:], nil
	case strings.HasPrefix(text, "@"):
		file, err := os.Open(text[1:])
		if failed, ok := errors.AsType[*os.PathError](err); ok { // the name may be a password that starts with @
			return "", fmt.Errorf(`cannot open its file (%w); write \@ for a value that starts with @`, failed.Err)
		}
		defer file.Close()
		from = file
	case text != "-":
		return text, nil
	case in.stdinUsed:
		return "", errors.New("standard input has been read already")
	default:
		in.stdinUsed = true
	}
	value, err := io.ReadAll(io.LimitReader(from, model.MaxVariableSize+1))
	return string(value), err
}

var varExamples = map[string]string{
	"hcl": `# Store this with "var put @FILE". Arguments override the path and namespace.
# path      = "nomad/jobs/example"
# namespace = "default"

# The items are encrypted together. Templates read keys without dots most easily.
items {
  key1 = "value 1"
  key2 = "value 2"
}
`,
	"json": `{
  "Namespace": "default",
  "Path": "nomad/jobs/example",
  "Items": {
    "key1": "value 1",
    "key2": "value 2"
  }
}
`,
}

func varInit(c *command.Call) func() error {
	syntax := c.Flags.String("out", "hcl", "The `syntax`, hcl or json.")
	quiet := c.Flags.Bool("quiet", false, "Print nothing.")
	return func() error {
		example, ok := varExamples[*syntax]
		if !ok {
			return fmt.Errorf("-out must be hcl or json, not %q", *syntax)
		}
		return writeExample(c, "variable specification", "spec.nv."+*syntax, example, 0o600, *quiet) // it is about to hold secrets
	}
}
