package nomadapi

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

var versionRoutes = []route.Route{
	{Get: "/v1/job/{job}/versions", Allow: inNamespace(acl.ReadJob), Do: readVersions},
	{Get: "/v1/job/{job}/submission", Allow: inNamespace(acl.ReadJob), Do: route.Read(readSubmission)},
	{Put: "/v1/job/{job}/revert", Allow: whileOpen(inNamespace(acl.RevertJob)), Do: route.With(revertJob)},
	{Put: "/v1/job/{job}/stable", Allow: inNamespace(acl.StableJob), Do: route.With(setStability)},
	{Put: "/v1/job/{job}/versions/{tag}/tag", Allow: inNamespace(acl.TagJobVersion), Do: route.With(tagVersion)},
	{Delete: "/v1/job/{job}/versions/{tag}/tag", Allow: inNamespace(acl.TagJobVersion), Do: route.Do(untagVersion)},
}

type versionsReply struct {
	Versions []jobView
	Diffs    []*api.JobDiff
	Index    uint64
	queryMeta
}

// readVersions lists the newest first. Each diff is from the version before, or from the one that the request names.
func readVersions(r *route.Request) (any, error) {
	versions, err := route.Block(r, func(r *route.Request, s *store.Snapshot) ([]*model.Job, error) {
		return slices.Collect(store.Versions(s, jobKey(r))), nil
	})
	if err == nil && versions == nil {
		err = model.NotFoundf("job versions not found")
	}
	base, errBase := diffBase(r, versions)
	if err := cmp.Or(err, errBase); err != nil {
		return nil, err
	}
	reply := versionsReply{Index: r.Index(), queryMeta: queryMeta{KnownLeader: true}}
	for i, version := range slices.Backward(versions) {
		reply.Versions = append(reply.Versions, newJobView(version))
		switch {
		case !r.Flag("diffs"):
		case base != nil:
			reply.Diffs = append(reply.Diffs, model.VersionDiff(&base.JobSpec, &version.JobSpec))
		case i > 0:
			reply.Diffs = append(reply.Diffs, model.VersionDiff(&versions[i-1].JobSpec, &version.JobSpec))
		}
	}
	return reply, nil
}

func diffBase(r *route.Request, versions []*model.Job) (*model.Job, error) {
	number, err := r.Uint("diff_version")
	tag, byNumber := r.Query.Get("diff_tag"), r.Query.Get("diff_version") != ""
	switch {
	case err != nil || tag == "" && !byNumber:
		return nil, err
	case tag != "" && byNumber:
		return nil, model.Invalidf("give either diff_tag or diff_version, not both")
	}
	for _, version := range versions {
		if byNumber && version.Version == number || version.VersionTag != nil && version.VersionTag.Name == tag {
			return version, nil
		}
	}
	if byNumber {
		return nil, model.NotFoundf("version %d not found", number)
	}
	return nil, model.NotFoundf("tag %q not found", tag)
}

func readSubmission(r *route.Request, s *store.Snapshot) (*model.Submission, error) {
	version, err := r.Uint("version")
	if err != nil {
		return nil, err
	}
	if r.Query.Get("version") == "" { // or the first would pass for the latest
		return nil, model.Invalidf("Unable to parse job submission version parameter: it is required")
	}
	source := store.Submissions.Get(s, model.VersionKey{JobKey: jobKey(r), Version: version})
	if source == nil {
		return nil, model.NotFoundf("job source not found")
	}
	return source, nil
}

// jobRequired is jobNamed where an empty body must not pass for version 0.
func jobRequired(r *route.Request, id string) (model.JobKey, error) {
	if id == "" {
		return model.JobKey{}, model.Invalidf("JobID must be specified")
	}
	return jobNamed(r, id)
}

func revertJob(r *route.Request, body *api.JobRevertRequest) (jobReply, error) {
	key, err := jobRequired(r, body.JobID)
	if err != nil {
		return jobReply{}, err
	}
	if err := checkVolumesOf(r, key, body.JobVersion); err != nil {
		return jobReply{}, err
	}
	revert := store.RevertJob{Job: key, To: body.JobVersion, From: body.EnforcePriorVersion}
	index, err := r.Write(&revert)
	return newJobReply(revert.Outcome, index), err
}

func setStability(r *route.Request, body *api.JobStabilityRequest) (jobReply, error) {
	key, err := jobRequired(r, body.JobID)
	if err != nil {
		return jobReply{}, err
	}
	if err := checkVolumesOf(r, key, body.JobVersion); err != nil { // a failed deployment reverts to a stable version
		return jobReply{}, err
	}
	index, err := r.Write(&store.SetStability{Job: key, Version: body.JobVersion, Stable: body.Stable})
	return jobReply{Index: index}, err
}

type tagReply struct {
	model.VersionTag
	Index uint64
	queryMeta
}

func tagVersion(r *route.Request, body *api.TagVersionRequest) (tagReply, error) {
	tag := store.TagVersion{Job: jobKey(r), Version: &body.Version, Tag: model.VersionTag{Name: r.PathValue("tag"), Description: body.Description}}
	if body.Latest && body.Version == 0 {
		tag.Version = nil
	}
	index, err := r.Write(&tag)
	return tagReply{VersionTag: tag.Tag, Index: index}, err
}

func untagVersion(r *route.Request) (tagReply, error) {
	index, err := r.Write(&store.UntagVersion{Job: jobKey(r), Name: r.PathValue("tag")})
	return tagReply{Index: index}, err
}
