//go:build linux

package main

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A gauge is something that must not grow with the work done.
type gauge struct {
	name, unit string
	read       func() float64
	// It may end at most this many times its early level, plus slack.
	growth, slack float64
}

// soak: deployments and batch work on isolated tasks, for 30 minutes. It fails if anything keeps growing or is left behind.
func soak(s *system) []figure {
	cgroup := fmt.Sprint("muster-", filepath.Base(s.dir))
	defer func() { // what a failure leaves
		s.stop()
		for _, dir := range slices.Backward(cgroupsOf(cgroup)) {
			_ = os.Remove(dir)
		}
	}()
	node, dir := s.soakNode(cgroup), filepath.Join(s.dir, "server0")
	gauges := []gauge{
		{"live heap", "MiB", func() float64 { return node.profiled("heap?gc=1&debug=1", `# HeapAlloc = (\d+)`) / (1 << 20) }, 1.1, 2},
		{"memory", "MiB", memoryMiB, 1.25, 48}, // the collector lets 32 MiB of garbage gather
		{"descriptors", "", descriptors, 1, 5},
		{"goroutines", "", func() float64 { return node.profiled("goroutine?debug=1", `total (\d+)`) }, 1, 5},
		{"disk but for the log", "MiB", func() float64 { return diskMiB(dir) - diskMiB(dir+"/server/log") }, 1.1, 4},
		{"the log on disk", "MiB", func() float64 { return diskMiB(dir + "/server/log") }, 1, 128}, // it is cut a segment at a time
		{"processes", "", func() float64 { return float64(len(started())) }, 1, 0},
		{"mounts", "", func() float64 { return lines("cat /proc/mounts") }, 1, 0},
		{"cgroups", "", func() float64 { return float64(len(cgroupsOf(cgroup))) }, 1, 0},
		{"network devices", "", func() float64 { return lines("ip -o link") }, 1, 0},
		{"firewall rules", "", func() float64 { return lines("nft list ruleset; iptables-save") }, 1, 0},
	}

	began, length, rounds := time.Now(), time.Duration(s.scale*float64(30*time.Minute)), 0
	workUntil := func(elapsed time.Duration) {
		for first := true; first || time.Since(began) < elapsed; first, rounds = false, rounds+1 {
			soakRound(node, rounds)
		}
	}
	workUntil(length / 5) // caches and pools fill
	await("the allocations' folders to go", func() bool { return len(must(filepath.Glob(dir+"/alloc/*-*"))) == 0 })
	time.Sleep(2 * time.Second)
	early := make([]float64, len(gauges))
	for i, g := range gauges {
		early[i] = g.read()
	}
	workUntil(length)

	var figures []figure
	var grown []string
	for i, g := range gauges {
		limit, now := early[i]*g.growth+g.slack, g.read()
		for deadline := time.Now().Add(30 * time.Second); now > limit && time.Now().Before(deadline); now = g.read() {
			time.Sleep(time.Second) // the last round may still be on its way out
		}
		if now > limit {
			grown = append(grown, fmt.Sprintf("%s from %.1f to %.1f", g.name, early[i], now))
		}
		figures = append(figures, figure{g.name + ", early", early[i], g.unit}, figure{g.name + ", at the end", now, g.unit})
	}
	if len(grown) > 0 {
		log.Print(node.profile("goroutine?debug=1"))
		panic(fmt.Sprintf("in %d rounds these grew: %s", rounds, strings.Join(grown, "; ")))
	}
	return append(figures, figure{"rounds", float64(rounds), ""})
}

// soakNode starts a server and node whose machine has one network device, and a /run of its own.
func (s *system) soakNode(cgroup string) *agent {
	ok(syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""))
	ok(os.Chmod(s.dir, 0o755)) // tasks are not root
	lines("ip link add lan type veth peer name far; ip address add 10.9.0.1/24 dev lan; ip link set lan up; ip link set far up")
	a := s.serverAt(0, 1, object{"event_buffer_size": 100})
	a.args = append(a.args, "-config", s.file("client.json", object{"client": object{
		"enabled": true, "network_interface": "lan", "cpu_total_compute": 100000, "memory_total_mb": 100000, "cgroup_parent": cgroup,
	}}))
	s.spawn(a).awaitLeader()
	a.awaitNodes(1)
	return a
}

// soakRound deploys a service and updates it while batch work runs, and then removes both. Each round has new names.
func soakRound(node *agent, round int) {
	const instances, children = 3, 10
	isolated := func(id, kind string, count int, command string, args ...string) (job, group object) {
		job = processJob(id, kind, count, command, args...)
		group = job["TaskGroups"].([]object)[0]
		group["Tasks"].([]object)[0]["Driver"] = "exec"
		return job, group
	}
	service, batch := fmt.Sprint("service", round), fmt.Sprint("batch", round)
	parent, _ := isolated(batch, "batch", 1, "/bin/echo", "done")
	parent["ParameterizedJob"] = object{}
	node.submit(parent)
	for version := range 2 {
		job, group := isolated(service, "service", instances, "/bin/sleep", fmt.Sprint(version+1, "d"))
		group["Networks"] = []object{{"Mode": "bridge", "DynamicPorts": []object{{"Label": "http", "To": 8080}}}}
		group["Services"] = []object{{"Name": service, "PortLabel": "http", "Provider": "nomad"}}
		group["Update"] = object{"MaxParallel": 2, "MinHealthyTime": 100 * time.Millisecond, "HealthCheck": "task_states"}
		node.submit(job)
		each(children/2, func(int) { ok(node.put("/v1/job/"+batch+"/dispatch", object{"JobID": batch})) })
		await("the deployment", func() bool {
			time.Sleep(50 * time.Millisecond)
			var d struct {
				Status     string
				JobVersion int
			}
			if ok(node.get("/v1/job/"+service+"/deployment", &d)); d.Status == "failed" {
				panic("the deployment of " + service + " failed")
			}
			return d.Status == "successful" && d.JobVersion == version
		})
	}
	node.awaitSummary(batch, func(s summary) bool { return s.Children.Dead == children })
	var allocs []struct{ ID, ClientStatus string }
	ok(node.get("/v1/allocations", &allocs))
	for _, alloc := range allocs {
		if alloc.ClientStatus == "failed" {
			panic("allocation " + alloc.ID + " failed")
		}
	}
	must(node.call("DELETE", "/v1/job/"+service, nil, nil))
	must(node.call("DELETE", "/v1/job/"+batch, nil, nil))
	await("all to be collected", func() bool {
		time.Sleep(50 * time.Millisecond)
		var jobs []struct{}
		ok(node.put("/v1/system/gc", nil))
		ok(node.put("/v1/client/gc", nil))
		ok(node.get("/v1/jobs", &jobs))
		return len(jobs) == 0
	})
}

func (a api) profile(name string) string {
	reply := must(client.Get(string(a) + "/debug/pprof/" + name)) //nolint:bodyclose // it is, below
	defer reply.Body.Close()
	return string(must(io.ReadAll(reply.Body)))
}

// profiled picks a number out of a profile.
func (a api) profiled(name, pattern string) float64 {
	return must(strconv.ParseFloat(regexp.MustCompile(pattern).FindStringSubmatch(a.profile(name))[1], 64))
}

// descriptors counts those of the agent and its supervisor, but for this program's own connections.
func descriptors() float64 {
	client.CloseIdleConnections()
	time.Sleep(200 * time.Millisecond)
	count := 0
	for _, pid := range started() {
		files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // it may have ended
		count += len(files)
	}
	return float64(count)
}

func diskMiB(dir string) float64 {
	kiB, _, _ := strings.Cut(string(must(exec.Command("du", "-sk", dir).Output())), "\t")
	return must(strconv.ParseFloat(kiB, 64)) / 1024
}

// lines runs a script, and counts what it prints.
func lines(script string) float64 {
	return float64(strings.Count(string(must(exec.Command("sh", "-ec", script).Output())), "\n"))
}

// cgroupsOf lists a parent in each hierarchy, and then all that is under it.
func cgroupsOf(parent string) (dirs []string) {
	for _, top := range append(must(filepath.Glob("/sys/fs/cgroup/*/"+parent)), "/sys/fs/cgroup/"+parent) {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	return dirs
}
