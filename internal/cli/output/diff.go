package output

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/nomad/api"
)

// The kinds of change in a diff. Anything else is unchanged.
const (
	added   = "Added"
	deleted = "Deleted"
	edited  = "Edited"
)

// Diff prints the difference between two versions of a job. The contents of a job,
// group or task that is added or deleted as a whole are shown only if verbose.
func (p *Printer) Diff(diff *api.JobDiff, verbose bool) {
	contents := func(kind string, fields []*api.FieldDiff, objects []*api.ObjectDiff) []change {
		if kind != edited && !verbose {
			return nil
		}
		return changesOf(fields, objects)
	}
	top := contents(diff.Type, diff.Fields, diff.Objects)
	for i, group := range diff.TaskGroups {
		var updates []string
		for _, kind := range Keys(group.Updates) {
			updates = append(updates, fmt.Sprint(group.Updates[kind], " ", kind))
		}
		parts := contents(group.Type, group.Fields, group.Objects)
		for _, task := range group.Tasks {
			parts = append(parts, change{
				kind: task.Type, text: fmt.Sprintf("Task: %q%s", task.Name, notes(task.Annotations)),
				parts: contents(task.Type, task.Fields, task.Objects),
			})
		}
		top = append(top, change{
			kind: group.Type, text: fmt.Sprintf("Task Group: %q%s", group.Name, notes(updates)),
			parts: parts, apart: i > 0,
		})
	}
	p.changes([]change{{kind: diff.Type, text: fmt.Sprintf("Job: %q", diff.ID)}}, 0)
	p.changes(top, 0)
}

// A change is a line of a diff, and what is nested in it.
type change struct {
	kind, text string
	parts      []change
	braced     bool
	apart      bool // whether an empty line comes first
}

func changesOf(fields []*api.FieldDiff, objects []*api.ObjectDiff) (changes []change) {
	width := 0
	for _, field := range fields {
		width = max(width, utf8.RuneCountInString(inert(field.Name)))
	}
	for _, field := range fields {
		value := fmt.Sprintf("%q", field.New)
		switch field.Type {
		case deleted:
			value = fmt.Sprintf("%q", field.Old)
		case edited:
			value = fmt.Sprintf("%q => %q", field.Old, field.New)
		}
		text := fmt.Sprintf("%-*s %s%s", width+1, inert(field.Name)+":", value, notes(field.Annotations))
		changes = append(changes, change{kind: field.Type, text: text})
	}
	for _, object := range objects {
		changes = append(changes, change{kind: object.Type, text: object.Name + " {", parts: changesOf(object.Fields, object.Objects), braced: true})
	}
	return changes
}

func notes(annotations []string) string {
	if len(annotations) == 0 {
		return ""
	}
	return " (" + strings.Join(annotations, ", ") + ")"
}

// changes prints siblings with their texts in one column, after their marks.
func (p *Printer) changes(siblings []change, indent int) {
	column := indent
	for _, c := range siblings {
		mark, _ := c.look()
		column = max(column, indent+len(mark))
	}
	for _, c := range siblings {
		if c.apart {
			p.Linef("")
		}
		mark, style := c.look()
		margin := strings.Repeat(" ", indent)
		p.Styledf(style, "%-*s%s", column, margin+mark, inert(c.text))
		p.changes(c.parts, indent+2)
		if c.braced {
			p.Styledf(style, "%*s}", column, "")
		}
	}
}

func (c change) look() (mark string, style Style) {
	switch c.kind {
	case added:
		return "+ ", Green
	case deleted:
		return "- ", Red
	case edited:
		return "+/- ", Yellow
	}
	return "", Plain
}
