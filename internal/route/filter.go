package route

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/hashicorp/go-bexpr"

	"github.com/muster/muster/internal/model"
)

// The limits on a filter. Its parser backtracks, so its work is bounded as well as its length.
const maxFilter, maxFilterSteps = 8 << 10, 2_000_000

// Fields says which of a view's fields are needed. The zero value stands for all.
type Fields struct{ only map[string]bool }

// fieldsIn returns those that an expression can look at: a row has dozens, and a filter must name each that it reads.
func fieldsIn(expression string) Fields {
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(expression, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		words[word] = true
	}
	return Fields{words}
}

// Need reports whether any of the named fields is needed.
func (f Fields) Need(names ...string) bool {
	return f.only == nil || slices.ContainsFunc(names, func(name string) bool { return f.only[name] })
}

// A filter is a compiled expression, for one goroutine. A nil one passes everything.
type filter struct {
	evaluator *bexpr.Evaluator
	needed    Fields
	named     map[reflect.Type]map[string][]int // the needed fields of each type of subject

	// Neighbouring rows often agree in all that is asked of them, and evaluating costs several times comparing.
	last    map[string]any
	verdict bool
}

func newFilter(expression string) (*filter, error) {
	if expression == "" {
		return nil, nil
	}
	if len(expression) > maxFilter {
		return nil, model.Invalidf("the filter is longer than the limit of %d bytes", maxFilter)
	}
	evaluator, err := bexpr.CreateEvaluator(expression, bexpr.WithHookFn(asShown), bexpr.WithMaxExpressions(maxFilterSteps))
	if err != nil {
		return nil, model.Invalidf("failed to read filter expression: %w", err)
	}
	return &filter{evaluator: evaluator, needed: fieldsIn(expression), named: map[reflect.Type]map[string][]int{}}, nil
}

func (f *filter) passes(subject any) (_ bool, err error) {
	if f == nil {
		return true, nil
	}
	row := reflect.Indirect(reflect.ValueOf(subject))
	if row.Kind() != reflect.Struct {
		return f.evaluate(asShown(reflect.ValueOf(subject)).Interface())
	}
	fields, known := f.named[row.Type()]
	if !known {
		fields = maps.Clone(shownFields(row.Type()))
		maps.DeleteFunc(fields, func(name string, _ []int) bool { return !f.needed.Need(name) })
		f.named[row.Type()] = fields
	}
	if !f.repeats(row, fields) {
		f.last = objectOf(row, fields)
		f.verdict, err = f.evaluate(f.last)
	}
	return f.verdict, err
}

func (f *filter) repeats(row reflect.Value, fields map[string][]int) bool {
	for name, path := range fields {
		if field, err := row.FieldByIndexErr(path); err != nil || !field.Comparable() || !field.Equal(reflect.ValueOf(f.last[name])) {
			return false
		}
	}
	return f.last != nil && len(f.last) == len(fields)
}

func (f *filter) evaluate(object any) (matches bool, err error) {
	// The library panics on some operators that do not suit their values.
	defer func() {
		if fault := recover(); fault != nil {
			err = model.Invalidf("failed to read result page: %v", fault)
		}
	}()
	if matches, err = f.evaluator.Evaluate(object); err != nil {
		err = model.Invalidf("failed to read result page: %w", err)
	}
	return matches, err
}

// asShown gives a filter each value as the JSON has it: under the same names, and with no hidden field.
func asShown(v reflect.Value) reflect.Value {
	inner := v
	for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Interface {
		if inner = inner.Elem(); !inner.IsValid() {
			return reflect.ValueOf(map[string]any(nil)) // so that a row without a block does not fail the list
		}
	}
	switch {
	case !inner.IsValid():
		return v
	case inner.Type() == reflect.TypeFor[model.ID]():
		return reflect.ValueOf(inner.Interface().(model.ID).String())
	case inner.Type() == reflect.TypeFor[model.Labels]():
		return reflect.ValueOf(inner.Interface().(model.Labels).Map())
	case inner.Kind() != reflect.Struct:
		return inner
	}
	return reflect.ValueOf(objectOf(inner, shownFields(inner.Type())))
}

func objectOf(row reflect.Value, fields map[string][]int) map[string]any {
	object := make(map[string]any, len(fields))
	for name, path := range fields {
		if field, err := row.FieldByIndexErr(path); err == nil {
			object[name] = field.Interface()
		}
	}
	return object
}

var fieldsByType sync.Map

func shownFields(t reflect.Type) map[string][]int {
	if fields, ok := fieldsByType.Load(t); ok {
		return fields.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && !field.Anonymous && name != "-" {
			fields[cmp.Or(name, field.Name)] = field.Index
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}
