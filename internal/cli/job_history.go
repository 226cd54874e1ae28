package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/jobspec"
)

func jobHistory(c *remoteCall) func() error {
	var options api.VersionsOptions
	c.Flags.BoolVar(&options.Diffs, "p", false, "Show how each version differs from the one before.")
	c.Flags.StringVar(&options.DiffTag, "diff-tag", "", "With -p, compare each with the version that has this `tag`.")
	reference := c.Flags.Uint64("diff-version", 0, "With -p, compare each with the version that has this `number`.")
	only := c.Flags.Uint64("version", 0, "Show only the version with this `number`.")
	full := c.Flags.Bool("full", false, "Show each version whole, as JSON.")
	format := c.formatFlags()
	return c.withJob(func(job *api.JobListStub) error {
		if c.Flags.Given("diff-version") {
			options.DiffVersion = reference
		}
		switch tagged, numbered := options.DiffTag != "", options.DiffVersion != nil; {
		case tagged && numbered:
			return errors.New("give either -diff-tag or -diff-version, not both")
		case (tagged || numbered) && !options.Diffs:
			return errors.New("-diff-tag and -diff-version need -p")
		case format.Chosen() && (options.Diffs || *full):
			return errors.New("-p and -full cannot be combined with -json or -t")
		}
		versions, diffs, err := jobapi.Versions(c.api, job.ID, options, inNamespace(job.Namespace))
		if err != nil {
			return err
		}
		show := func(i int) error {
			var diff *api.JobDiff
			if i < len(diffs) { // the oldest may have nothing to be compared with
				diff = diffs[i]
			}
			return describeVersion(c.Out, versions[i], diff, *full)
		}
		if c.Flags.Given("version") {
			i, err := indexOfVersion(job.ID, versions, *only)
			if err != nil {
				return err
			}
			if format.Chosen() {
				return format.Print(c.Out, versions[i])
			}
			return show(i)
		}
		if format.Chosen() {
			return format.Print(c.Out, versions)
		}
		for i := range versions {
			if i > 0 {
				c.Out.Linef("")
			}
			if err := show(i); err != nil {
				return err
			}
		}
		return nil
	})
}

func indexOfVersion(jobID string, versions []*jobspec.Job, number uint64) (int, error) {
	i := slices.IndexFunc(versions, func(job *jobspec.Job) bool { return orZero(job.Version) == number })
	if i < 0 {
		return 0, fmt.Errorf("job %q has no version %d", jobID, number)
	}
	return i, nil
}

func describeVersion(p *output.Printer, job *jobspec.Job, diff *api.JobDiff, full bool) error {
	differs := diff != nil && diff.Type != "None"
	p.Fields(func(r *output.Record) {
		r.Add("Version", orZero(job.Version))
		r.Add("Stable", orZero(job.Stable))
		r.Add("Submit Date", output.Time(time.Unix(0, orZero(job.SubmitTime))))
		if tag := job.VersionTag; tag != nil {
			r.Add("Tag Name", tag.Name)
			if tag.Description != "" {
				r.Add("Tag Description", tag.Description)
			}
		}
		if differs {
			r.Announce("Diff")
		}
	})
	if differs {
		p.Diff(diff, false)
	}
	if !full {
		return nil
	}
	p.Linef("Full        = JSON Job:")
	return p.JSON(job)
}
