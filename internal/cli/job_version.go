package cli

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/jobapi"
	"github.com/muster/muster/internal/jobspec"
)

func jobRevert(c *remoteCall) func() error {
	follower := c.followFlags()
	return c.withJob(func(job *api.JobListStub) error {
		version, err := strconv.ParseUint(c.Args[1], 10, 64)
		if err != nil {
			tagged, _, err := c.api.Jobs().VersionByTag(job.ID, c.Args[1], inNamespace(job.Namespace))
			if err != nil {
				return err
			}
			version = orZero(tagged.Version)
		}
		response, _, err := c.api.Jobs().Revert(job.ID, version, nil, writeIn(job.Namespace), "", "")
		if err != nil {
			return fmt.Errorf("reverting the job: %w", err)
		}
		c.relayWarnings(response.Warnings)
		return follower.follow(response.EvalID, "")
	})
}

func jobStart(c *remoteCall) func() error {
	follower := c.followFlags()
	return c.withJob(func(stub *api.JobListStub) error {
		jobs, query := c.api.Jobs(), inNamespace(stub.Namespace)
		versions, _, err := jobapi.Versions(c.api, stub.ID, api.VersionsOptions{}, query)
		if err != nil {
			return err
		}
		if len(versions) == 0 || !orZero(versions[0].Stop) {
			return fmt.Errorf("job %q has not been stopped", stub.ID)
		}
		job := versions[0]
		options := api.JobRegisterRequest{EnforceIndex: true, JobModifyIndex: stub.JobModifyIndex}
		// A version that is stopped has the source and the scaling policies of the last that ran.
		ran := versions[max(slices.IndexFunc(versions, func(v *jobspec.Job) bool { return !orZero(v.Stop) }), 0)]
		if options.Submission, _, err = jobs.Submission(stub.ID, int(orZero(ran.Version)), query); err != nil && !notFound(err) {
			return err
		}
		job.RestoreScaling(ran)
		job.Stop, job.Stable, job.VersionTag = new(false), nil, nil
		response, err := jobapi.Register(c.api, job, options, writeIn(stub.Namespace))
		if err != nil {
			return fmt.Errorf("starting the job: %w", err)
		}
		c.relayWarnings(response.Warnings)
		return follower.follow(response.EvalID, "Job start successful")
	})
}

var errNoTagName = errors.New("give the tag's name with -name")

func jobTagApply(c *remoteCall) func() error {
	name := c.Flags.String("name", "", "The tag's `name`. Required.")
	description := c.Flags.String("description", "", "A `text` to keep with the tag.")
	version := c.Flags.Uint64("version", 0, "Tag the version with this `number` instead of the latest.")
	return c.withJob(func(job *api.JobListStub) error {
		if *name == "" {
			return errNoTagName
		}
		if !c.Flags.Given("version") {
			latest, err := c.wholeJob(job)
			if err != nil {
				return err
			}
			*version = orZero(latest.Version)
		}
		if _, err := c.api.Jobs().TagVersion(job.ID, *version, url.PathEscape(*name), *description, writeIn(job.Namespace)); err != nil {
			return fmt.Errorf("tagging the job: %w", err)
		}
		c.Out.Linef("Job version %d tagged with name %q", *version, *name)
		return nil
	})
}

func jobTagUnset(c *remoteCall) func() error {
	name := c.Flags.String("name", "", "The tag's `name`. Required.")
	return c.withJob(func(job *api.JobListStub) error {
		if *name == "" {
			return errNoTagName
		}
		if _, err := c.api.Jobs().UntagVersion(job.ID, url.PathEscape(*name), writeIn(job.Namespace)); err != nil {
			return fmt.Errorf("removing the tag: %w", err)
		}
		c.Out.Linef("Tag %q removed from job %q", *name, job.ID)
		return nil
	})
}
