package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/why"
)

func jobPages() []page {
	return []page{
		// Findings tell of time, such as when an allocation will be replaced.
		{Path: "/ui/jobs/{job}", Allow: mayReadJob, Show: ofJob("job", readJob), Every: 10 * time.Second},
		{Path: "/ui/jobs/{job}/allocations", Allow: mayReadJob, Show: ofJob("allocs", readJobAllocs)},
		{Path: "/ui/jobs/{job}/versions", Allow: mayReadJob, Show: ofJob("versions", readVersions)},
		{Path: "/ui/jobs/{job}/deployments", Allow: mayReadJob, Show: ofJob("deployments", readDeployments)},
		{Path: "/ui/jobs/{job}/evaluations", Allow: mayReadJob, Show: ofJob("evals", readJobEvals)},
		{Path: "/ui/jobs/{job}/definition", Allow: mayReadJob, Show: ofJob("definition", readDefinition)},
		{Path: "/ui/jobs/{job}/{rest...}", Allow: anybody, Show: func(v *visit) (view, error) { // Nomad's pages of groups and the like
			return view{}, movedTo(jobURL(v.jobKey()))
		}},
	}
}

// jobKey reads NAME@NAMESPACE, or a name and the parameter `namespace`.
func (v *visit) jobKey() model.JobKey {
	name := v.PathValue("job")
	if at := strings.LastIndex(name, "@"); at >= 0 {
		return model.JobKey{Namespace: name[at+1:], JobID: name[:at]}
	}
	return model.JobKey{Namespace: v.Namespace(), JobID: name}
}

// onJob spells a call on a job. The rest of its path may end with a query.
func onJob(method string, key model.JobKey, rest string) call {
	path, query, _ := strings.Cut(rest, "?")
	c := nomad(method+" /v1/job/%s"+path+"?namespace=%s", key.JobID, key.Namespace)
	if query != "" {
		c.Path += "&" + query
	}
	return c
}

func mayReadJob(v *visit) error { return v.Check(onJob("GET", v.jobKey(), "")) }

func (v *visit) job() (*model.Job, error) {
	key := v.jobKey()
	if job := store.Jobs.Get(v.State, key); job != nil {
		return job, nil
	}
	return nil, model.NotFoundf("The namespace %s has no job %s.", key.Namespace, key.JobID)
}

// A jobFrame is one of a job's tabs, with the dialogs that the buttons above it open.
type jobFrame struct {
	view
	Job *model.Job
}

// ofJob shows one of a job's tabs.
func ofJob[Data any](template string, read func(*visit, jobState) (Data, error)) func(*visit) (view, error) {
	return show("job-frame", func(v *visit) (jobFrame, error) {
		job, err := v.job()
		if err != nil {
			return jobFrame{}, err
		}
		data, err := read(v, v.jobHead(job, template))
		return jobFrame{view{template, data}, job}, err
	})
}

func (v *visit) jobHead(job *model.Job, template string) jobState {
	j, base := stateOf(v.State, job), jobURL(job.Key())
	v.Head = head{Crumbs: v.jobCrumbs(&job.JobSpec), Title: job.ID, Mark: j.Mark}
	v.tabs(link{"Overview", base, template == "job"})
	for _, name := range []string{"Allocations", "Versions", "Deployments", "Evaluations", "Definition"} {
		if path := "/" + strings.ToLower(name); hasTab(job, name) {
			v.tabs(link{name, base + path, strings.HasSuffix(v.Pattern, path)})
		}
	}
	v.offerJobActions(j)
	return j
}

func hasTab(job *model.Job, name string) bool {
	switch name {
	case "Allocations", "Evaluations":
		return !job.IsParent()
	case "Deployments":
		return !job.Type.Finite()
	}
	return true
}

func (v *visit) jobCrumbs(job *model.JobSpec) []link {
	crumbs := []link{{Label: "Jobs", URL: "/ui/jobs"}}
	if job.Namespace != model.DefaultNamespace {
		crumbs = append(crumbs, link{Label: job.Namespace, URL: "/ui/jobs?namespace=" + escape(job.Namespace)})
	}
	if parent, ok := job.Parent(); ok {
		crumbs = append(crumbs, link{Label: parent.JobID, URL: jobURL(parent)})
	}
	return crumbs
}

type jobOverview struct {
	jobState
	Findings   []finding
	Rollout    *rollout
	Moving     *moving
	Groups     []groupRow
	Allocs     []allocRow
	MoreAllocs bool
	Launches   listing[jobState]
}

// A finding is one of why's, with the logs that tell more.
type finding struct {
	why.Finding
	Tone tone
	Logs string
}

type groupRow struct {
	*model.TaskGroup
	Running, Complete int
	Cells             cells
	Scale             *button
}

func readJob(v *visit, j jobState) (jobOverview, error) {
	o := jobOverview{jobState: j, Findings: v.findings(j)}
	if j.IsParent() {
		children := store.Children(v.State, j.Key())
		slices.SortFunc(children, func(a, b *model.Job) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
		o.Launches = list(v, nil, children, func(child *model.Job) jobState { return stateOf(v.State, child) },
			empty{Icon: "play", Title: "No launches", Text: "Each launch is a job of its own, and will be listed here."})
		return o, nil
	}
	allocs := v.allocsOf(j.Job)
	o.Allocs = v.firstAllocs(allocs)
	if d := store.CurrentDeployment(v.State, j.Job); d != nil && (d.Active() || d.Status == model.DeploymentFailed) {
		o.Rollout = v.rollout(j.Job, d)
	}
	o.Moving = v.moving(j.Key())
	o.Groups, o.MoreAllocs = v.groupRows(j, allocs), len(allocs) > allocsOnOverview
	return o, nil
}

func (v *visit) findings(j jobState) (found []finding) {
	if j.Stop {
		return nil // its mark and its button say it
	}
	report := why.Inquiry{State: v.State, Job: j.Job, Now: model.Now(), SeesNodes: v.Grant.Has(acl.NodeScope, acl.Read)}.Report()
	for _, f := range report.Findings {
		one := finding{Finding: f, Tone: warn}
		switch {
		case f.Kind == why.Deployment && j.Deployment != nil:
			continue // it has a panel
		case f.Kind == why.Failure || f.Kind == why.Check:
			one.Tone = bad
		case f.Fix == "":
			one.Tone = busy
		}
		if !f.AllocID.IsZero() && v.May(logsCall(f.AllocID)) {
			one.Logs = allocURL(f.AllocID) + "/logs?type=stderr&task=" + escape(f.Task)
		}
		found = append(found, one)
	}
	return found
}

func (v *visit) groupRows(j jobState, allocs []*model.Alloc) (rows []groupRow) {
	current := map[string][]*model.Alloc{}
	for _, a := range allocs {
		if a.Live() || a.Desired == model.DesiredRun && a.Next.IsZero() {
			current[a.Group] = append(current[a.Group], a)
		}
	}
	for i, group := range j.TaskGroups {
		row := groupRow{TaskGroup: group, Cells: cellsOf(current[group.Name])}
		for _, a := range current[group.Name] {
			switch a.Status {
			case model.AllocRunning:
				row.Running++
			case model.AllocComplete:
				row.Complete++
			}
		}
		if !j.Stop && !j.Type.PerNode() {
			row.Cells.addVacant(group.Count - len(current[group.Name]))
			row.Scale = v.allowed(button{Label: "Scale", Dialog: fmt.Sprint("scale-", i), Call: onJob("PUT", j.Key(), "/scale")})
		}
		rows = append(rows, row)
	}
	return rows
}

// allocsOf leaves out those of a purged job of the same name.
func (v *visit) allocsOf(job *model.Job) []*model.Alloc {
	return slices.DeleteFunc(store.AllocsByJob.List(v.State, job.Key()), func(a *model.Alloc) bool { return !job.Owns(a) })
}

func readJobAllocs(v *visit, j jobState) (listing[allocRow], error) {
	var groups []string
	for _, group := range j.TaskGroups {
		groups = append(groups, group.Name)
	}
	f := v.filters(allocHint)
	inGroup := v.choose(f, "group", "All groups", groups...)
	return v.filteredAllocs(f, slices.DeleteFunc(v.allocsOf(j.Job), func(a *model.Alloc) bool { return !inGroup(a.Group) })), nil
}
