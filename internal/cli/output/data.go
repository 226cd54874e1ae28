package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
)

// A Format is the user's choice of -json or -t in place of tables.
type Format struct {
	json     bool
	template string
}

// FormatFlags defines -json and -t.
func FormatFlags(flags *flag.FlagSet) *Format {
	var f Format
	flags.BoolVar(&f.json, "json", false, "Print JSON.")
	flags.StringVar(&f.template, "t", "", "Print through this Go `template`.")
	return &f
}

// Chosen reports whether either flag was given.
func (f *Format) Chosen() bool { return f.json || f.template != "" }

// Print prints data in the chosen format.
func (f *Format) Print(p *Printer, data any) error {
	if f.template == "" {
		return p.JSON(data)
	}
	if f.json {
		return errors.New("give either -json or -t, not both")
	}
	return Template(p, f.template, data)
}

// Template prints data through a Go template.
func Template(p *Printer, source string, data any) error {
	functions := template.FuncMap{}
	for name, function := range sprig.TxtFuncMap() {
		functions["sprig_"+name] = function // as Nomad names them
	}
	parsed, err := template.New("-t").Funcs(functions).Parse(source)
	if err != nil {
		return err
	}
	var text bytes.Buffer // a template that fails halfway prints nothing
	if err := parsed.Execute(&text, data); err != nil {
		return err
	}
	_, err = fmt.Fprintf(p, "%s\n", text.Bytes())
	return err
}

// JSON prints data as indented JSON.
func (p *Printer) JSON(data any) error {
	encoder := json.NewEncoder(p)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	return encoder.Encode(data)
}
