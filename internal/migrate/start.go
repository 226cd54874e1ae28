package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// A copied job waits as one that is stopped, and has a version tag whose name starts with this.
// The tag tells it from a job that the operator has stopped, and keeps it from being collected.
const waitingTag = "migrated-"

// An origin is the description of that tag.
type origin struct {
	Servers []string // of the source
	IdleAt  uint64   `json:",omitempty"` // the source's JobModifyIndex, if the job was stopped there when first copied
}

func (j *job) waiting() (o origin, ok bool) {
	tag := j.VersionTag
	return o, j.Stop && tag != nil && strings.HasPrefix(tag.Name, waitingTag) && json.Unmarshal([]byte(tag.Description), &o) == nil
}

// copyTo is a job's write.
func (j *job) copyTo(ctx context.Context, to *destination, old *object) error {
	from, tag := origin{Servers: j.end.servers}, &api.JobVersionTag{Name: fmt.Sprint(waitingTag, cas(old))}
	var before *job
	if old != nil {
		var err error
		if before, err = readJob(ctx, to.reader, j.key); err != nil {
			return err
		}
		earlier, _ := before.waiting() // if it no longer waits, its index has moved and the write fails
		from.IdleAt = earlier.IdleAt
	}
	if j.Stop && (old == nil || from.IdleAt != 0) {
		from.IdleAt = j.JobModifyIndex
	}
	description, err := json.Marshal(from)
	if tag.Description = string(description); err == nil {
		err = j.register(ctx, to, cas(old), tag)
	}
	if err != nil || before == nil {
		return err
	}
	return before.untag(ctx, to)
}

func (j *job) untag(ctx context.Context, to *destination) error {
	_, err := to.send(ctx, to.writer, http.MethodDelete, jobPath(j.key, "/versions/"+url.PathEscape(j.VersionTag.Name)+"/tag"), nil, nil)
	return err
}

// StartOptions choose among the jobs that wait.
type StartOptions struct {
	Jobs      []string // none for all but those that had stopped or finished of their own accord
	Namespace string   // "" for the default one with Jobs, and for all without
	Idle      bool     // without Jobs, also those that were stopped before they were copied
	DryRun    bool
}

// Start starts jobs that Copy has brought, each only if nothing of it runs at the source.
func Start(ctx context.Context, route Route, options StartOptions) (*Report, error) {
	report := new(Report)
	from, to, err := route.connect(ctx)
	if err != nil {
		return report, err
	}
	keys, err := options.choose(ctx, to)
	if err != nil {
		return report, err
	}
	s := &starter{StartOptions: options, from: from, to: to}
	if s.busy, err = busyJobs(ctx, from); err != nil {
		return report, fmt.Errorf("reading the source: %w", err)
	}
	results := make([]Result, len(keys))
	err = inParallel(ctx, keys, func(ctx context.Context, i int, key model.JobKey) error {
		outcome, why, err := s.start(ctx, key)
		if errors.Is(err, errNoAnswer) {
			return err
		} else if err != nil {
			outcome, why = Refused, err.Error()
		}
		if results[i] = (Result{Kind: jobKind, Name: jobName(key), Outcome: outcome}); why != "" {
			results[i].Notes = []string{why}
		}
		return nil
	})
	for _, result := range results {
		if result.Outcome != "" {
			report.add(result)
		}
	}
	return report, err
}

func (o StartOptions) choose(ctx context.Context, to *destination) (keys []model.JobKey, _ error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(o.Jobs))) {
		keys = append(keys, model.JobKey{Namespace: cmp.Or(o.Namespace, model.DefaultNamespace), JobID: id})
	}
	if keys != nil {
		return keys, nil
	}
	rows, err := listAll[jobStub](ctx, to.reader, "/v1/jobs"+inNamespace(cmp.Or(o.Namespace, "*")))
	for _, row := range rows {
		if row.Stop && row.ParentID == "" {
			keys = append(keys, row.key())
		}
	}
	return keys, err
}

// busyJobs says what each job still has under way, itself or through a child. A stopped job's tasks may take minutes to end.
func busyJobs(ctx context.Context, from *reader) (map[model.JobKey]string, error) {
	jobs, err := listAll[jobStub](ctx, from, "/v1/jobs?namespace=*")
	if err != nil {
		return nil, err
	}
	busy := map[model.JobKey]string{}
	for _, child := range jobs {
		if child.ParentID != "" && child.Status != model.JobDead {
			busy[model.JobKey{Namespace: child.Namespace, JobID: child.ParentID}] = fmt.Sprintf("its child %q is %s", child.ID, child.Status)
		}
	}
	allocs, err := listAll[struct{ ID, Namespace, JobID, ClientStatus string }](ctx, from, "/v1/allocations?namespace=*&task_states=false")
	for _, alloc := range allocs {
		if slices.Contains([]string{api.AllocClientStatusComplete, api.AllocClientStatusFailed, api.AllocClientStatusLost}, alloc.ClientStatus) {
			continue
		}
		// A parent is known by the name, since the child may have been purged.
		launcher, _, _ := strings.Cut(alloc.JobID, "/periodic-")
		dispatcher, _, _ := strings.Cut(alloc.JobID, "/dispatch-")
		for _, id := range []string{alloc.JobID, launcher, dispatcher} {
			busy[model.JobKey{Namespace: alloc.Namespace, JobID: id}] = fmt.Sprintf("its allocation %.8s is %s", alloc.ID, alloc.ClientStatus)
		}
	}
	return busy, err
}

type starter struct {
	StartOptions
	from *reader
	to   *destination
	busy map[model.JobKey]string
}

// start has no outcome for a job that was not named and is none of a copy's.
func (s *starter) start(ctx context.Context, key model.JobKey) (_ Outcome, why string, _ error) {
	named := len(s.Jobs) > 0
	here, err := readJob(ctx, s.to.reader, key)
	if hasStatus(err, http.StatusNotFound) {
		return Refused, "the destination has no such job: copy it first, or give its -namespace", nil
	} else if err != nil {
		return "", "", err
	}
	from, waits := here.waiting()
	switch {
	case !waits && !named:
		return "", "", nil
	case !waits && here.Stop:
		return Refused, `it was stopped at the destination and is no longer a copy that waits: use "job start"`, nil
	case !waits:
		return Unchanged, "it has been started already", nil
	case !sameCluster(from.Servers, s.from.servers):
		return Refused, "it was copied from another cluster, and may still run there", nil
	}
	there, err := readJob(ctx, s.from, key)
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return "", "", err
	}
	if outcome, why := s.objection(here, there, from); outcome != "" {
		return outcome, why, nil
	}
	if !s.DryRun {
		if err = here.register(ctx, s.to, here.JobModifyIndex, nil); err != nil {
			return "", "", err
		}
		if err = here.untag(ctx, s.to); err != nil {
			why = fmt.Sprintf("its tag %s could not be removed: %v", here.VersionTag.Name, err)
		}
	}
	return Started, why, nil
}

// objection finds a reason to leave a job waiting. There is nil if the source has purged or collected the job.
func (s *starter) objection(here, there *job, from origin) (_ Outcome, why string) {
	chosen := len(s.Jobs) > 0
	switch {
	case there != nil && !there.Stop && !there.finished():
		return Refused, `it still runs at the source: end it there with "nomad job stop"`
	case s.busy[here.key] != "":
		return Refused, "it has not ended at the source, where " + s.busy[here.key]
	case !chosen && here.runsOnce() && (there == nil || there.finished()):
		return Skipped, "it is a batch job that the source has done with: name it to run it again"
	case !chosen && !s.Idle && from.IdleAt != 0 && (there == nil || there.JobModifyIndex == from.IdleAt):
		return Skipped, "it was already stopped when it was copied: name it, or pass -idle"
	case there == nil:
		return "", ""
	}
	ours, _, _ := compile(here.definition)
	if theirs, _, _ := compile(there.definition); theirs != ours {
		return Refused, "it has been changed or scaled at the source since it was copied: copy again"
	}
	return "", ""
}
