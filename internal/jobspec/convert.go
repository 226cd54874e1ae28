package jobspec

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/muster/muster/internal/model"
)

// A copier sets a part of the spec from the same part of the submitted form.
type copier func(to, from reflect.Value)

var jobCopier = sync.OnceValue(func() copier {
	return plan(reflect.TypeFor[model.JobSpec](), reflect.TypeFor[Job](), func(string) {})
})

func convert(job *Job) *model.JobSpec {
	spec := new(model.JobSpec)
	jobCopier()(reflect.ValueOf(spec).Elem(), reflect.ValueOf(job).Elem())
	return spec
}

// plan works out how to copy between two types, matching fields by name and
// adding or dropping pointers. It tells leftOut of each field that has no match.
func plan(to, from reflect.Type, leftOut func(field string)) copier {
	switch {
	case to == from:
		return reflect.Value.Set
	case from.Kind() == reflect.Pointer:
		inner := plan(to, from.Elem(), leftOut)
		return func(to, from reflect.Value) {
			if !from.IsNil() {
				inner(to, from.Elem())
			}
		}
	case to.Kind() == reflect.Pointer:
		inner := plan(to.Elem(), from, leftOut)
		return func(to, from reflect.Value) {
			to.Set(reflect.New(to.Type().Elem()))
			inner(to.Elem(), from)
		}
	case to.Kind() == reflect.String && from.Kind() == reflect.String:
		return func(to, from reflect.Value) { to.SetString(from.String()) }
	case to.Kind() == reflect.Slice && from.Kind() == reflect.Slice:
		inner := plan(to.Elem(), from.Elem(), leftOut)
		return func(to, from reflect.Value) {
			to.Grow(from.Len())
			to.SetLen(from.Len())
			for i := range from.Len() {
				inner(to.Index(i), from.Index(i))
			}
		}
	case to.Kind() == reflect.Struct && from.Kind() == reflect.Struct:
		return planStruct(to, from, leftOut)
	}
	panic(fmt.Sprintf("jobspec: no way to copy %v to %v", from, to))
}

func planStruct(to, from reflect.Type, leftOut func(string)) copier {
	type pair struct {
		to   int
		from []int
		copy copier
	}
	var pairs []pair
	for _, source := range reflect.VisibleFields(from) {
		if source.Anonymous {
			continue
		}
		if home, ok := to.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, source.Name) }); ok {
			pairs = append(pairs, pair{home.Index[0], source.Index, plan(home.Type, source.Type, leftOut)})
		} else {
			leftOut(from.Name() + "." + source.Name)
		}
	}
	return func(to, from reflect.Value) {
		for _, p := range pairs {
			p.copy(to.Field(p.to), from.FieldByIndex(p.from))
		}
	}
}
