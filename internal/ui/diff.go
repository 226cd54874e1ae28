package ui

import (
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// A diffLine is a block's heading or a changed field.
type diffLine struct {
	Kind     string // one of model's Diff types, in lower case
	Indent   string
	Name     string
	Old, New string
	IsField  bool
	Note     string
}

// Long reports whether the values need lines of their own.
func (l diffLine) Long() bool { return strings.Contains(l.Old+l.New, "\n") }

type diffWriter struct{ lines []diffLine }

func diffLines(job *api.JobDiff) []diffLine {
	var w diffWriter
	w.body("", job.Fields, job.Objects)
	for _, group := range job.TaskGroups {
		if !w.heading("", group.Type, "group "+strconv.Quote(group.Name), nil) {
			continue
		}
		w.body("  ", group.Fields, group.Objects)
		for _, task := range group.Tasks {
			if w.heading("  ", task.Type, "task "+strconv.Quote(task.Name), task.Annotations) {
				w.body("    ", task.Fields, task.Objects)
			}
		}
	}
	return w.lines
}

// heading reports whether the block has changed.
func (w *diffWriter) heading(indent, kind, name string, notes []string) bool {
	if kind != model.DiffNone {
		w.lines = append(w.lines, diffLine{Kind: strings.ToLower(kind), Indent: indent, Name: name, Note: strings.Join(notes, ", ")})
	}
	return kind != model.DiffNone
}

func (w *diffWriter) body(indent string, fields []*api.FieldDiff, blocks []*api.ObjectDiff) {
	for _, f := range fields {
		if w.heading(indent, f.Type, f.Name, f.Annotations) {
			line := &w.lines[len(w.lines)-1]
			line.IsField, line.Old, line.New = true, readable(f.Name, f.Old), readable(f.Name, f.New)
		}
	}
	for _, block := range blocks {
		if w.heading(indent, block.Type, block.Name, nil) {
			w.body(indent+"  ", block.Fields, block.Objects)
		}
	}
}

// readable spells a duration, which a diff gives in nanoseconds and tells apart only by its field's name.
func readable(name, value string) string {
	for _, ending := range []string{"Time", "Timeout", "Deadline", "Delay", "Interval", "Stagger", "Splay", "Grace", "Duration", "After", "TTL"} {
		if n, err := strconv.ParseInt(value, 10, 64); err == nil && strings.HasSuffix(name, ending) && n >= int64(time.Millisecond) {
			return time.Duration(n).String()
		}
	}
	return value
}
