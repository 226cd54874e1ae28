package test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// twoRegions starts a server in each of "east", which is authoritative, and "west".
func twoRegions(t *testing.T) (east, west *member, ofWest *region) {
	const config = "server {\n bootstrap_expect = 1\n authoritative_region = \"east\"\n}"
	east, ofWest = newRegion(t, "east", config).addServer(""), newRegion(t, "west", config)
	west = ofWest.addServer("")
	_, err := west.API.Agent().Join(east.gossip())
	must(t, err)
	for _, server := range []*member{east, west} {
		eventually(t, func() error {
			if regions, err := server.API.Regions().List(); len(regions) != 2 {
				return fmt.Errorf("the regions are %v: %w", regions, err)
			}
			return nil
		})
	}
	return east, west, ofWest
}

const poolNames = "{{range .}}{{.Name}}:{{.Description}} {{end}}"

func awaitPools(m *member, want string) {
	m.await(want+"\n", "node", "pool", "list", "-filter", `Name != "all" and Name != "default"`, "-t", poolNames)
}

func awaitNamespaces(m *member, want string) {
	m.await(want+"\n", "namespace", "list", "-filter", `Name != "default"`, "-t", poolNames)
}

func TestRegionsSharePoolsAndNamespaces(t *testing.T) {
	t.Parallel()
	east, west, ofWest := twoRegions(t)

	// Either region takes a write, and both come to have it.
	must(t, west.write("a", "1"))
	must(t, east.write("b", "2"))
	_, err := west.API.Namespaces().Register(&api.Namespace{
		Name: "team", Description: "3", NodePoolConfiguration: &api.NamespaceNodePoolConfiguration{Default: "a", Allowed: []string{}},
	}, nil)
	must(t, err)
	for _, server := range []*member{east, west} {
		awaitPools(server, "a:1 b:2 ")
		awaitNamespaces(server, "team:3 ")
	}
	copied, _, err := west.API.Namespaces().Info("team", nil)
	if must(t, err); copied.NodePoolConfiguration.Allowed == nil {
		t.Error("the copy of a namespace that allows no other pool allows all")
	}

	// A pool that a node brings to the west stays, and the east learns of it.
	ofWest.start(fmt.Sprintf("client {\n enabled = true\n node_pool = \"edge\"\n servers = [%q]\n}", west.rpc()))
	awaitPools(east, "a:1 b:2 edge: ")
	must(t, east.write("edge", "4"))
	awaitPools(west, "a:1 b:2 edge:4 ")

	registerIdle(t, west.agent, "team", "", "job")
	registerIdle(t, east.agent, "default", "a", "job")
	_, err = east.API.NodePools().Delete("edge", nil)
	refusedWith(t, err, `node pool "edge" has nodes in regions: [west]`)
	_, err = west.API.NodePools().Delete("a", nil)
	refusedWith(t, err, `node pool "a" has non-terminal jobs in regions: [east west]`)
	_, err = east.API.Namespaces().Delete("team", nil)
	refusedWith(t, err, `namespace "team" has non-terminal jobs in regions: [west]`)

	_, _, err = west.API.Jobs().Deregister("job", false, &api.WriteOptions{Namespace: "team"})
	must(t, err)
	must(t, west.command("", "namespace", "delete", "team").Run())
	must(t, west.command("", "node", "pool", "delete", "b").Run())
	awaitNamespaces(west, "")
	awaitPools(west, "a:1 edge:4 ")
}

func TestARegionThatIsAwayLosesNothing(t *testing.T) {
	t.Parallel()
	east, west, _ := twoRegions(t)
	must(t, east.write("a", "1"))
	awaitPools(west, "a:1 ")

	// The west might use the pool, whether or not gossip has yet noticed its end.
	west.Kill()
	_, err := east.API.NodePools().Delete("a", nil)
	refusedWith(t, err, `cannot ask region "west"`)
	must(t, east.write("b", "2"))
	west.Start()
	awaitPools(west, "a:1 b:2 ")

	type status struct{ LastSuccess, LastError time.Time }
	awaitStatus := func(failing bool) {
		eventually(t, func() error {
			var reply struct{ Tables map[string]status }
			_, err := west.API.Raw().Query("/v1/operator/replication", &reply, nil)
			if pools := reply.Tables["node-pools"]; pools.LastSuccess.IsZero() || pools.LastError.After(pools.LastSuccess) != failing {
				return errors.Join(fmt.Errorf("the status is %+v", reply), err)
			}
			return nil
		})
	}
	awaitStatus(false)
	east.Kill()
	awaitStatus(true)
	awaitPools(west, "a:1 b:2 ")
	registerIdle(t, west.agent, "default", "b", "job")
	east.Start()
	awaitStatus(false)
}
