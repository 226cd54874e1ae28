package output

import (
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestDiffLayout(t *testing.T) {
	diff := &api.JobDiff{Type: edited, ID: "web", TaskGroups: []*api.TaskGroupDiff{
		{
			Type: edited, Name: "app", Updates: map[string]uint64{"ignore": 2, "canary": 1},
			Objects: []*api.ObjectDiff{{Type: edited, Name: "Update", Fields: []*api.FieldDiff{
				{Type: "None", Name: "AutoRevert", Old: "true", New: "true"},
				{Type: edited, Name: "Canary", Old: "0", New: "1"},
				{Type: deleted, Name: "Odd\nname", Old: "\x1b[2J"},
			}}},
			Tasks: []*api.TaskDiff{{Type: "None", Name: "main"}},
		},
		{Type: added, Name: "db", Fields: []*api.FieldDiff{{Type: added, Name: "Count", New: "1", Annotations: []string{"forces create"}}}},
	}}
	brief := `+/- Job: "web"
+/- Task Group: "app" (1 canary, 2 ignore)
  +/- Update {
        AutoRevert: "true"
    +/- Canary:     "0" => "1"
    -   Odd\nname:  "\x1b[2J"
      }
      Task: "main"

+   Task Group: "db"
`
	for verbose, want := range map[bool]string{false: brief, true: brief + "  + Count: \"1\" (forces create)\n"} {
		if got := Text(func(p *Printer) { p.Diff(diff, verbose) }); got != want {
			t.Errorf("with verbose %v it printed\n%s\nwant\n%s", verbose, got, want)
		}
	}
}
