package simulate_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/simulate"
)

const twoNodes = `[
{"ID": "11111111-2222-3333-4444-555555555555", "SecretID": "hush", "Name": "old", "Datacenter": "ams",
 "Status": "ready", "Meta": {"rack": "r7"}, "Drivers": {"exec": {"Detected": true, "Healthy": true}},
 "ReservedResources": {"Memory": {"MemoryMB": 24}},
 "NodeResources": {"Cpu": {"CpuShares": 4000}, "Memory": {"MemoryMB": 1024}, "Disk": {"DiskMB": 9},
  "Networks": [{"Mode": "bridge", "IP": ""}, {"Mode": "host", "Device": "eth1", "IP": "192.0.2.7", "MBits": 100}]}},
{}
]`

func TestLoad(t *testing.T) {
	nodes, err := simulate.Load([]byte(twoNodes))
	if err != nil {
		t.Fatal(err)
	}
	type facts struct {
		Name, Datacenter, Pool, Rack, IP string
		Drivers                          int
		model.Capacity
	}
	for i, want := range []facts{
		{"old", "ams", "default", "r7", "192.0.2.7", 1, model.Capacity{CPU: 4000, MemoryMB: 1000, DiskMB: 9}},
		{"sim-1", "dc1", "default", "", "127.1.0.2", 3, model.Capacity{CPU: 20000, MemoryMB: 32768, DiskMB: 500000}},
	} {
		n := nodes[i]
		address, _ := n.Address("")
		if got := (facts{n.Name, n.Datacenter, n.NodePool, n.Meta.Get("rack"), address.Address, len(n.Drivers), n.Capacity()}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if nodes[0].ID.Short() != "11111111" || nodes[0].Secret != "hush" || nodes[1].Secret == "" {
		t.Error("an ID or a secret is wrong")
	}
	again, err := simulate.Load([]byte("\ufeff" + strings.ReplaceAll(twoNodes, "\n", "\r\n")))
	if err != nil || !reflect.DeepEqual(again, nodes) {
		t.Errorf("the same file saved on Windows gave %+v, %v", again, err)
	}
}

func TestLoadNamesTheFault(t *testing.T) {
	for file, want := range map[string]string{
		``:                                "must be a JSON array",
		`{"Name": "a"}`:                   "must be a JSON array",
		`[]`:                              "is empty",
		`[{}] [{}]`:                       "text follows",
		`[{}, {`:                          "entry 2: ",
		`[{}, null]`:                      "entry 2: null is not a node",
		`[{}, {"ID": "seven"}]`:           `"seven" is not a UUID`,
		`[{"Name": "a"}, {"Name": "a"}]`:  `entry 2: node "a" is the same node as entry 1`,
		`[{"NodePool": "all"}]`:           `entry 1: node "sim-0" cannot be in the pool "all"`,
		`[{"NodeResources": {"Cpu": 4}}]`: "/0/NodeResources/Cpu",
		`[{"NodeResources": {"Disk": {"DiskMB": -1}}}]`: "less CPU, memory or disk than it reserves",
	} {
		if _, err := simulate.Load([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func TestGenerate(t *testing.T) {
	nodes := simulate.Generate(1000)
	ids, ips, sizes, racks := map[model.ID]bool{}, map[string]bool{}, map[model.Capacity]bool{}, map[string]bool{}
	for _, node := range nodes {
		if err := node.Validate(); err != nil {
			t.Fatal(err)
		}
		address, _ := node.Address("")
		ids[node.ID], ips[address.Address], sizes[node.Capacity()], racks[node.Meta.Get("rack")] = true, true, true, true
	}
	if len(ids) != 1000 || len(ips) != 1000 || len(sizes) != 12 || len(racks) != 25 {
		t.Errorf("got %d IDs, %d addresses, %d sizes and %d racks", len(ids), len(ips), len(sizes), len(racks))
	}
	if !reflect.DeepEqual(simulate.Generate(10), nodes[:10]) {
		t.Error("a larger fleet does not start with the smaller one")
	}
}
