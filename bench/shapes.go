//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"
)

func idleGroup(name string, count, memory int) object {
	return object{"Name": name, "Count": count, "Tasks": []object{{
		"Name": "t", "Driver": "exec", "Config": object{"command": "/bin/sleep"}, "Resources": object{"CPU": 10, "MemoryMB": memory},
	}}}
}

// shapes times jobs that are unlike those of the other scenarios: on 500 registered nodes, until all is placed.
func shapes(s *system) (figures []figure) {
	server := s.server(0, 1, false)
	server.awaitLeader()
	nodes := s.fleet(server, s.scaled(500))
	ok(server.put("/v1/operator/scheduler/configuration", object{"SchedulerAlgorithm": "binpack", "PreemptionConfig": object{"ServiceSchedulerEnabled": true}}))
	place := func(name string, want int, job object) {
		job["ID"] = strings.ReplaceAll(name, " ", "-")
		figures = append(figures, figure{name, seconds(func() {
			server.submit(job)
			server.awaitSummary(job["ID"].(string), func(s summary) bool {
				placed := 0
				for _, group := range s.Summary {
					placed += group.Starting
				}
				return placed == want
			})
		}), "s"})
	}

	var groups []object
	for i := range s.scaled(300) {
		groups = append(groups, idleGroup(fmt.Sprint("g", i), 2, 16))
	}
	place("many groups", 2*len(groups), object{"TaskGroups": groups})

	wordy := idleGroup("g", s.scaled(500), 16)
	wordy["Tasks"].([]object)[0]["Templates"] = []object{{"DestPath": "local/big", "EmbeddedTmpl": strings.Repeat("a line of settings\n", 25_000)}}
	place("a big template", s.scaled(500), object{"TaskGroups": []object{wordy}})
	place("a system job", len(nodes), object{"Type": "system", "TaskGroups": []object{idleGroup("g", 1, 16)}})

	const size = 24 << 10
	full := 0
	for _, node := range nodes {
		var held []struct{ ID string }
		ok(server.get(fmt.Sprint("/v1/node/", node["ID"], "/allocations"), &held))
		full += (node["NodeResources"].(object)["Memory"].(object)["MemoryMB"].(int) - 16*len(held)) / size
	}
	place("filling the fleet", full, object{"Priority": 10, "TaskGroups": []object{idleGroup("g", full, size)}})
	place("preemption", s.scaled(200), object{"Priority": 90, "TaskGroups": []object{idleGroup("g", s.scaled(200), size)}})
	return figures
}

// deployment times a rolling update of 20 real tasks, five at a time.
func deployment(s *system) []figure {
	node := s.worker()
	roll := func(version int) {
		job := processJob("web", "service", s.scaled(20), "/bin/sleep", fmt.Sprint(version+1, "d"))
		job["Update"] = object{"MaxParallel": 5, "MinHealthyTime": 100 * time.Millisecond}
		node.submit(job)
		await("the deployment", func() bool {
			var d struct {
				JobVersion int
				Status     string
			}
			return node.get("/v1/job/web/deployment", &d) == nil && d.JobVersion == version && d.Status == "successful"
		})
	}
	roll(0)
	return []figure{{"rolled out", seconds(func() { roll(1) }), "s"}}
}
