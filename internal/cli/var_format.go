package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"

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
	c.Flags.Ignore("ui", noUI)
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

// variableAsHCL writes what a varFile reads.
func variableAsHCL(v *api.Variable) []byte {
	quote := func(text string) []byte { return hclwrite.TokensForValue(cty.StringVal(text)).Bytes() }
	text := fmt.Appendf(nil, "namespace = %s\npath = %s\ncreate_index = %d\nmodify_index = %d\ncreate_time = %d\nmodify_time = %d\n\nitems = {\n",
		quote(v.Namespace), quote(v.Path), v.CreateIndex, v.ModifyIndex, v.CreateTime, v.ModifyTime)
	for _, key := range output.Keys(v.Items) {
		name := []byte(key)
		if !hclsyntax.ValidIdentifier(key) || key == "for" { // which would start an expression
			name = quote(key)
		}
		text = fmt.Appendf(text, "%s = %s\n", name, quote(v.Items[key]))
	}
	return hclwrite.Format(append(text, "}\n"...))
}
