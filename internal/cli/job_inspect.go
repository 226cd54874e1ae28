package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/jobspec"
)

func jobInspect(c *remoteCall) func() error {
	version := c.Flags.Uint64("version", 0, "Print the version with this `number` instead of the latest.")
	source := c.Flags.Bool("hcl", false, "Print the file that was submitted.")
	withVars := c.Flags.Bool("with-vars", false, "With -hcl, also print its variables on standard error.")
	format := c.formatFlags()
	return func() error {
		switch {
		case *source && format.Chosen():
			return errors.New("-hcl cannot be combined with -json or -t")
		case *withVars && !*source:
			return errors.New("-with-vars needs -hcl")
		case len(c.Args) == 0:
			return printList(c, format, c.api.Jobs().List)
		}
		if !c.Flags.Given("version") {
			version = nil
		}
		switch job, err := c.jobVersion(c.Args[0], version); {
		case err != nil:
			return err
		case *source:
			return c.printSource(job, *withVars)
		case format.Chosen():
			return format.Print(c.Out, job)
		default:
			return c.Out.JSON(wrappedJob{job})
		}
	}
}

// jobVersion returns a version of a job, or the latest if version is nil.
func (c *remoteCall) jobVersion(prefix string, version *uint64) (*jobspec.Job, error) {
	stub, err := c.findJob(prefix)
	if err != nil {
		return nil, err
	}
	if version == nil {
		return jobapi.Info(c.api, stub.ID, inNamespace(stub.Namespace))
	}
	versions, _, err := jobapi.Versions(c.api, stub.ID, api.VersionsOptions{}, inNamespace(stub.Namespace))
	if err != nil {
		return nil, err
	}
	i, err := indexOfVersion(stub.ID, versions, *version)
	if err != nil {
		return nil, err
	}
	return versions[i], nil
}

func (c *remoteCall) printSource(job *jobspec.Job, withVars bool) error {
	id, version := orZero(job.ID), int(orZero(job.Version))
	submission, _, err := c.api.Jobs().Submission(id, version, inNamespace(orZero(job.Namespace)))
	if notFound(err) {
		return fmt.Errorf("no source is kept for version %d of job %q", version, id)
	} else if err != nil {
		return err
	}
	if withVars {
		for _, name := range output.Keys(submission.VariableFlags) {
			c.Err.Linef("-var %s=%q", name, submission.VariableFlags[name])
		}
		if submission.Variables != "" {
			c.Err.Linef("%s", submission.Variables)
		}
	}
	_, err = io.WriteString(c.Out, submission.Source)
	return err
}
