package cli

import (
	"bytes"
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
	"github.com/muster/muster/internal/why"
)

// jobAmiss is the exit code for a job that is not where it should be.
const jobAmiss = command.Exit(2)

func jobWhy(c *remoteCall) func() error {
	lines := c.Flags.Uint("n", 5, "Show this `number` of lines from the end of a failing task's log.")
	format := c.formatFlags()
	return c.withJob(func(job *api.JobListStub) error {
		var report why.Report
		if _, err := c.api.Raw().Query("/v1/job/"+url.PathEscape(job.ID)+"/why", &report, inNamespace(job.Namespace)); err != nil {
			return err
		}
		err := printAs(c, format, report, func(p *output.Printer, report why.Report) {
			if len(report.Findings) == 0 {
				p.Styledf(output.Green, "%s Nothing is amiss.", report.Summary)
				return
			}
			p.Styledf(output.Bold, "%s", report.Summary)
			for _, finding := range report.Findings {
				c.printFinding(finding, job.Namespace, int(*lines))
			}
		})
		if err == nil && len(report.Findings) > 0 {
			return jobAmiss
		}
		return err
	})
}

func (c *remoteCall) printFinding(finding why.Finding, namespace string, lines int) {
	if c.Out.Linef(""); finding.Group != "" {
		finding.Cause = finding.Group + ": " + finding.Cause
	}
	c.Out.Linef("%s", finding.Cause)
	if finding.Task != "" && lines > 0 {
		last, err := c.lastWords(&api.Allocation{ID: finding.AllocID.String(), Namespace: namespace}, finding.Task)
		if err != nil {
			c.Out.Linef("  Its log cannot be read: %v", err)
		}
		for _, line := range last[max(0, len(last)-lines):] {
			c.Out.Linef("  | %s", line)
		}
	}
	if finding.Fix != "" {
		c.Out.Styledf(output.Green, "  Fix: %s", finding.Fix)
	}
}

// lastWords returns the last lines of a task's standard error, or if there are none, of its output.
func (c *remoteCall) lastWords(alloc *api.Allocation, task string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for _, stream := range []string{api.FSLogNameStderr, api.FSLogNameStdout} {
		var end bytes.Buffer
		log := watch.Log{Alloc: alloc, Task: task, Stream: stream, Origin: api.OriginEnd, Offset: 16 << 10}
		if err := log.Copy(ctx, c.api, &end); err != nil {
			return nil, err
		}
		if lines := strings.FieldsFunc(end.String(), func(r rune) bool { return r == '\n' || r == '\r' }); len(lines) > 0 {
			return lines, nil
		}
	}
	return nil, nil
}
