// Package simulate stands in for a fleet: nodes that speak the real link to a server and run nothing.
package simulate

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/version"
)

// A Node is a machine to pretend to be.
type Node struct {
	model.Fingerprint
	Secret model.Secret
}

const (
	nodesPerRack = 40
	mhzPerCore   = 2500
)

// Generate invents n machines of mixed sizes. Each is the same on every call, whatever n is.
func Generate(n int) []Node {
	random := rand.New(rand.NewPCG(1, 2))
	drivers := healthyDrivers()
	var nodes []Node
	for i := range n {
		name, cores := defaultName(i), 8<<random.IntN(4)
		class := []struct {
			name      string
			mbPerCore int
		}{{"compute", 2048}, {"general", 4096}, {"memory", 8192}}[random.IntN(3)]
		node := Node{Fingerprint: model.Fingerprint{
			Name:      name,
			NodeClass: class.name,
			Drivers:   drivers,
			Meta:      model.NewLabels(map[string]string{"rack": "r" + strconv.Itoa(i/nodesPerRack)}),
			Attributes: model.NewLabels(map[string]string{
				"cpu.arch":                  []string{"amd64", "amd64", "amd64", "arm64"}[random.IntN(4)],
				"cpu.numcores":              strconv.Itoa(cores),
				"cpu.totalcompute":          strconv.Itoa(cores * mhzPerCore),
				"memory.totalbytes":         strconv.FormatInt(int64(cores*class.mbPerCore)<<20, 10),
				"kernel.name":               "linux",
				"kernel.version":            []string{"5.15.0", "6.1.0", "6.12.0"}[random.IntN(3)],
				"nomad.version":             version.Nomad,
				"driver.docker":             "1",
				"driver.exec":               "1",
				"driver.raw_exec":           "1",
				"unique.hostname":           name,
				"unique.network.ip-address": defaultIP(i).String(),
			}),
			NodeResources: model.NodeResources{CPU: cpuOf(cores), Memory: model.Memory{MemoryMB: int64(cores * class.mbPerCore)}},
		}}
		node.complete(i)
		nodes = append(nodes, node)
	}
	return nodes
}

// complete fills in what the i'th node lacks. Nothing is random, so that a
// second run takes over the first one's nodes instead of adding to them.
func (n *Node) complete(i int) {
	fill(&n.Name, defaultName(i))
	fill(&n.ID, derive("id", n.Name))
	fill(&n.Secret, model.Secret(derive("secret", n.ID.String()).String()))
	fill(&n.Datacenter, "dc1")
	fill(&n.NodePool, model.DefaultPool)
	if n.Drivers == nil {
		n.Drivers = healthyDrivers()
	}
	has := &n.NodeResources
	if has.CPU.Shares == 0 && has.CPU.TotalCores == 0 {
		has.CPU = cpuOf(8)
	}
	fill(&has.CPU.Shares, int64(has.CPU.TotalCores)*mhzPerCore)
	fill(&has.Memory.MemoryMB, 32<<10)
	fill(&has.Disk.DiskMB, 500_000)
	fill(&has.MinDynamicPort, 20000)
	fill(&has.MaxDynamicPort, 32000)
	if len(has.NodeNetworks) == 0 {
		has.NodeNetworks = []model.NodeNetwork{hostNetwork("eth0", 10000, defaultIP(i))}
	}
}

func fill[T comparable](field *T, value T) {
	if *field == *new(T) {
		*field = value
	}
}

func derive(purpose, from string) model.ID {
	sum := sha256.Sum256([]byte("simulated node " + purpose + " " + from))
	return model.ID(sum[:16])
}

func defaultName(i int) string { return fmt.Sprint("sim-", i) }

// defaultIP is on loopback, so that whatever follows a simulated address reaches no other machine.
func defaultIP(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(1 + i/250/256), byte(i / 250), byte(1 + i%250)})
}

func hostNetwork(device string, speed int, ip netip.Addr) model.NodeNetwork {
	address := model.NodeAddress{Family: "ipv4", Alias: model.DefaultHostNetwork, Address: ip.String()}
	if ip.Is6() {
		address.Family = "ipv6"
	}
	return model.NodeNetwork{Mode: "host", Device: device, Speed: speed, Addresses: []model.NodeAddress{address}}
}

func cpuOf(cores int) model.NodeCPU {
	cpu := model.NodeCPU{Shares: int64(cores) * mhzPerCore, TotalCores: uint16(cores), Cores: make([]uint16, cores)}
	for i := range cpu.Cores {
		cpu.Cores[i] = uint16(i)
	}
	return cpu
}

func healthyDrivers() map[string]model.Driver {
	healthy := model.Driver{Detected: true, Healthy: true, HealthDescription: "Simulated"}
	return map[string]model.Driver{"docker": healthy, "exec": healthy, "raw_exec": healthy}
}
