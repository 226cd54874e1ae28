package test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"
)

// startServerAndClient starts two agents. The client's block may have more in it.
func startServerAndClient(t *testing.T, more string) (server, client *agent) {
	server = startAgent(t, "server {\n enabled = true\n bootstrap_expect = 1\n}")
	return server, startAgent(t, fmt.Sprintf(`
client {
  enabled = true
  servers = [%q]
  %s
}
plugin "raw_exec" {
  config { enabled = true }
}`, server.RPC, more))
}

func TestDynamicMetaPlacesWorkAndLasts(t *testing.T) {
	t.Parallel()
	server, client := startServerAndClient(t, `meta { rack = "r1" }
  host_network "inner" {
    cidr           = "127.0.0.0/8"
    reserved_ports = "22"
  }`)
	nodes, _, err := server.API.Nodes().List(nil)
	require.NoError(t, err)
	id := nodes[0].ID
	node, _, err := server.API.Nodes().Info(id, nil)
	require.NoError(t, err)
	require.Equal(t, &api.HostNetworkInfo{Name: "inner", CIDR: "127.0.0.0/8", ReservedPorts: "22"}, node.HostNetworks["inner"])

	require.NoError(t, server.command(`job "work" {
  type = "batch"
  constraint {
    attribute = "${meta.role}"
    value     = "db"
  }
  group "g" {
    network {
      port "p" { host_network = "inner" }
    }
    task "t" {
      driver = "raw_exec"
      config {
        command = "echo"
        args    = ["${meta.role}", "${NOMAD_IP_p}"]
      }
    }
  }
}`, "job", "run", "-detach", "-").Run())
	_, err = server.API.Nodes().Meta().Read("", nil)
	require.ErrorContains(t, err, "needs a node_id")
	_, err = client.API.Nodes().Meta().Read("11111111-1111-1111-1111-111111111111", nil)
	require.ErrorContains(t, err, "Unknown node")
	server.await("", "node", "meta", "apply", "-node-id", id[:8], "-unset", "rack", "role=db")
	server.await("db 127.0.0.1\n", "alloc", "logs", "-job", "work")

	client.Kill()
	client.Start()
	meta, err := client.API.Nodes().Meta().Read("", nil)
	require.NoError(t, err)
	require.Equal(t, map[string]*string{"rack": nil, "role": new("db")}, meta.Dynamic)
	require.NotContains(t, meta.Meta, "rack")
	stats, err := server.API.Nodes().Stats(id, nil)
	require.NoError(t, err)
	require.Less(t, stats.Memory.Available, stats.Memory.Total)
	require.InDelta(t, 100, stats.CPU[0].User+stats.CPU[0].System+stats.CPU[0].Idle, 0.01)
}

func TestTaskFilesUntilCollected(t *testing.T) {
	t.Parallel()
	server, _ := startServerAndClient(t, "")
	require.NoError(t, server.command(batchJob(1, "echo '<html>' > local/page; echo key > secrets/key"), "job", "run", "-detach", "-").Run())
	server.await("complete\n", "job", "allocs", "-t", "{{range .}}{{.ClientStatus}}{{end}}", "work")
	stubs, _, err := server.API.Allocations().List(nil)
	require.NoError(t, err)
	alloc, files := &api.Allocation{ID: stubs[0].ID, NodeID: stubs[0].NodeID}, server.API.AllocFS()

	list, _, err := files.List(alloc, "/", nil)
	require.NoError(t, err)
	require.Equal(t, []string{"alloc", "t"}, []string{list[0].Name, list[1].Name})
	info, _, err := files.Stat(alloc, "t/local/page", nil)
	require.NoError(t, err)
	require.EqualValues(t, 7, info.Size)
	get := func(verb, query string) string {
		reply, err := http.Get(server.URL + "/v1/client/fs/" + verb + "/" + alloc.ID + "?" + query)
		require.NoError(t, err)
		defer reply.Body.Close()
		require.Equal(t, "text/plain; charset=utf-8", reply.Header.Get("Content-Type"))
		text, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		return fmt.Sprint(reply.StatusCode, " ", string(text))
	}
	require.Equal(t, "200 <html>\n", get("cat", "path=t/local/page"))
	require.Equal(t, "200 ht", get("readat", "path=t/local/page&offset=1&limit=2"))
	require.Equal(t, "200 ", get("readat", "path=t/local/page&offset=99"))
	require.Contains(t, get("cat", "path=t/secrets/key"), "403 ")
	require.Contains(t, get("cat", "path=t"), "400 ")

	eventually(t, func() error {
		require.NoError(t, server.API.Nodes().GC(alloc.NodeID, nil))
		if _, _, err := files.List(alloc, "/", nil); err == nil {
			return fmt.Errorf("allocation %s still has its folder", alloc.ID)
		}
		return nil
	})
	require.Contains(t, get("cat", "path=t/local/page"), "404 ")
}
