//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// typical is the median time of work, in milliseconds, over as many of 201 runs as begin within a second.
func typical(name string, work func()) figure {
	var times []float64
	for began := time.Now(); len(times) < 201 && time.Since(began) < time.Second; {
		times = append(times, 1000*seconds(work))
	}
	return figure{name, median(times), "ms"}
}

// A request is a method and a path with placeholders, and the body for each time that it is made.
type request struct {
	line string
	body func(n int) any
}

func gets(paths string) (requests []request) {
	for path := range strings.FieldsSeq(paths) {
		requests = append(requests, request{line: "GET " + path})
	}
	return requests
}

func (a api) timeRequests(names *strings.Replacer, requests []request) (figures []figure) {
	for _, r := range requests {
		method, path, _ := strings.Cut(names.Replace(r.line), " ")
		n := 0
		figures = append(figures, typical(r.line, func() {
			var body any
			if n++; r.body != nil {
				body = r.body(n)
			}
			must(a.call(method, path, body, nil))
		}))
	}
	return figures
}

// timeCommands runs each side's own CLI against its own agent.
func (s *system) timeCommands(program string, a api, names *strings.Replacer, lines string) (figures []figure) {
	for line := range strings.SplitSeq(lines, ",") {
		line = strings.TrimSpace(line)
		figures = append(figures, typical(program+" "+line, func() {
			command := exec.Command(s.program(program), strings.Fields(names.Replace(line))...)
			command.Env = append(os.Environ(), "NOMAD_ADDR="+string(a), "CONSUL_HTTP_ADDR="+string(a))
			if said, err := command.CombinedOutput(); err != nil {
				panic(fmt.Sprintf("%s: %v: %.500s", line, err, said))
			}
		}))
	}
	return figures
}

const jobFile = `job "probe" {
  group "g" {
    task "t" {
      driver = "exec"
      config { command = "/bin/true" }
    }
  }
}
`

// schedulerSmall times the scheduler's interfaces with 20 allocations on one real node.
func schedulerSmall(s *system) []figure {
	node := s.worker()
	for i := range 10 {
		job := processJob(fmt.Sprint("job-", i), "service", 2, "/bin/sleep", "1d")
		node.submit(job)
		node.awaitRunning(job["ID"].(string), 2)
	}
	figures, names := s.timeScheduler(node)
	figures = append(figures, node.timeRequests(names, gets(`/v1/client/stats /v1/client/allocation/ALLOC/stats /v1/client/fs/ls/ALLOC
		/v1/client/fs/logs/ALLOC?task=t&type=stdout&plain=true /v1/client/metadata`))...)
	return append(figures, s.timeCommands("nomad", node.api, names, "alloc status ALLOC, alloc logs ALLOC, alloc fs ALLOC, alloc exec -i=false ALLOC true, node status NODE")...)
}

// schedulerLarge times them with 50,000 allocations on 5,000 nodes.
func schedulerLarge(s *system) []figure {
	figures, _ := s.timeScheduler(s.place(s.scaled(100), 500, nil).server)
	return figures
}

func (s *system) timeScheduler(a *agent) ([]figure, *strings.Replacer) {
	var allocs []struct{ ID, NodeID, EvalID string }
	var deployment struct{ ID string }
	ok(a.get("/v1/job/job-1/allocations", &allocs))
	ok(a.get("/v1/job/job-1/deployment", &deployment))
	var stored object
	ok(a.get("/v1/job/job-1", &stored))
	ok(os.WriteFile(s.dir+"/probe.hcl", []byte(jobFile), 0o600))
	names := strings.NewReplacer("JOB", "job-1", "ALLOC", allocs[0].ID, "NODE", allocs[0].NodeID, "EVAL", allocs[0].EvalID, "DEPLOYMENT", deployment.ID, "DIR", s.dir)
	always := func(body object) func(int) any { return func(int) any { return body } }

	figures := s.timePages(a.api, names)
	figures = append(figures, a.timeRequests(names, append([]request{
		{"PUT /v1/var/probe", func(n int) any { return object{"Items": object{"n": fmt.Sprint(n)}} }},
		{"PUT /v1/namespace/probe", func(n int) any { return object{"Name": "probe", "Description": fmt.Sprint(n)} }},
		{"PUT /v1/node/pools", func(n int) any { return object{"Name": "probe", "Description": fmt.Sprint(n)} }},
		{"PUT /v1/jobs/parse", always(object{"JobHCL": jobFile})},
		{"PUT /v1/validate/job", always(object{"Job": stored})},
		{"PUT /v1/job/JOB/plan", always(object{"Job": stored, "Diff": true})},
		{"PUT /v1/jobs", always(object{"Job": stored})},
		{"PUT /v1/job/JOB/evaluate", always(object{"JobID": "job-1"})},
		{"PUT /v1/search", always(object{"Prefix": "a1", "Context": "all"})},
		{"PUT /v1/search/fuzzy", always(object{"Text": "job-1", "Context": "all"})},
	}, gets(`/v1/jobs /v1/jobs/statuses /v1/job/JOB /v1/job/JOB/summary /v1/job/JOB/allocations /v1/job/JOB/evaluations /v1/job/JOB/versions
		/v1/job/JOB/deployments /v1/job/JOB/deployment /v1/job/JOB/scale /v1/job/JOB/services
		/v1/allocations /v1/allocations?per_page=50 /v1/allocations?filter=JobID==%22JOB%22 /v1/allocations?prefix=a1 /v1/allocation/ALLOC
		/v1/nodes /v1/nodes?resources=true /v1/node/NODE /v1/node/NODE/allocations /v1/node/pools /v1/node/pool/default/nodes /v1/node/pool/default/jobs
		/v1/evaluations /v1/evaluation/EVAL /v1/evaluation/EVAL/allocations /v1/deployments /v1/deployment/DEPLOYMENT /v1/deployment/allocations/DEPLOYMENT
		/v1/namespaces /v1/vars /v1/var/probe /v1/services /v1/scaling/policies /v1/regions /v1/status/leader /v1/agent/self /v1/agent/members /v1/agent/health
		/v1/metrics /v1/operator/raft/configuration /v1/operator/autopilot/health /v1/operator/scheduler/configuration /.well-known/jwks.json`)...))...)
	return append(figures, s.timeCommands("nomad", a.api, names, `version, job status, job status JOB, job inspect JOB, job history JOB, job allocs JOB,
		job validate DIR/probe.hcl, job run -detach DIR/probe.hcl, node status, deployment list, deployment status DEPLOYMENT, eval list, eval status EVAL,
		server members, var get probe, namespace list, node pool list, operator raft list-peers`)...), names
}
