package ui

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/model"
)

func editorPages() []page {
	return []page{
		{Path: "/ui/jobs/run", Allow: like(nomad("PUT /v1/jobs")), Show: show("editor", newJob)},
		{Path: "/ui/jobs/{job}/edit", Allow: mayReadJob, Show: show("editor", editJob)},
	}
}

func editorForms() []form { return []form{{"plan", planJob}, {"run", runJob}} }

func runAJob() button {
	return button{Label: "Run a job", Icon: "plus", Primary: true, Link: "/ui/jobs/run", Call: nomad("PUT /v1/jobs")}
}

type editor struct {
	definition
	Asked      string   // the format in the address
	Namespaces []string // for a job that names none
}

func newJob(v *visit) (editor, error) {
	v.Head = head{Crumbs: []link{{Label: "Jobs", URL: "/ui/jobs"}}, Title: "Run a job"}
	names := slices.DeleteFunc(v.namespaces(), func(name string) bool { return !v.mayRegister(name) })
	if i := slices.Index(names, model.DefaultNamespace); i > 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, model.DefaultNamespace)
	}
	return editor{Namespaces: names}, nil
}

func editJob(v *visit) (editor, error) {
	job, err := v.job()
	if err != nil {
		return editor{}, err
	}
	if !v.mayRegister(job.Namespace) {
		return editor{}, model.ErrForbidden
	}
	v.Head = head{Crumbs: append(v.jobCrumbs(&job.JobSpec), link{Label: job.ID, URL: jobURL(job.Key())}), Title: "Edit"}
	text, err := readDefinition(v, jobState{Job: job})
	return editor{text, v.Query.Get("format"), []string{job.Namespace}}, err
}

// parsing lets an agent read one job file at a time, since one can be costly up to its limits.
var parsing = make(chan struct{}, 1)

// parseJob reads the form's file here rather than by the API, whose checks know no line numbers.
func (s *submission) parseJob() (*jobspec.Parsed, model.JobKey, error) {
	var key model.JobKey
	if err := s.Check(nomad("PUT /v1/jobs/parse?namespace=%s", s.Get("namespace"))); err != nil {
		return nil, key, err
	}
	select {
	case parsing <- struct{}{}:
		defer func() { <-parsing }()
	case <-s.admitted.Context().Done():
		return nil, key, s.admitted.Context().Err()
	}
	// With no Dir and no Env, the file can read nothing of this machine.
	source := jobspec.Source{File: jobspec.File{Name: "job", Body: []byte(s.Get("source"))}, Strict: true}
	if variables := s.Get("variables"); strings.TrimSpace(variables) != "" {
		source.VarFiles = []jobspec.File{{Name: "variables", Body: []byte(variables)}}
	}
	for field := range s.Values {
		if name, ok := strings.CutPrefix(field, "var."); ok && s.Get(field) != "" {
			source.Vars = append(source.Vars, name+"="+s.Get(field))
		}
	}
	parsed, err := jobspec.Parse(source)
	if err != nil {
		return nil, key, err
	}
	if _, err := parsed.Check(); err != nil {
		return nil, key, err
	}
	key = model.JobKey{Namespace: s.Get("namespace"), JobID: *parsed.Job.ID}
	if own := parsed.Job.Namespace; own != nil {
		key.Namespace = cmp.Or(*own, key.Namespace)
	}
	return parsed, key, nil
}

// draft identifies all that the user has written, so that only what was planned is run.
func (s *submission) draft() string {
	written := maps.Clone(s.Values)
	written.Del("draft")
	written.Del("index")
	return fmt.Sprintf("%x", sha256.Sum256([]byte(written.Encode())))
}

type plan struct {
	model.JobKey
	Draft    string
	Index    uint64 // 0 for a new job
	Steps    []planStep
	Changes  []diffLine
	Problems []string
}

type planStep struct {
	Group   string
	Effects []mark
}

func planJob(s *submission) (outcome, error) {
	parsed, key, err := s.parseJob()
	if err != nil {
		return outcome{}, err
	}
	var reply struct {
		JobModifyIndex uint64
		Diff           *api.JobDiff
		Annotations    struct{ DesiredTGUpdates map[string]model.GroupUpdates }
		FailedTGAllocs map[string]*model.Shortfall
		Warnings       string
	}
	request := struct {
		Job  *jobspec.Job
		Diff bool
	}{parsed.Job, true}
	if err := s.Ask(onJob("PUT", key, "/plan"), request, &reply); err != nil {
		return outcome{}, err
	}
	p := plan{JobKey: key, Draft: s.draft(), Index: reply.JobModifyIndex, Changes: diffLines(reply.Diff)}
	p.Problems = append(unplaced(reply.FailedTGAllocs), parsed.Warnings...)
	if reply.Warnings != "" {
		p.Problems = append(p.Problems, reply.Warnings)
	}
	for _, group := range slices.Sorted(maps.Keys(reply.Annotations.DesiredTGUpdates)) {
		p.Steps = append(p.Steps, planStep{group, effects(reply.Annotations.DesiredTGUpdates[group])})
	}
	return outcome{Show: view{"plan", p}}, nil
}

func effects(u model.GroupUpdates) (all []mark) {
	add := func(n uint32, t tone, words string) {
		if n > 0 {
			all = append(all, mark{t, fmt.Sprintf("%d %s", n, words)})
		}
	}
	add(u.Place, good, "to place")
	add(u.Canary, busy, "to try as a canary")
	add(u.InPlaceUpdate, busy, "to update in place")
	add(u.DestructiveUpdate, warn, "to replace")
	add(u.Migrate, warn, "to move")
	add(u.Stop, bad, "to stop")
	add(u.Preemptions, bad, "of other jobs to evict")
	add(u.Ignore, idle, "untouched")
	return all
}

// A registration is the body of a request to run a job.
type registration struct {
	Job            *jobspec.Job
	Submission     *api.JobSubmission
	EnforceIndex   bool
	JobModifyIndex uint64
}

func runJob(s *submission) (outcome, error) {
	index, err := s.whole("index")
	if err != nil || s.Get("draft") != s.draft() {
		return outcome{}, model.Conflictf("The job was edited after its plan. Plan it again.")
	}
	parsed, key, err := s.parseJob()
	if err != nil {
		return outcome{}, err
	}
	err = s.Ask(onJob("PUT", key, ""), registration{parsed.Job, parsed.Submission, true, index}, nil)
	if err != nil && strings.Contains(err.Error(), api.RegisterEnforceIndexErrPrefix) {
		err = model.Conflictf("Somebody has changed the job since this plan. Plan it again.")
	}
	then := jobURL(key)
	if region := parsed.Job.Region; region != nil && *region != "global" && *region != s.ui.config.Region && !s.admitted.URL.Query().Has("region") {
		then += "?region=" + escape(*region)
	}
	return outcome{Toast: "Submitted " + key.JobID, Go: then}, err
}
