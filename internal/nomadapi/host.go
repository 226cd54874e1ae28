package nomadapi

import (
	"errors"
	"net"
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/shirou/gopsutil/v4/disk"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
)

type hostReply struct {
	AgentID string
	api.HostData
}

// host describes the agent's machine, for a bundle that is sent to others. So it
// leaves out the environment, where no list of names could find every secret.
func (a *API) host(r *route.Request) (hostReply, error) {
	if err := a.mayDebug(r); err != nil {
		return hostReply{}, err
	}
	var kernel unix.Utsname
	interfaces, errInterfaces := net.Interfaces()
	partitions, errPartitions := disk.Partitions(false)
	if err := errors.Join(unix.Uname(&kernel), errInterfaces, errPartitions); err != nil {
		return hostReply{}, model.Unavailablef("cannot describe the machine: %w", err)
	}
	var names []string
	for _, name := range [][]byte{kernel.Machine[:], kernel.Nodename[:], kernel.Release[:], kernel.Sysname[:], kernel.Version[:]} {
		names = append(names, unix.ByteSliceToString(name))
	}
	resolvers, _ := os.ReadFile("/etc/resolv.conf") // a machine need have neither
	hosts, _ := os.ReadFile("/etc/hosts")
	host := api.HostData{
		OS: strings.Join(names, " "), ResolvConf: string(resolvers), Hosts: string(hosts),
		Environment: map[string]string{}, Disk: map[string]api.DiskUsage{},
	}
	for _, device := range interfaces {
		addresses, _ := device.Addrs() // it may have gone
		for _, address := range addresses {
			host.Network = append(host.Network, map[string]string{"name": device.Name, "flags": device.Flags.String(), "string": address.String()})
		}
	}
	for _, partition := range partitions {
		if use, err := disk.Usage(partition.Mountpoint); err == nil { // some are closed to the agent's user
			host.Disk[partition.Mountpoint] = api.DiskUsage{DiskMB: int64(use.Total >> 20), UsedMB: int64((use.Total - use.Free) >> 20)}
		}
	}
	return hostReply{a.serverName(), host}, nil
}
