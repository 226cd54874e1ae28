// Package hcljob decodes the job block of an HCL file into the submitted form.
// The hcl tags of Nomad's client types are the schema; spellings.go adds what they lack.
package hcljob

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/muster/muster/internal/jobspec/diag"
	"github.com/muster/muster/internal/jobspec/form"
	"github.com/muster/muster/internal/jobspec/lang"
)

type decoder struct {
	scope  *lang.Scope
	report *diag.Report
}

// Decode returns the job and where each part of it was written.
func Decode(scope *lang.Scope, block lang.Block, report *diag.Report) (*form.Job, *diag.Origin) {
	job := new(form.Job)
	return job, (&decoder{scope, report}).block(job, block)
}

type field struct {
	reflect.StructField
	block bool
}

type schema struct {
	label    []int // the index of the field that takes the block's label, if any
	fields   map[string]field
	required []string
	blocks   map[string]int // how many labels each has
}

var schemas sync.Map // of reflect.Type to *schema

func schemaOf(t reflect.Type) *schema {
	if known, ok := schemas.Load(t); ok {
		return known.(*schema)
	}
	s := &schema{fields: map[string]field{}, blocks: map[string]int{"dynamic": 1}}
	for _, f := range reflect.VisibleFields(t) {
		switch name, kind, _ := strings.Cut(f.Tag.Get("hcl"), ","); {
		case kind == "label":
			s.label = f.Index
		case name != "":
			s.fields[name] = field{StructField: f, block: kind == "block"}
			if kind == "block" {
				s.blocks[name] = labelsOf(f.Type)
			}
			if kind == "" && f.Type.Kind() != reflect.Pointer {
				s.required = append(s.required, name)
			}
		}
	}
	schemas.Store(t, s)
	return s
}

func labelsOf(t reflect.Type) int {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	isLabel := func(f reflect.StructField) bool { return strings.HasSuffix(f.Tag.Get("hcl"), ",label") }
	if t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), isLabel) {
		return 1
	}
	return 0
}

// fields decodes a block into the struct that target points to.
func (d *decoder) fields(target any, block lang.Block) *diag.Origin {
	v := reflect.ValueOf(target).Elem()
	schema, origin := schemaOf(v.Type()), diag.NewOrigin(block.TypeRange)
	d.scope.Shape(block, schema.blocks)
	switch {
	case schema.label == nil:
		d.noLabels(block)
	case len(block.Labels) != 1:
		d.report.Errorf(block.TypeRange, `%s needs one label: %[1]s "name" { ... }`, block.Type)
	default:
		allocate(v.FieldByIndex(schema.label)).SetString(block.Labels[0])
	}

	for _, attribute := range lang.Attributes(block.Body) {
		f, ok := schema.fields[attribute.Name]
		switch {
		case !ok:
			d.report.Errorf(attribute.NameRange, "Unsupported argument %q in %s%s", attribute.Name, block.Type, diag.Suggest(attribute.Name, maps.Keys(schema.fields)))
		case f.block && !isPlainMap(f.Type):
			d.report.Errorf(attribute.NameRange, "Unsupported argument %q in %s; did you mean a block, %[1]s { ... }?", attribute.Name, block.Type)
		default:
			d.argument(v.FieldByIndex(f.Index), block, attribute)
			origin.Add(f.Name, diag.NewOrigin(attribute.NameRange))
		}
	}
	for _, name := range schema.required {
		d.require(block, name)
	}

	for inner := range d.scope.Expanded(block) {
		f, ok := schema.fields[inner.Type]
		switch {
		case !ok:
			d.report.Errorf(inner.TypeRange, "Unsupported block type %q in %s%s", inner.Type, block.Type, diag.Suggest(inner.Type, maps.Keys(schema.fields)))
		case !f.block:
			d.report.Errorf(inner.TypeRange, "Unsupported block type %q in %s; did you mean an argument, %[1]s = ...?", inner.Type, block.Type)
		default:
			d.nested(v.FieldByIndex(f.Index), f.Name, inner, origin)
		}
	}
	return origin
}

// nested decodes a block into a field of its parent: a list, a map by label, or a single value.
func (d *decoder) nested(v reflect.Value, name string, block lang.Block, parent *diag.Origin) {
	earlier := parent.Parts[name]
	switch {
	case v.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		parent.Add(name, d.block(allocate(v.Index(v.Len()-1)).Addr().Interface(), block))
	case v.Kind() == reflect.Map && !isPlainMap(v.Type()):
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
			parent.Add(name, diag.NewOrigin(block.TypeRange))
		}
		entry, label := reflect.New(v.Type().Elem().Elem()), strings.Join(block.Labels, " ")
		entries := parent.Parts[name][0]
		if replaced := entries.Take(label); replaced != nil {
			d.report.Warnf(block.TypeRange, "%s %q replaces the one at %s", block.Type, label, diag.Position(replaced[0].Range))
		}
		entries.Add(label, d.block(entry.Interface(), block))
		v.SetMapIndex(reflect.ValueOf(label), entry)
	case earlier != nil:
		d.report.Errorf(block.TypeRange, "Duplicate %s block: only one is allowed, and another is at %s", block.Type, diag.Position(earlier[0].Range))
	case v.Kind() == reflect.Map:
		d.noLabels(block)
		d.plainMap(v, block)
		parent.Add(name, diag.NewOrigin(block.TypeRange))
	default:
		parent.Add(name, d.block(allocate(v).Addr().Interface(), block))
	}
}

func (d *decoder) noLabels(block lang.Block) {
	if len(block.Labels) > 0 {
		d.report.Errorf(block.TypeRange, "Extraneous label %q: %s has none here", block.Labels[0], block.Type)
	}
}

func (d *decoder) require(block lang.Block, name string) {
	if block.Body.Attributes[name] == nil {
		d.report.Errorf(block.TypeRange, "Missing required argument %q in %s", name, block.Type)
	}
}

func (d *decoder) argument(v reflect.Value, block lang.Block, attribute *hclsyntax.Attribute) {
	if value, ok := d.scope.Value(block, attribute.Expr); ok && !value.IsNull() {
		if err := assign(v, value); err != nil {
			d.report.Errorf(attribute.Expr.Range(), "Unsuitable value for %s: %v", attribute.Name, err)
		}
	}
}

// isPlainMap reports whether t holds values under names that the author chooses, as env does.
func isPlainMap(t reflect.Type) bool {
	return t.Kind() == reflect.Map && t.Elem().Kind() != reflect.Pointer
}

// allocate returns v, or if it is a pointer, a new value that it now points to.
func allocate(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	v.Set(reflect.New(v.Type().Elem()))
	return v.Elem()
}
