package test

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

var (
	overloadFiles = flag.Int("overload.files", 512, "the overloaded agent's limit of open files; each flood has more callers")
	overloadStall = flag.Bool("overload.stall", false, "also wait out the minute that a stalled client is given")
)

const bothFaces = "\ndiscovery {\n enabled = true\n ports {\n http = 0\n dns = 0\n }\n}\n"

// startWithFewFiles starts a server and node that has both faces, and a task that has printed.
func startWithFewFiles(t *testing.T) (m *member, alloc string) {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		t.Skip("needs /proc to count the agent's open files")
	}
	a := startAgent(t, durable+bothFaces)
	a.Stop()
	a.program, a.args = "/bin/sh", append([]string{"-c", fmt.Sprintf(`ulimit -n %d; exec "$0" "$@"`, *overloadFiles), binary}, a.args...)
	a.Start()
	m = &member{agent: a}
	return m, run(t, m, "talker")
}

func (a *agent) openFiles() int {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", a.process.Process.Pid))
	must(a.t, err)
	return len(files)
}

// A crowd is raw connections, which say what the test tells them and no more.
type crowd []net.Conn

// join connects to each URL in rotation, and says the same on each connection.
func (c *crowd) join(t *testing.T, count int, say string, urls ...string) {
	for i := range count {
		conn, err := net.Dial("tcp", strings.TrimPrefix(urls[i%len(urls)], "http://"))
		must(t, err)
		*c = append(*c, conn)
		_, _ = io.WriteString(conn, say) // it may have been turned away
	}
}

func (c *crowd) leave() {
	for _, conn := range *c {
		_ = conn.Close()
	}
	*c = nil
}

func getLine(path string) string {
	return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\nX-Muster-Key: key\r\n\r\n"
}

// knock makes a request on a new connection, and passes if the reply has the status.
func knock(url, path string, status int) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	reply, err := client.Get(url + path) //nolint:noctx // the client has a timeout
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != status || status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") == "" {
		return fmt.Errorf("%s has %s and the header %v", path, reply.Status, reply.Header)
	}
	return nil
}

func TestOverloadIsShedAndPasses(t *testing.T) {
	t.Parallel()
	a, alloc := startWithFewFiles(t)
	scheduler, discovery, many := a.URL, a.DiscoveryURL(), *overloadFiles*11/10
	everyDoor := func(status int) {
		eventually(t, func() error {
			return errors.Join(knock(scheduler, "/v1/jobs", status), knock(scheduler, "/ui/", status), knock(discovery, "/v1/catalog/nodes", status))
		})
	}
	var callers crowd
	defer callers.leave()
	atRest := a.openFiles()
	recovers := func() {
		callers.leave()
		everyDoor(http.StatusOK)
		awaitValue(t, true, func() bool { return a.openFiles() < atRest+20 })
	}

	t.Log("idle connections give way")
	callers.join(t, many, getLine("/v1/status/leader"), scheduler, discovery)
	everyDoor(http.StatusOK)
	recovers()

	t.Log("so do those that never finish a header")
	callers.join(t, many, "GET /ui/ HTTP/1.1\r\nHost: local", scheduler, discovery)
	everyDoor(http.StatusOK)
	recovers()

	t.Log("and those that never say who they are on the agents' ports")
	members, err := a.API.Agent().Members()
	must(t, err)
	callers.join(t, 2*many, "", a.RPC, fmt.Sprint(members.Members[0].Addr, ":", members.Members[0].Port))
	require.Less(t, a.openFiles(), *overloadFiles*7/8)
	everyDoor(http.StatusOK)
	recovers()

	for _, flood := range []struct{ url, say string }{
		{scheduler, getLine("/v1/namespaces?index=999999")},
		{discovery, getLine("/v1/kv/key?index=999999")},
		{scheduler, getLine("/v1/event/stream")},
		{scheduler, getLine("/v1/client/fs/logs/" + alloc + "?task=main&type=stdout&follow=true")},
		{discovery, "PUT /v1/kv/key HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nslow"},
	} {
		t.Logf("a flood of %q", flood.say)
		callers.join(t, many, flood.say, flood.url)
		eventually(t, func() error {
			callers.join(t, 4, flood.say, flood.url) // in place of any that were closed as idle
			return errors.Join(knock(scheduler, "/ui/", http.StatusServiceUnavailable), knock(discovery, "/v1/catalog/nodes", http.StatusServiceUnavailable))
		})
		recovers()
	}

	t.Log("large bodies that never end leave room for small ones")
	const size = 8 << 20
	callers.join(t, 34, fmt.Sprintf("PUT /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat(" ", size-1)), scheduler)
	refusals := make(chan int, len(callers))
	for _, conn := range callers {
		go func() {
			if reply, err := http.ReadResponse(bufio.NewReader(conn), nil); err == nil {
				refusals <- reply.StatusCode
				_ = reply.Body.Close()
			}
		}()
	}
	awaitValue(t, true, func() bool { return len(refusals) > 0 })
	require.Equal(t, http.StatusServiceUnavailable, <-refusals)
	must(t, a.write("small", "fits"))
	recovers()
	_, err = registerBulky(a.agent, "bulky", 900<<10)
	must(t, err)

	t.Log("clients that read nothing hold up nobody")
	callers.join(t, 64, strings.Repeat(getLine("/v1/job/bulky/submission?version=0"), 16), scheduler)
	everyDoor(http.StatusOK)
	run(t, a, "afterwards")
	if *overloadStall {
		callers.join(t, 64, "GET /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nunread", scheduler)
		time.Sleep(time.Minute)
		awaitValue(t, true, func() bool { return a.openFiles() < atRest+20 })
	}
	for _, harm := range []string{"too many open files", "missed their heartbeats", "request failed"} {
		require.NotContains(t, a.Log(), harm)
	}
}

func TestMoreNodesThanOpenFilesLeaveTheServerWorking(t *testing.T) {
	t.Parallel()
	a, _ := startWithFewFiles(t)
	a.simulateNodes(t, *overloadFiles*11/10)
	awaitValue(t, true, func() bool { return strings.Contains(a.Log(), "turning nodes away") })

	must(t, a.write("small", "fits"))
	must(t, knock(a.URL, "/v1/operator/snapshot", http.StatusOK))
	require.NotContains(t, a.Log(), "too many open files")
}

// Each read has a longer list to send than the last.
func TestFloodOfDispatchesAndReadsCausesNoElection(t *testing.T) {
	t.Parallel()
	r := startRegion(t, "server { raft_multiplier = 10 }", "", "", "")
	leader := r.leader()
	node := r.addNode(leader)
	term := func() string {
		self, err := leader.API.Agent().Self()
		must(t, err)
		return self.Stats["raft"]["term"]
	}
	before, parent := term(), sleeper("parent")
	require.NotEmpty(t, before)
	parent.Type, parent.ParameterizedJob, parent.Datacenters = new("batch"), new(api.ParameterizedJobConfig), []string{"nowhere"}
	leader.submitJob(parent)

	var readers crowd
	var flood, reading sync.WaitGroup
	defer reading.Wait()
	defer readers.leave()
	readers.join(t, *overloadFiles/2, strings.Repeat(getLine("/v1/jobs"), 4), leader.URL, node.URL)
	for _, conn := range readers {
		reading.Go(func() { _, _ = io.Copy(io.Discard, conn) })
	}
	taken := make(chan string, *overloadFiles)
	for i := range cap(taken) {
		flood.Go(func() {
			reply, _, err := r.servers[i%3].API.Jobs().Dispatch("parent", nil, bytes.Repeat([]byte{byte(i)}, 16<<10), "", nil)
			if err == nil {
				taken <- reply.DispatchedJobID
			} else if !strings.Contains(err.Error(), "503") {
				t.Errorf("a dispatch ended with %v", err)
			}
		})
	}
	flood.Wait()
	awaitValue(t, 1+len(taken), func() int {
		jobs, _, _ := leader.API.Jobs().List(nil) // it may be shed
		return len(jobs)
	})
	run(t, node, "afterwards")
	require.Equal(t, before, term())
	require.NotContains(t, leader.Log(), "missed their heartbeats")
}
