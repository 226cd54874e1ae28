package nomadapi

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

type allocatedResources struct {
	Tasks          map[string]taskResources
	TaskLifecycles map[string]*api.TaskLifecycle
	Shared         sharedResources
}

type taskResources struct {
	CPU      api.AllocatedCpuResources `json:"Cpu"`
	Memory   api.AllocatedMemoryResources
	Networks []model.Network
	Devices  []api.AllocatedDeviceResource
}

type sharedResources struct {
	DiskMB   int
	Networks []model.Network
	Ports    []api.PortMapping
}

func newAllocatedResources(alloc *model.Alloc) *allocatedResources {
	group, addresses := alloc.TaskGroup(), alloc.Ports
	// bind fills the addresses into a copy of the networks, and must be called in the order of group.Ports.
	bind := func(networks []model.Network) []model.Network {
		networks = slices.Clone(networks)
		for i := range networks {
			network := &networks[i]
			for _, ports := range []*[]model.Port{&network.ReservedPorts, &network.DynamicPorts} {
				*ports = slices.Clone(*ports)
				for j := range *ports {
					network.IP, (*ports)[j].Value, addresses = addresses[0].IP, int(addresses[0].Port), addresses[1:]
				}
			}
		}
		return networks
	}
	view := &allocatedResources{
		Tasks: map[string]taskResources{}, TaskLifecycles: map[string]*api.TaskLifecycle{},
		Shared: sharedResources{DiskMB: group.EphemeralDisk.SizeMB, Networks: bind(group.Networks)},
	}
	for _, task := range group.Tasks {
		asked := &task.Resources
		given := taskResources{
			CPU:      api.AllocatedCpuResources{CpuShares: int64(asked.CPU) + int64(asked.Cores)*int64(alloc.CoreMHz), ReservedCores: alloc.CoresOf(task.Name)},
			Memory:   api.AllocatedMemoryResources{MemoryMB: int64(asked.MemoryMB)},
			Networks: bind(asked.Networks),
		}
		if alloc.Oversubscribed {
			given.Memory.MemoryMaxMB = int64(asked.MemoryMaxMB)
		}
		view.Tasks[task.Name], view.TaskLifecycles[task.Name] = given, task.Lifecycle
	}
	for port := range alloc.BoundPorts() {
		if port.Task == nil {
			view.Shared.Ports = append(view.Shared.Ports, api.PortMapping{Label: port.Request.Label, Value: int(port.Port), To: port.Request.To, HostIP: port.IP})
		}
	}
	return view
}
