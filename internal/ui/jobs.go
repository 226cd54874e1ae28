package ui

import (
	"slices"
)

func jobListPages() []page {
	return []page{
		{Path: "/ui/jobs", Allow: like(nomad("GET /v1/jobs?namespace=*")), Show: show("jobs", listJobs)},
	}
}

func listJobs(v *visit) (listing[jobState], error) {
	v.Head.Title = "Jobs"
	v.offer(runAJob())

	f := v.filters("Filter jobs")
	inNamespace := v.choose(f, "namespace", "All namespaces", v.namespaces()...)
	inPool := v.choose(f, "pool", "All pools", v.pools()...)
	ofType := v.choose(f, "type", "All types", "service", "batch", "system", "sysbatch")
	inState := v.choose(f, "status", "All statuses", jobStatuses()...)
	jobs := slices.DeleteFunc(v.jobStates(), func(j jobState) bool {
		hidden := j.ParentID != "" && f.Text == "" // children are on their parent's page
		return hidden || !inNamespace(j.Namespace) || !inPool(j.NodePool) || !ofType(string(j.Type)) || !inState(j.Mark.Text) || !f.match(j.ID, j.Name)
	})
	sortByUrgency(jobs, func(j jobState) mark { return j.Mark })
	return list(v, f, jobs, itself, empty{
		Icon: "boxes", Title: "No jobs yet", Text: "A job says what to run, and how many of it.",
		Command: "muster job init && muster job run example.nomad.hcl",
	}), nil
}
