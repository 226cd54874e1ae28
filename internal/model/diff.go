package model

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"
)

// The types of a diff and of each of its parts.
const (
	DiffNone    = "None"
	DiffAdded   = "Added"
	DiffDeleted = "Deleted"
	DiffEdited  = "Edited"
)

// Diff describes the step from one spec, which may be nil, to the next, and notes
// what each change does to running tasks. The groups' Updates are the scheduler's to fill in.
func Diff(from, to *JobSpec) *api.JobDiff { return diffJob(from, to, true) }

// VersionDiff is Diff without the notes, for a step that has already been taken.
func VersionDiff(from, to *JobSpec) *api.JobDiff { return diffJob(from, to, false) }

func diffJob(from, to *JobSpec, annotate bool) *api.JobDiff {
	jobs := pair{reflect.ValueOf(from), reflect.ValueOf(to)}.elem()
	job := jobs.changes()
	diff := &api.JobDiff{Type: job.Type, ID: cmp.Or(to, from).ID, Fields: job.Fields, Objects: job.Objects}
	for _, groups := range jobs.field("TaskGroups").members() {
		changes := groups.changes()
		group := &api.TaskGroupDiff{Type: changes.Type, Name: key(groups.either()), Fields: changes.Fields, Objects: changes.Objects}
		for _, tasks := range groups.field("Tasks").members() {
			changes := tasks.changes()
			task := &api.TaskDiff{Type: changes.Type, Name: key(tasks.either()), Fields: changes.Fields, Objects: changes.Objects}
			if annotate && task.Type != DiffNone {
				task.Annotations = []string{taskEffect(group.Type, tasks)}
			}
			group.Tasks = append(group.Tasks, task)
		}
		if annotate {
			annotateCount(group.Fields)
		}
		diff.TaskGroups = append(diff.TaskGroups, group)
	}
	return diff
}

func taskEffect(groupType string, tasks pair) string {
	switch {
	case groupType == DiffAdded:
		return "forces create"
	case groupType == DiffDeleted:
		return "forces destroy"
	case same(tasks.from, tasks.to, true):
		return "forces in-place update"
	}
	return "forces create/destroy update"
}

func annotateCount(fields []*api.FieldDiff) {
	for _, field := range fields {
		from, _ := strconv.Atoi(field.Old) // an absent count is 0
		to, _ := strconv.Atoi(field.New)
		switch {
		case field.Name != "Count":
		case to > from:
			field.Annotations = []string{"forces create"}
		case to < from:
			field.Annotations = []string{"forces destroy"}
		}
	}
}

// A pair is one place in two specs. Either side may be absent, as the zero Value.
//
// A field's `diff` tag gives its name in a diff, or is "-" to leave it out, or "omitzero" to
// leave it out unless it is set. The tag "key" marks what tells the blocks of a list apart, where that is not Name.
type pair struct{ from, to reflect.Value }

func (p pair) each(step func(reflect.Value) reflect.Value) pair {
	for _, side := range []*reflect.Value{&p.from, &p.to} {
		if side.IsValid() {
			*side = step(*side)
		}
	}
	return p
}

func (p pair) elem() pair { return p.each(reflect.Indirect) }

func (p pair) field(name string) pair {
	return p.each(func(v reflect.Value) reflect.Value { return v.FieldByName(name) })
}

func (p pair) either() reflect.Value {
	if p.to.IsValid() {
		return p.to
	}
	return p.from
}

func (p pair) verdict() string {
	return verdict(p.from.IsValid(), p.to.IsValid(), same(p.from, p.to, false))
}

func verdict(was, is, equal bool) string {
	switch {
	case equal:
		return DiffNone
	case !was:
		return DiffAdded
	case !is:
		return DiffDeleted
	}
	return DiffEdited
}

// changes describes a job, group or task, which unlike a block shows no unchanged fields.
func (p pair) changes() *api.ObjectDiff {
	diff := p.block("")
	diff.Fields = slices.DeleteFunc(diff.Fields, func(f *api.FieldDiff) bool { return f.Type == DiffNone })
	return diff
}

// block describes two structs: all their plain fields, and the blocks within them that differ.
func (p pair) block(name string) *api.ObjectDiff {
	diff := &api.ObjectDiff{Type: p.verdict(), Name: name}
	if diff.Type == DiffNone {
		return diff
	}
	from, to := texts{}, texts{}
	for field := range p.either().Type().Fields() {
		name, values := field.Tag.Get("diff"), p.field(field.Name).elem()
		switch {
		case name == "-" || !values.either().IsValid():
		case name == "omitzero" && !isSet(values.from) && !isSet(values.to):
		case isPlain(values.either().Type()):
			from.add(field.Name, values.from)
			to.add(field.Name, values.to)
		case values.verdict() != DiffNone:
			diff.Objects = append(diff.Objects, values.objects(field.Name, name)...)
		}
	}
	diff.Fields = from.against(to)
	return diff
}

func isSet(v reflect.Value) bool { return v.IsValid() && !v.IsZero() }

// isPlain reports whether values of the type show as fields of their block.
func isPlain(t reflect.Type) bool {
	if t.Kind() == reflect.Map {
		return t.Elem().Kind() == reflect.String
	}
	return t.Kind() != reflect.Struct && t.Kind() != reflect.Slice
}

// objects describes a field that differs and is not plain.
func (p pair) objects(field, name string) (diffs []*api.ObjectDiff) {
	t := p.either().Type()
	if t.Kind() == reflect.Struct {
		return []*api.ObjectDiff{p.block(cmp.Or(name, field))}
	}
	if kind := t.Elem().Kind(); kind == reflect.Struct || kind == reflect.Pointer {
		for _, blocks := range p.members() {
			if diff := blocks.block(cmp.Or(name, strings.TrimSuffix(field, "s"))); diff.Type != DiffNone {
				diffs = append(diffs, diff)
			}
		}
		return diffs
	}
	filled := func(v reflect.Value) bool { return v.IsValid() && v.Len() > 0 }
	if !filled(p.from) && !filled(p.to) {
		return nil
	}
	from, to := texts{}, texts{}
	var fields []*api.FieldDiff
	if t.Kind() == reflect.Map {
		from.add("", p.from)
		to.add("", p.to)
		fields = from.against(to)
	} else {
		fields = setDiff(field, listed(p.from), listed(p.to))
	}
	return []*api.ObjectDiff{{Type: verdict(filled(p.from), filled(p.to), false), Name: field, Fields: fields}}
}

// members matches the blocks of two lists or maps, in order of their keys.
func (p pair) members() (pairs []pair) {
	byKey := func(list reflect.Value) map[string][]reflect.Value {
		blocks := map[string][]reflect.Value{}
		if list.IsValid() {
			for _, block := range list.Seq2() {
				block = reflect.Indirect(block)
				k := key(block)
				blocks[k] = append(blocks[k], block)
			}
		}
		return blocks
	}
	from, to := byKey(p.from), byKey(p.to)
	for _, k := range allKeys(from, to) {
		matched := make([]pair, max(len(from[k]), len(to[k])))
		for i, block := range from[k] {
			matched[i].from = block
		}
		for i, block := range to[k] {
			matched[i].to = block
		}
		pairs = append(pairs, matched...)
	}
	return pairs
}

// key identifies a block in a list. One with no name is known by all that it
// says, so a change to it shows as one block deleted and another added.
func key(block reflect.Value) string {
	for field, value := range block.Fields() {
		if field.Name == "Name" || field.Tag.Get("diff") == "key" {
			return value.String()
		}
	}
	text, _ := json.Marshal(block.Interface(), JSON, json.Deterministic(true)) // a spec is stored as JSON
	return string(text)
}

func allKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// texts holds plain values under paths such as args[0].
type texts map[string]string

func (t texts) add(path string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Interface:
		t.add(path, v.Elem())
	case reflect.Map, reflect.Slice:
		for k, member := range v.Seq2() {
			if path == "" {
				t.add(fmt.Sprint(k), member)
			} else {
				t.add(fmt.Sprintf("%s[%v]", path, k), member)
			}
		}
	case reflect.Int64: // a duration shows as its nanoseconds
		t[path] = strconv.FormatInt(v.Int(), 10)
	case reflect.Float64:
		t[path] = strconv.FormatFloat(v.Float(), 'f', -1, 64)
	default:
		t[path] = fmt.Sprint(v)
	}
}

func (t texts) against(to texts) (fields []*api.FieldDiff) {
	for _, path := range allKeys(t, to) {
		was, is := t[path], to[path]
		fields = append(fields, &api.FieldDiff{Type: verdict(was != "", is != "", was == is), Name: path, Old: was, New: is})
	}
	return fields
}

func listed(list reflect.Value) (values []string) {
	if list.IsValid() {
		for _, v := range list.Seq2() {
			values = append(values, fmt.Sprint(v))
		}
	}
	return values
}

// setDiff shows which values a list gained and lost, or else how their order changed.
func setDiff(name string, from, to []string) (fields []*api.FieldDiff) {
	set := func(values []string) texts {
		t := texts{}
		for _, value := range values {
			t[value] = value
		}
		return t
	}
	was, is := set(from), set(to)
	if maps.Equal(was, is) {
		return texts{name: strings.Join(from, ",")}.against(texts{name: strings.Join(to, ",")})
	}
	fields = was.against(is)
	for _, field := range fields {
		field.Name = name
	}
	slices.SortStableFunc(fields, func(a, b *api.FieldDiff) int { return strings.Compare(a.Old, b.Old) })
	return fields
}
