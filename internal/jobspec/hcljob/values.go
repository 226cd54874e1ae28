package hcljob

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/muster/muster/internal/jobspec/lang"
)

// assign stores a known value, reading "80" as a number and 80 as a string where the field needs it.
func assign(v reflect.Value, value cty.Value) error {
	if value.IsNull() {
		return errors.New("null is not allowed here")
	}
	v, kind := allocate(v), value.Type()
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]() && kind == cty.String:
		duration, err := time.ParseDuration(value.AsString())
		if err != nil {
			return fmt.Errorf(`%q is not a duration such as "30s" or "1h30m"`, value.AsString())
		}
		v.SetInt(int64(duration))
	case v.Kind() == reflect.Slice:
		if !isList(kind) {
			return fmt.Errorf("a list is required, but this is a %s; put it in [ ]", kind.FriendlyName())
		}
		v.Set(reflect.MakeSlice(v.Type(), value.LengthInt(), value.LengthInt()))
		for i, element := range value.AsValueSlice() {
			if err := assign(v.Index(i), element); err != nil {
				return fmt.Errorf("element %d: %w", i, err)
			}
		}
	case v.Kind() == reflect.Map:
		if !kind.IsMapType() && !kind.IsObjectType() {
			return fmt.Errorf("a map is required, but this is a %s", kind.FriendlyName())
		}
		v.Set(reflect.MakeMap(v.Type()))
		for key, element := range value.Elements() {
			if err := assignEntry(v, key.AsString(), element); err != nil {
				return fmt.Errorf("%q: %w", key.AsString(), err)
			}
		}
	default:
		want, err := gocty.ImpliedType(v.Interface())
		if err == nil {
			value, err = convert.Convert(value, want)
		}
		if err != nil {
			return err
		}
		if want == cty.Number && !value.AsBigFloat().IsInt() {
			return errors.New("a whole number is required")
		}
		return gocty.FromCtyValue(value, v.Addr().Interface())
	}
	return nil
}

func assignEntry(m reflect.Value, key string, value cty.Value) error {
	if config, ok := m.Interface().(map[string]any); ok {
		config[key] = plain(value)
		return nil
	}
	entry := reflect.New(m.Type().Elem()).Elem()
	err := assign(entry, value)
	m.SetMapIndex(reflect.ValueOf(key), entry)
	return err
}

// plainMap decodes a block such as env or config.
func (d *decoder) plainMap(m reflect.Value, block lang.Block) {
	d.scope.Shape(block, nil)
	if m.Type() == reflect.TypeFor[map[string]any]() {
		m.Set(reflect.ValueOf(d.opaque(block)))
		return
	}
	m.Set(reflect.MakeMap(m.Type()))
	for _, attribute := range lang.Attributes(block.Body) {
		if value, ok := d.scope.Value(block, attribute.Expr); ok {
			if err := assignEntry(m, attribute.Name, value); err != nil {
				d.report.Errorf(attribute.Expr.Range(), "Unsuitable value for %s: %v", attribute.Name, err)
			}
		}
	}
	for inner := range d.scope.Written(block) {
		d.report.Errorf(inner.TypeRange, "Unsupported block type %q: %s holds only name = value pairs", inner.Type, block.Type)
	}
}

// opaque decodes a block whose schema is a driver's or a plugin's. They expect
// the shape of HCL 1: each block, and each of its labels, is a list of maps.
func (d *decoder) opaque(block lang.Block) map[string]any {
	config := map[string]any{}
	for _, attribute := range lang.Attributes(block.Body) {
		value, ok := d.scope.Value(block, attribute.Expr)
		if !ok || value.IsNull() {
			continue
		}
		config[attribute.Name] = plain(value)
		// Written out, name = { ... } is the block name { ... }; a computed object is not.
		if _, written := attribute.Expr.(*hclsyntax.ObjectConsExpr); written {
			config[attribute.Name] = []any{config[attribute.Name]}
		}
	}
	blocks := map[string][]any{}
	for inner := range d.scope.Written(block) {
		if inner.Type == "dynamic" {
			d.report.Warnf(inner.TypeRange, "dynamic is not expanded inside %s; use an argument with a for expression", block.Type)
		}
		if len(inner.Labels) > lang.MaxDepth {
			d.report.Errorf(inner.TypeRange, "a block may have at most %d labels", lang.MaxDepth)
			continue
		}
		content := d.opaque(inner)
		for _, label := range slices.Backward(inner.Labels) {
			content = map[string]any{label: []any{content}}
		}
		if argument := block.Body.Attributes[inner.Type]; argument != nil {
			d.report.Warnf(argument.NameRange, "the argument %s is replaced by the block of that name", inner.Type)
		}
		blocks[inner.Type] = append(blocks[inner.Type], content)
		config[inner.Type] = blocks[inner.Type]
	}
	return config
}

// plain converts a value to the types that JSON has.
func plain(value cty.Value) any {
	switch kind := value.Type(); {
	case value.IsNull():
		return nil
	case kind == cty.String:
		return value.AsString()
	case kind == cty.Bool:
		return value.True()
	case kind == cty.Number:
		if n, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact {
			return n
		}
		n, _ := value.AsBigFloat().Float64()
		return n
	case isList(kind):
		list := []any{}
		for _, element := range value.Elements() {
			list = append(list, plain(element))
		}
		return list
	default:
		object := map[string]any{}
		for key, element := range value.Elements() {
			object[key.AsString()] = plain(element)
		}
		return object
	}
}

func isList(t cty.Type) bool { return t.IsListType() || t.IsTupleType() || t.IsSetType() }
