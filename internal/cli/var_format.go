package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// A varFormat is the user's choice of -out and -template.
type varFormat struct {
	name, template string
	allowed        []string
}

// varFormatFlags defines the flags of a command that prints JSON into a pipe, and onTerminal otherwise.
func (c *remoteCall) varFormatFlags(onTerminal string, further ...string) *varFormat {
	f := &varFormat{name: "json", allowed: append(further, onTerminal, "json", "go-template")}
	slices.Sort(f.allowed)
	if c.Out != nil && c.Out.Terminal {
		f.name = onTerminal
	}
	c.Flags.Func("out", fmt.Sprintf("The `format`: %s. By default %s on a terminal, and else json.", strings.Join(f.allowed, ", "), onTerminal),
		func(name string) error { f.name = name; return nil })
	c.Flags.StringVar(&f.template, "template", "", "The Go `template` for -out=go-template.")
	c.uiFlag("/ui/variables")
	return f
}

// check runs before the command does anything.
func (f *varFormat) check() error {
	if !slices.Contains(f.allowed, f.name) {
		return fmt.Errorf("-out must be one of %s, not %q", strings.Join(f.allowed, ", "), f.name)
	}
	if (f.name == "go-template") != (f.template != "") {
		return errors.New("-out=go-template and -template go together")
	}
	return nil
}

func (f *varFormat) printVariable(p *output.Printer, v *api.Variable) error {
	switch f.name {
	case "go-template":
		return output.Template(p, f.template, v)
	case "json":
		encoder := json.NewEncoder(p)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(v)
	case "hcl":
		_, err := p.Write(variableAsHCL(v))
		return err
	case "table":
		p.Fields(func(r *output.Record) {
			r.Add("Namespace", v.Namespace)
			r.Add("Path", v.Path)
			r.Add("Create Time", output.Time(time.Unix(0, v.CreateTime)))
			if v.ModifyTime != v.CreateTime {
				r.Add("Modify Time", output.Time(time.Unix(0, v.ModifyTime)))
			}
			r.Add("Check Index", v.ModifyIndex)
		})
		p.Heading("Items")
		p.Map(v.Items)
	}
	return nil
}
