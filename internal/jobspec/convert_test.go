package jobspec

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/model"
)

// A field that a newer client adds must get a home in the model, or a reason here.
func TestEverySubmittedFieldHasAHome(t *testing.T) {
	want := slices.Concat(
		// The groups inherit these.
		strings.Fields("Job.Reschedule Job.Migrate"),
		// The server sets these, and a job that is read back carries them.
		strings.Fields(`Job.Status Job.StatusDescription Job.Stable Job.Version Job.SubmitTime Job.CreateIndex Job.ModifyIndex
			Job.JobModifyIndex Job.NomadTokenID ScalingPolicy.Namespace ScalingPolicy.CreateIndex ScalingPolicy.ModifyIndex`),
		// It is stored beside the spec.
		strings.Fields("Job.VersionTag"),
		// These have a row in unsupported.go.
		strings.Fields(`LogConfig.Enabled Group.MaxClientDisconnect
			Group.StopAfterClientDisconnect Group.PreventRescheduleOnLost`),
	)
	var got []string
	plan(reflect.TypeFor[model.JobSpec](), reflect.TypeFor[Job](), func(field string) { got = append(got, field) })
	slices.Sort(got)
	slices.Sort(want)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("fields with no home:\n%v\nwant:\n%v", got, want)
	}
}

func TestManualListsWhatIsUnsupported(t *testing.T) {
	manual, err := os.ReadFile("../../docs/jobs.md")
	if err != nil {
		t.Fatal(err)
	}
	for heading, features := range map[string][]feature{"Refused | Why, or what to do": refused, "Warned of | What happens instead": ignored} {
		rows := []string{"| " + heading + " |\n| --- | --- |\n"}
		for _, f := range features {
			rows = append(rows, "| "+f.name+" | "+f.note+" |\n")
		}
		table := strings.Join(rows, "")
		if !strings.Contains(string(manual), table+"\n") {
			t.Errorf("docs/jobs.md should have this table:\n%s", table)
		}
	}
}
