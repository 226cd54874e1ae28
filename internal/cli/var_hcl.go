package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/document"
)

// variableFromHCL reads HCL 1, as Nomad does. That has no expressions, so a secret with ${ or %{ in it stays as it is.
func variableFromHCL(file input.Spec) (v api.Variable, _ error) {
	entries, err := document.Parse(file.Name, file.Text)
	if err != nil {
		return v, err
	}
	v.Items = api.VariableItems{}
	settings := map[string]string{}
	for _, e := range entries {
		switch e.Name {
		case "items":
			err = addItemBlock(v.Items, e)
		case "namespace", "path", "modify_index", "create_index", "create_time", "modify_time": // the last three are the servers' to set
			err = addSingle(settings, e)
		default:
			err = fmt.Errorf("%s: %q is unknown; a variable has path, namespace, modify_index and items", e.At, e.Name)
		}
		if err != nil {
			return v, err
		}
	}
	v.Namespace, v.Path = settings["namespace"], settings["path"]
	if index, ok := settings["modify_index"]; ok {
		if v.ModifyIndex, err = strconv.ParseUint(index, 10, 64); err != nil {
			return v, fmt.Errorf("%s: modify_index must be a whole number", file.Name)
		}
	}
	return v, nil
}

func addItemBlock(items map[string]string, block document.Entry) error {
	if block.Shape != document.Block {
		return fmt.Errorf(`%s: items must be a block, as in items { key = "value" }`, block.At)
	}
	for _, item := range block.Entries {
		if err := addSingle(items, item); err != nil {
			return err
		}
	}
	return nil
}

func addSingle(values map[string]string, e document.Entry) error {
	switch _, known := values[e.Name]; {
	case known:
		return fmt.Errorf("%s: %q is given twice", e.At, e.Name)
	case e.Shape != document.Single:
		return fmt.Errorf("%s: %q must be one text, not a list or a block", e.At, e.Name)
	case !utf8.ValidString(e.Name + "=" + e.Values[0]): // JSON would replace the bytes
		return fmt.Errorf("%s: %q is not UTF-8 text; encode it first, as with base64", e.At, e.Name)
	}
	values[e.Name] = e.Values[0]
	return nil
}

// variableAsHCL writes what variableFromHCL reads.
func variableAsHCL(v *api.Variable) []byte {
	// Between ${ and its } the reader would undo no escapes, and see no closing quote.
	quote := func(text string) string { return strings.ReplaceAll(strconv.Quote(text), "${", `\u0024{`) }
	text := fmt.Appendf(nil, `namespace    = %s
path         = %s
create_index = %d
modify_index = %d
create_time  = %d
modify_time  = %d

items = {
`, quote(v.Namespace), quote(v.Path), v.CreateIndex, v.ModifyIndex, v.CreateTime, v.ModifyTime)
	for _, key := range output.Keys(v.Items) {
		text = fmt.Appendf(text, "  %s = %s\n", quote(key), quote(v.Items[key]))
	}
	return append(text, "}\n"...)
}
