package services

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/driver/docker/taskconfig"
	"github.com/muster/muster/internal/model"
)

// Addresses are those that an allocation has besides its node's. A hook that sets up a network shares them
// with its scope. Where one is empty the tasks use the node's network, and its mode means the same as "host".
type Addresses struct {
	Alloc, AllocIPv6 string // in the group's own network
	Driver           string // in a network of the task's driver
	// AdvertiseDriver makes Driver the address of the mode "auto".
	AdvertiseDriver bool
}

// locate returns where a service or check is reached. An explicit address replaces that of the mode.
func (o Owner) locate(mode, explicit, portLabel string) (address string, port int, _ error) {
	var inside string
	switch {
	case mode == "alloc":
		inside = o.Addresses.Alloc
	case mode == "alloc_ipv6":
		inside = o.AllocIPv6
	case mode == "driver", mode == "auto" && explicit == "" && o.AdvertiseDriver:
		inside = o.Driver
	}
	if bound, ok := o.port(portLabel); ok && inside != "" {
		return inside, cmp.Or(o.mapped(portLabel), max(bound.Request.To, 0), int(bound.Port)), nil
	} else if ok {
		return cmp.Or(explicit, bound.IP), int(bound.Port), nil
	}
	number, err := strconv.ParseUint(cmp.Or(portLabel, "0"), 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("the group has no port %.100q", portLabel)
	}
	return cmp.Or(explicit, inside, o.Env.Text("${attr.unique.network.ip-address}")), int(number), nil
}

// port finds a label among the ports of the task, or else of the group, or else of any other task.
func (o Owner) port(label string) (found model.BoundPort, ok bool) {
	for port := range o.Alloc.BoundPorts() {
		if port.Request.Label == label && (!ok || port.Task == o.Task) {
			found, ok = port, true
		}
	}
	return found, ok
}

// mapped is the port that a container's port_map gives a label, or 0.
func (o Owner) mapped(label string) int {
	if o.Task == nil || o.Task.Config["port_map"] == nil {
		return 0
	}
	block, _ := o.Env.Config(map[string]any{"port_map": o.Task.Config["port_map"]}) // the task has started with it
	config, _ := driver.Decode[taskconfig.Config](o.Task.Driver, block)
	return config.PortMap[label]
}
