package place

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/muster/muster/internal/model"
)

// bind chooses an address for each of the ports, or says which cannot be had.
func (a *account) bind(ports []model.Port, random *rand.Rand) (bound []model.Address, lacking string) {
	if len(ports) == 0 {
		return nil, ""
	}
	bound = make([]model.Address, len(ports))
	// Static ports go first, so that no dynamic one takes their numbers.
	for _, static := range []bool{true, false} {
		for i, port := range ports {
			if static != (port.Value != 0) {
				continue
			}
			on, _ := address(a.node, port.HostNetwork)
			reserved, _ := model.ParsePortRanges(on.ReservedPorts)
			free := func(number int) bool {
				want := model.Address{IP: on.Address, Port: uint16(number)}
				_, taken := slices.BinarySearchFunc(a.ports, want, byPort)
				return !taken && !a.reserved.Contains(want.Port) && !reserved.Contains(want.Port) && !slices.Contains(bound, want)
			}
			number := port.Value
			if !static {
				if number = a.dynamicPort(free, random); number == 0 {
					return nil, "network: dynamic port selection failed"
				}
			} else if !port.IgnoreCollision && !free(number) {
				return nil, fmt.Sprintf("network: reserved port collision %s=%d", port.Label, number)
			}
			bound[i] = model.Address{IP: on.Address, Port: uint16(number)}
		}
	}
	return bound, ""
}

// freeCores returns up to n cores that no allocation has reserved.
func (a *account) freeCores(n int) (cores []uint16) {
	for _, core := range a.node.NodeResources.CPU.Cores {
		if len(cores) == n {
			break
		}
		if _, taken := slices.BinarySearch(a.cores, core); !taken {
			cores = append(cores, core)
		}
	}
	return cores
}

// coreMHz is one core's share of the node's processing.
func (a *account) coreMHz() int64 { return a.node.NodeResources.CPU.SharesOf(1) }

// dynamicPort returns a free port, or 0. It starts at random, so that a caller
// with an outdated address is unlikely to reach a different service.
func (a *account) dynamicPort(free func(int) bool, random *rand.Rand) int {
	first := a.node.NodeResources.MinDynamicPort
	count := a.node.NodeResources.MaxDynamicPort - first + 1
	start := random.IntN(count)
	for i := range count {
		if number := first + (start+i)%count; free(number) {
			return number
		}
	}
	return 0
}
