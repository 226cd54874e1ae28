package test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// serverOnly has no node, so nothing is placed.
const serverOnly = "server {\n enabled = true\n bootstrap_expect = 1\n %s\n}"

func TestVersions(t *testing.T) {
	t.Parallel()
	a := startAgent(t, fmt.Sprintf(serverOnly, "job_tracked_versions = 3"))
	jobs := a.API.Jobs()
	submit := func(n int) {
		job := a.workJob(1, "true")
		job.Meta = map[string]string{"n": strconv.Itoa(n)}
		source := &api.JobSubmission{Source: fmt.Sprint("source ", n), Format: "hcl2"}
		must(t, errorOf(jobs.RegisterOpts(job, &api.RegisterOptions{Submission: source}, nil)))
	}
	history := func(options api.VersionsOptions) (lines []string) {
		versions, diffs, _, err := jobs.VersionsOpts("work", &options, nil)
		must(t, err)
		for i, version := range versions {
			line := fmt.Sprint(*version.Version)
			if version.VersionTag != nil {
				line += " " + version.VersionTag.Name
			}
			if *version.Stable {
				line += " stable"
			}
			if i < len(diffs) && len(diffs[i].Fields) > 0 {
				line += " " + diffs[i].Fields[0].Old + ">" + diffs[i].Fields[0].New
			}
			lines = append(lines, line)
		}
		return lines
	}

	submit(0)
	_, err := jobs.TagVersionOpts("work", "first", &api.TagVersionRequest{Latest: true}, nil)
	must(t, err)
	submit(1)
	must(t, errorOf(jobs.Stable("work", 1, true, nil)))
	submit(1)
	for n := 2; n <= 5; n++ {
		submit(n)
	}
	wantValue(t, []string{"5 4>5", "4 1>4", "1 stable 0>1", "0 first"}, history(api.VersionsOptions{Diffs: true}))
	wantValue(t, []string{"5 0>5", "4 0>4", "1 stable 0>1", "0 first"}, history(api.VersionsOptions{Diffs: true, DiffTag: "first"}))
	wantValue(t, []string{"5 4>5", "4", "1 stable 4>1", "0 first 4>0"}, history(api.VersionsOptions{Diffs: true, DiffVersion: new(uint64(4))}))
	_, _, _, err = jobs.VersionsOpts("work", &api.VersionsOptions{Diffs: true, DiffTag: "none"}, nil)
	wantRefusal(t, `tag "none" not found`, err)
	_, err = jobs.TagVersion("work", 5, "first", "", nil)
	wantRefusal(t, "already exists on a different version", err)

	revert := func(to uint64, from *uint64) error { return errorOf(jobs.Revert("work", to, from, nil, "", "")) }
	wantRefusal(t, "current version", revert(5, nil))
	wantRefusal(t, "at version 2 not found", revert(2, nil))
	wantRefusal(t, "enforcing version 4", revert(0, new(uint64(4))))
	_, err = jobs.UntagVersion("work", "first", nil)
	must(t, err)
	must(t, revert(0, new(uint64(5))))
	source, _, err := jobs.Submission("work", 6, nil)
	must(t, err)
	wantValue(t, "source 0", source.Source)

	// A job that is read back carries its tag, which stays with its version.
	job := a.readJob("work")
	job.VersionTag = &api.JobVersionTag{Name: "sent"}
	a.submitJob(job)
	job.Meta["n"] = "7"
	a.submitJob(job)
	wantValue(t, []string{"7 0>7", "6 sent 5>0", "5 1>5", "1 stable"}, history(api.VersionsOptions{Diffs: true}))
}

func TestScaling(t *testing.T) {
	t.Parallel()
	a := startAgent(t, "", "-dev")
	jobs, job := a.API.Jobs(), a.workJob(1, "exec sleep 600")
	job.TaskGroups[0].Scaling = &api.ScalingPolicy{Max: new(int64(3)), Policy: map[string]any{"cooldown": "1m"}}
	a.submitJob(job)
	id := a.readJob("work").TaskGroups[0].Scaling.ID
	policy := func() *api.ScalingPolicy {
		policy, _, err := a.API.Scaling().GetPolicy(id, nil)
		must(t, err)
		return policy
	}
	first := policy()
	wantValue(t, "map[Group:g Job:work Namespace:default] map[cooldown:1m] true", fmt.Sprint(first.Target, first.Policy, *first.Enabled))
	found, _, err := a.API.Search().PrefixSearch(id[:8], "scaling_policy", nil)
	must(t, err)
	wantValue(t, []string{id}, found.Matches["scaling_policy"])

	scale := func(count *int, message string) error {
		return errorOf(jobs.Scale("work", "g", count, message, false, nil, nil))
	}
	wantRefusal(t, "maximum: 4 > 3", scale(new(4), ""))
	wantRefusal(t, "minimum: 0 < 1", scale(new(0), ""))
	wantRefusal(t, "over the limit", scale(nil, string(make([]byte, 100_000))))
	stale := &api.ScalingRequest{Count: new(int64(2)), Target: map[string]string{"Group": "g"}, JobModifyIndex: 1}
	wantRefusal(t, "Enforcing job modify index 1", errorOf(jobs.ScaleWithRequest("work", stale, nil)))
	for n := range 25 {
		must(t, scale(nil, strconv.Itoa(n)))
	}
	must(t, scale(new(2), "up"))
	must(t, scale(new(2), "again"))
	status := func() api.TaskGroupScaleStatus {
		status, _, err := jobs.ScaleStatus("work", nil)
		must(t, err)
		return status.TaskGroups["g"]
	}
	awaitValue(t, 2, func() int { return status().Running })
	events := status().Events
	wantValue(t, "20: up 1>2, 24", fmt.Sprintf("%d: %s %d>%d, %s", len(events), events[1].Message, events[1].PreviousCount, *events[1].Count, events[2].Message))
	wantValue(t, 1, *a.readJob("work").Version)
	wantValue(t, first, policy())

	must(t, errorOf(jobs.Deregister("work", false, nil)))
	wantValue(t, false, *policy().Enabled)
	must(t, errorOf(jobs.Deregister("work", true, nil)))
	policies, _, err := a.API.Scaling().ListPolicies(nil)
	must(t, err)
	wantValue(t, 0, len(policies))

	job.Type, job.TaskGroups[0].ReschedulePolicy = new("service"), nil
	job.TaskGroups[0].Update = &api.UpdateStrategy{MaxParallel: new(1), HealthCheck: new("manual")}
	a.submitJob(job)
	a.awaitJobStatus("work", "running")
	wantRefusal(t, "active deployment", scale(new(2), ""))
}
