package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/migrate"
)

// A migrationView prints the results of the migrate commands.
type migrationView struct {
	*command.Call
	format  *output.Format
	verbose *bool
}

func migrationViewFlags(c *command.Call, verboseUsage string) migrationView {
	return migrationView{c, output.FormatFlags(c.Flags.FlagSet), c.Flags.Bool("verbose", false, verboseUsage)}
}

// A remark is something that is said of one or more objects.
type remark struct {
	style       output.Style
	label, kind string
	text        string
}

// remarks gathers the names of which the same is said, so that a thousand keys take one entry.
type remarks struct {
	order []remark
	names map[remark][]string
}

func (r *remarks) add(name string, said remark) {
	if r.names == nil {
		r.names = map[remark][]string{}
	}
	if r.names[said] == nil {
		r.order = append(r.order, said)
	}
	r.names[said] = append(r.names[said], name)
}

func (v migrationView) print(r remarks) {
	const named = 10
	for _, said := range r.order {
		names := r.names[said]
		if len(names) > named && !*v.verbose {
			names = append(names[:named:named], fmt.Sprintf("and %d more", len(names)-named))
		}
		// A name stays on its line, whatever it holds.
		v.Out.Styledf(said.style, "%s: %s: %s", said.label, said.kind, strings.ReplaceAll(strings.Join(names, ", "), "\n", `\n`))
		if said.text != "" {
			v.Out.Linef("    %s", strings.ReplaceAll(said.text, "\n", "\n    "))
		}
	}
	if len(r.order) > 0 {
		v.Out.Linef("")
	}
}

func (v migrationView) survey(survey *migrate.Survey) error {
	if v.format.Chosen() {
		return v.format.Print(v.Out, survey)
	}
	styles := map[migrate.Verdict]output.Style{migrate.Differs: output.Yellow, migrate.Unchecked: output.Yellow, migrate.Unsupported: output.Red}
	verdicts := []migrate.Verdict{migrate.Works, migrate.Differs, migrate.Unchecked, migrate.Unsupported}
	var all remarks
	for _, subject := range survey.Subjects {
		var lines []string
		for _, finding := range subject.Findings {
			if finding.Verdict != subject.Verdict {
				finding.Message = fmt.Sprintf("(%s) %s", finding.Verdict, finding.Message)
			}
			lines = append(lines, finding.Message)
		}
		if lines != nil || *v.verbose {
			all.add(subject.Name, remark{styles[subject.Verdict], string(subject.Verdict), subject.Kind, strings.Join(lines, "\n")})
		}
	}
	for _, path := range survey.Skipped {
		all.add(path, remark{label: "skipped", kind: "neither jobs nor agents' configuration"})
	}
	v.print(all)
	output.Table(v.Out, survey.Kinds, func(r *output.Record, kind *migrate.Count) { addCounts(r, kind.Kind, verdicts, kind.Counts) })
	return nil
}

func addCounts[Column ~string](r *output.Record, kind string, columns []Column, counts map[Column]int) {
	r.Add("Kind", kind)
	for _, column := range columns {
		r.Add(strings.ToUpper(string(column[:1]))+string(column[1:]), counts[column])
	}
}

// report prints how far a run came, even if it failed.
func (v migrationView) report(report *migrate.Report, dryRun bool, failure error) error {
	switch {
	case failure != nil && len(report.Kinds) == 0:
		return failure
	case v.format.Chosen():
		failure = errors.Join(failure, v.format.Print(v.Out, report))
	default:
		v.printReport(report)
		if dryRun {
			v.Out.Linef("\nThis was a dry run: nothing has changed.")
		}
	}
	if failure == nil && report.NeedsAttention() {
		return needsAttention
	}
	return failure
}

func (v migrationView) printReport(report *migrate.Report) {
	var all remarks
	for _, result := range report.Objects {
		said := remark{label: string(result.Outcome), kind: result.Kind, text: strings.Join(result.Notes, "\n")}
		if result.Outcome.NeedsAttention() {
			said.style = output.Red
		}
		if said.text != "" || *v.verbose || result.Outcome == migrate.Started {
			all.add(result.Name, said)
		}
	}
	v.print(all)
	v.Warn(report.Notes...)
	outcomes := slices.DeleteFunc([]migrate.Outcome{
		migrate.Created, migrate.Updated, migrate.Revoked, migrate.Started, migrate.Unchanged, migrate.Kept, migrate.Skipped,
		migrate.Incomplete, migrate.Gone, migrate.Conflict, migrate.Refused,
	}, func(outcome migrate.Outcome) bool {
		return !slices.ContainsFunc(report.Kinds, func(kind *migrate.Tally) bool { return kind.Counts[outcome] > 0 })
	})
	output.Table(v.Out, report.Kinds, func(r *output.Record, kind *migrate.Tally) { addCounts(r, kind.Kind, outcomes, kind.Counts) })
}

// A copyProgress keeps one line current on a terminal, and elsewhere prints one now and then.
type copyProgress struct {
	live     *output.Live
	interval time.Duration
	shown    time.Time
}

func newCopyProgress(p *output.Printer) *copyProgress {
	if p.Terminal {
		return &copyProgress{live: p.Live(), interval: 100 * time.Millisecond}
	}
	return &copyProgress{live: p.Live(), interval: 2 * time.Second, shown: time.Now()}
}

func (p *copyProgress) show(kind string, done int) {
	if time.Since(p.shown) >= p.interval {
		p.shown = time.Now()
		p.live.Show(func(to *output.Printer) { to.Linef("Copying %s: %d done", kind, done) })
	}
}

func (p *copyProgress) end() { p.live.Finish(func(*output.Printer) {}) }
