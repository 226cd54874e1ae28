package model_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
)

// TestDiff compares the two job files in each case of testdata/diff, where
// «old|new» is text that differs between them. With "new" there is no first job.
func TestDiff(t *testing.T) {
	choice := regexp.MustCompile(`(?s)«(.*?)\|(.*?)»`)
	datadriven.RunTest(t, "testdata/diff", func(t *testing.T, d *datadriven.TestData) string {
		compile := func(side string) *model.JobSpec {
			parsed, err := jobspec.Parse(jobspec.Source{File: jobspec.File{Name: "job", Body: []byte(choice.ReplaceAllString(d.Input, side))}})
			if err != nil {
				t.Fatal(err)
			}
			spec, _, err := jobspec.Compile(parsed.Job)
			if err != nil {
				t.Fatal(err)
			}
			return spec
		}
		from, to := compile("$1"), compile("$2")
		if d.HasArg("new") {
			from = nil
		}
		diff := model.Diff(from, to)
		var out strings.Builder
		show(&out, "", &api.ObjectDiff{Type: diff.Type, Name: diff.ID, Fields: diff.Fields, Objects: diff.Objects})
		for _, g := range diff.TaskGroups {
			show(&out, "  ", &api.ObjectDiff{Type: g.Type, Name: g.Name, Fields: g.Fields, Objects: g.Objects})
			for _, task := range g.Tasks {
				show(&out, "    ", &api.ObjectDiff{Type: task.Type, Name: task.Name + notes(task.Annotations), Fields: task.Fields, Objects: task.Objects})
			}
		}
		return out.String()
	})
}

func show(out *strings.Builder, indent string, object *api.ObjectDiff) {
	fmt.Fprintf(out, "%s%s %s\n", indent, object.Type, object.Name)
	for _, f := range object.Fields {
		fmt.Fprintf(out, "%s  %s %s: %q => %q%s\n", indent, f.Type, f.Name, f.Old, f.New, notes(f.Annotations))
	}
	for _, inner := range object.Objects {
		show(out, indent+"  ", inner)
	}
}

func notes(annotations []string) string {
	if len(annotations) == 0 {
		return ""
	}
	return " (" + strings.Join(annotations, ", ") + ")"
}
