package store

import (
	"iter"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// The tables of versions.
var (
	// History holds each job's latest versions, the current one among them.
	History = define("job-history", func(j *model.Job) model.VersionKey { return versionKey(j.JobVersion) }, model.VersionKey.Compare)
	// Submissions holds the source of those versions that came with one.
	Submissions = define("submissions", func(s *model.Submission) model.VersionKey {
		return model.VersionKey{JobKey: model.JobKey{Namespace: s.Namespace, JobID: s.JobID}, Version: s.Version}
	}, model.VersionKey.Compare)
	retention = defineSingle[model.Retention]("retention")
)

var _ = []*kind{
	command[*TrackVersions]("job.track-versions", Operator),
	command[*RevertJob]("job.revert", Operator),
	command[*SetStability]("job.stability", Operator),
	command[*TagVersion]("job.tag", Operator),
	command[*UntagVersion]("job.untag", Operator),
}

func versionKey(v *model.JobVersion) model.VersionKey {
	return model.VersionKey{JobKey: v.Key(), Version: v.Version}
}

// Versions yields a job's history, oldest first.
func Versions(r table.Reader, job model.JobKey) iter.Seq[*model.Job] {
	return History.Range(r, table.Span[model.VersionKey]{
		From:   model.VersionKey{JobKey: job},
		Within: func(k model.VersionKey) bool { return k.JobKey == job },
	})
}

// Tagged returns the version of a job that has the tag, or nil.
func Tagged(r table.Reader, job model.JobKey, tag string) *model.Job {
	for version := range Versions(r, job) {
		if version.VersionTag != nil && version.VersionTag.Name == tag {
			return version
		}
	}
	return nil
}

// TrackedVersions is how many of a job's versions History keeps, besides those with a tag.
func TrackedVersions(r table.Reader) int {
	if row := retention.Get(r); row != nil {
		return row.Versions
	}
	return model.DefaultTrackedVersions
}

// TrackVersions sets TrackedVersions. It is a setting of the leader's that goes
// through the log, so that all servers forget the same versions.
type TrackVersions struct{ Count int }

func (c *TrackVersions) apply(tx *Tx) error {
	retention.Put(tx, &model.Retention{Versions: c.Count})
	return nil
}

// addVersion makes the spec the version after old, which may be nil.
func addVersion(tx *Tx, old *model.Job, spec model.JobSpec, source *model.Submission) *model.Job {
	version := &model.JobVersion{JobSpec: spec, SubmitTime: int64(tx.Now), JobModifyIndex: tx.Index}
	job := &model.Job{JobVersion: version, Status: model.JobPending}
	if old != nil {
		version.Version, job.Status = old.Version+1, old.Status
	}
	putJob(tx, job)
	if source != nil {
		source = new(*source)
		source.Namespace, source.JobID, source.Version, source.JobModifyIndex = spec.Namespace, spec.ID, version.Version, tx.Index
		Submissions.Put(tx, source)
	}
	if old != nil {
		trimHistory(tx, spec.Key())
	}
	return job
}

// trimHistory keeps the newest stable version however old it is, for a failed deployment to revert to.
func trimHistory(tx *Tx, job model.JobKey) {
	versions := slices.Collect(Versions(tx, job))
	slices.Reverse(versions)
	stable := slices.IndexFunc(versions, func(v *model.Job) bool { return v.Stable })
	room := TrackedVersions(tx)
	if stable >= 0 && versions[stable].VersionTag == nil {
		room--
	}
	for i, version := range versions {
		switch {
		case i == stable || version.VersionTag != nil:
		case i == 0 || room > 0:
			room--
		default:
			forgetVersion(tx, version)
		}
	}
}

func forgetVersion(tx *Tx, version *model.Job) {
	History.Delete(tx, versionKey(version.JobVersion))
	Submissions.Delete(tx, versionKey(version.JobVersion))
}

// editVersion stores a changed copy of one version of a job, and reports whether there is such a version.
func editVersion(tx *Tx, key model.VersionKey, edit func(*model.Job)) bool {
	old := History.Get(tx, key)
	if old == nil {
		return false
	}
	job := new(*old)
	if edit(job); Jobs.Get(tx, key.JobKey).Version == key.Version {
		putJob(tx, job)
	} else {
		History.Put(tx, job)
	}
	return true
}

// revert makes an earlier version's spec and source the next version.
func revert(tx *Tx, job, to *model.Job) *model.Job {
	return addVersion(tx, job, to.JobSpec, Submissions.Get(tx, versionKey(to.JobVersion)))
}

func noVersion(key model.VersionKey) error {
	return model.NotFoundf("job %q in namespace %q at version %d not found", key.JobID, key.Namespace, key.Version)
}

// RevertJob registers an earlier version's spec and source again.
type RevertJob struct {
	Job  model.JobKey
	To   uint64
	From *uint64 // if set, the version that the job must be at

	Outcome JobOutcome `msg:"-"`
}

func (c *RevertJob) apply(tx *Tx) error {
	key := model.VersionKey{JobKey: c.Job, Version: c.To}
	job, to := Jobs.Get(tx, c.Job), History.Get(tx, key)
	switch {
	case job == nil:
		return model.NotFoundf("job %q not found", c.Job.JobID)
	case job.Version == c.To:
		return model.Invalidf("can't revert to current version")
	case to == nil:
		return noVersion(key)
	case c.From != nil && *c.From != job.Version:
		return model.Conflictf("Current job has version %d; enforcing version %d", job.Version, *c.From)
	}
	register := RegisterJob{Spec: to.JobSpec, Submission: Submissions.Get(tx, key)}
	err := register.apply(tx)
	c.Outcome = register.Outcome
	return err
}

// SetStability says whether a failed deployment may revert to a version.
type SetStability struct {
	Job     model.JobKey
	Version uint64
	Stable  bool
}

func (c *SetStability) apply(tx *Tx) error {
	key := model.VersionKey{JobKey: c.Job, Version: c.Version}
	if !editVersion(tx, key, func(job *model.Job) { job.Stable = c.Stable }) {
		return noVersion(key)
	}
	return nil
}

// TagVersion names a version, in place of any name that it had.
type TagVersion struct {
	Job     model.JobKey
	Version *uint64 // nil for the current one
	Tag     model.VersionTag
}

func (c *TagVersion) apply(tx *Tx) error {
	job := Jobs.Get(tx, c.Job)
	if job == nil {
		return model.NotFoundf("job %q not found", c.Job.JobID)
	}
	key := versionKey(job.JobVersion)
	if c.Version != nil {
		key.Version = *c.Version
	}
	if holder := Tagged(tx, c.Job, c.Tag.Name); holder != nil && holder.Version != key.Version {
		return model.Conflictf("tag %q already exists on a different version of job %q", c.Tag.Name, c.Job.JobID)
	}
	c.Tag.TaggedTime = int64(tx.Now)
	if !editVersion(tx, key, func(job *model.Job) { job.VersionTag = new(c.Tag) }) {
		return model.NotFoundf("job %q version %d not found", c.Job.JobID, key.Version)
	}
	return c.Tag.Validate()
}

// UntagVersion removes a tag.
type UntagVersion struct {
	Job  model.JobKey
	Name string
}

func (c *UntagVersion) apply(tx *Tx) error {
	holder := Tagged(tx, c.Job, c.Name)
	if holder == nil {
		return model.NotFoundf("tag %q not found on job %q", c.Name, c.Job.JobID)
	}
	editVersion(tx, versionKey(holder.JobVersion), func(job *model.Job) { job.VersionTag = nil })
	return nil
}
