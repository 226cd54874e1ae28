package taskconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"

	"github.com/muster/muster/internal/driver/docker/engine"
)

// Spec translates all that does not depend on the node. The sources of binds are as the job wrote them.
func (c *Config) Spec() (*engine.Spec, error) {
	spec := &engine.Spec{
		Config: container.Config{
			Entrypoint: c.Entrypoint, Cmd: c.Args, WorkingDir: c.WorkDir, Hostname: c.Hostname,
			Tty: c.TTY, OpenStdin: c.Interactive,
		},
		HostConfig: container.HostConfig{
			Privileged: c.Privileged, CapAdd: c.CapAdd, CapDrop: c.CapDrop, SecurityOpt: slices.Clone(c.SecurityOpt),
			GroupAdd: c.GroupAdd, Runtime: c.Runtime, Sysctls: c.Sysctl, OomScoreAdj: c.OOMScoreAdj,
			PidMode: container.PidMode(c.PIDMode), IpcMode: container.IpcMode(c.IPCMode), UTSMode: container.UTSMode(c.UTSMode),
			UsernsMode: container.UsernsMode(c.UsernsMode), CgroupnsMode: container.CgroupnsMode(c.Cgroupns),
			ReadonlyRootfs: c.ReadonlyRootfs, StorageOpt: c.StorageOpt, VolumeDriver: c.VolumeDriver,
			NetworkMode: container.NetworkMode(c.NetworkMode), ExtraHosts: c.ExtraHosts, DNSSearch: c.DNSSearchDomains, DNSOptions: c.DNSOptions,
		},
	}
	host := &spec.HostConfig
	if c.Command != "" {
		spec.Cmd = append([]string{c.Command}, c.Args...)
	}
	if c.Init {
		host.Init = &c.Init
	}
	if slices.Contains(c.Healthchecks, Healthchecks{Disable: true}) {
		spec.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	if c.ApparmorProfile != "" {
		host.SecurityOpt = append(host.SecurityOpt, "apparmor="+c.ApparmorProfile)
	}
	for _, option := range c.SELinuxOpts {
		host.SecurityOpt = append(host.SecurityOpt, "label="+option)
	}
	for _, logging := range c.Logging {
		host.LogConfig = container.LogConfig{Type: cmp.Or(logging.Type, logging.Driver), Config: map[string]string{}}
		maps.Copy(host.LogConfig.Config, logging.Config)
		maps.Copy(host.LogConfig.Config, logging.Options)
	}
	return spec, cmp.Or(c.checkImage(), c.limits(host), c.network(spec), c.storage(host))
}

// PullTimeout is the task's own, or 0.
func (c *Config) PullTimeout() time.Duration {
	timeout, _ := time.ParseDuration(c.ImagePullTimeout)
	return timeout
}

// Platform is the one to pull the image for, or "" for the engine's.
func (c *Config) Platform() string {
	if c.OS == "" && c.Arch == "" {
		return ""
	}
	return path.Join(cmp.Or(c.OS, "linux"), c.Arch, c.Variant)
}

func (c *Config) checkImage() error {
	if c.ImagePullTimeout != "" && c.PullTimeout() <= 0 {
		return fmt.Errorf(`image_pull_timeout must be a duration such as "10m", not %q`, c.ImagePullTimeout)
	}
	if slices.ContainsFunc(c.Auth, func(a Auth) bool { return a.TLSVerify != nil && !*a.TLSVerify }) {
		return errors.New("tls_verify = false is not supported: mark the registry as insecure in the engine's own configuration")
	}
	return nil
}

func (c *Config) limits(host *container.HostConfig) (err error) {
	switch {
	case c.CPUCFSPeriod != 0 && (c.CPUCFSPeriod < 1000 || c.CPUCFSPeriod > 1e6):
		return fmt.Errorf("cpu_cfs_period must be from 1000 to 1000000 microseconds, not %d", c.CPUCFSPeriod)
	case c.OOMScoreAdj < 0 || c.OOMScoreAdj > 1000:
		return fmt.Errorf("oom_score_adj must be from 0 to 1000, not %d", c.OOMScoreAdj)
	case c.PidsLimit < 0 || c.MemoryHardLimit < 0:
		return errors.New("pids_limit and memory_hard_limit cannot be negative")
	}
	host.CpusetCpus, host.MemorySwappiness = c.CpusetCPUs, c.MemorySwappiness
	for _, size := range []struct {
		key, text string
		bytes     *int64
	}{{"shm_size", c.ShmSize, &host.ShmSize}, {"memory_reservation", c.MemoryReservation, &host.MemoryReservation}, {"memory_swap", c.MemorySwap, &host.MemorySwap}} {
		if size.text == "-1" && size.key == "memory_swap" {
			*size.bytes = -1
		} else if *size.bytes, err = units.RAMInBytes(cmp.Or(size.text, "0")); err != nil {
			return fmt.Errorf(`%s must be a size such as 1048576 or "64m", not %q`, size.key, size.text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Ulimit)) {
		limit, err := units.ParseUlimit(name + "=" + c.Ulimit[name])
		if err != nil {
			return fmt.Errorf(`ulimit %s must be a known limit, set to "N" or "SOFT:HARD", and is %q`, name, c.Ulimit[name])
		}
		host.Ulimits = append(host.Ulimits, limit)
	}
	return nil
}

func (c *Config) network(spec *engine.Spec) error {
	for _, server := range c.DNSServers {
		address, err := netip.ParseAddr(server)
		if err != nil {
			return fmt.Errorf("%q in dns_servers is not an IP address", server)
		}
		spec.HostConfig.DNS = append(spec.HostConfig.DNS, address)
	}
	for _, entry := range c.ExtraHosts {
		_, address, _ := strings.Cut(entry, ":")
		if _, err := netip.ParseAddr(address); err != nil && address != "host-gateway" {
			return fmt.Errorf("%q in extra_hosts is not NAME:IP", entry)
		}
	}
	for label, port := range c.PortMap {
		if port < 1 || port > 65535 {
			return fmt.Errorf("port_map gives %q the port %d, which is not from 1 to 65535", label, port)
		}
	}
	if len(c.NetworkAliases) == 0 && c.IPv4Address+c.IPv6Address+c.MacAddress == "" {
		return nil
	}
	endpoint := &network.EndpointSettings{Aliases: c.NetworkAliases}
	var wanted network.EndpointIPAMConfig
	if err := errors.Join(wanted.IPv4Address.UnmarshalText([]byte(c.IPv4Address)), wanted.IPv6Address.UnmarshalText([]byte(c.IPv6Address))); err != nil {
		return fmt.Errorf("ipv4_address and ipv6_address must be IP addresses: %w", err)
	} else if c.IPv4Address+c.IPv6Address != "" {
		endpoint.IPAMConfig = &wanted
	}
	if spec.MacAddress = c.MacAddress; endpoint.MacAddress.UnmarshalText([]byte(c.MacAddress)) != nil {
		return fmt.Errorf("the mac_address %q is not one", c.MacAddress)
	}
	spec.NetworkingConfig.EndpointsConfig = map[string]*network.EndpointSettings{cmp.Or(c.NetworkMode, "default"): endpoint}
	return nil
}

func (c *Config) storage(host *container.HostConfig) error {
	for _, volume := range c.Volumes {
		if parts := strings.Split(volume, ":"); len(parts) < 2 || len(parts) > 3 || parts[0] == "" || parts[1] == "" {
			return fmt.Errorf("%q in volumes is not SOURCE:TARGET or SOURCE:TARGET:OPTIONS", volume)
		}
	}
	host.Binds, host.Tmpfs = slices.Clone(c.Volumes), map[string]string{}
	for _, tmpfs := range c.Tmpfs {
		target, options, _ := strings.Cut(tmpfs, ":")
		host.Tmpfs[target] = options
	}
	for _, m := range slices.Concat(c.Mount, c.Mounts) {
		translated, err := m.translate()
		if err != nil {
			return err
		}
		host.Mounts = append(host.Mounts, translated)
	}
	for _, d := range c.Devices {
		if d.HostPath == "" || strings.Trim(d.CgroupPermissions, "rwm") != "" {
			return errors.New("each of devices needs a host_path, and cgroup_permissions of r, w and m")
		}
		host.Devices = append(host.Devices, container.DeviceMapping{
			PathOnHost: d.HostPath, PathInContainer: cmp.Or(d.ContainerPath, d.HostPath), CgroupPermissions: cmp.Or(d.CgroupPermissions, "rwm"),
		})
	}
	return nil
}

func (m Mount) translate() (mount.Mount, error) {
	t := mount.Mount{Type: cmp.Or(mount.Type(m.Type), mount.TypeVolume), Source: m.Source, Target: m.Target, ReadOnly: m.Readonly}
	for _, o := range m.BindOptions {
		t.BindOptions = &mount.BindOptions{Propagation: mount.Propagation(o.Propagation)}
	}
	for _, o := range m.TmpfsOptions {
		t.TmpfsOptions = &mount.TmpfsOptions{SizeBytes: o.Size, Mode: os.FileMode(o.Mode)}
	}
	for _, o := range m.VolumeOptions {
		t.VolumeOptions = &mount.VolumeOptions{NoCopy: o.NoCopy, Labels: o.Labels}
		for _, d := range o.DriverConfig {
			t.VolumeOptions.DriverConfig = &mount.Driver{Name: d.Name, Options: d.Options}
		}
	}
	switch {
	case !slices.Contains([]mount.Type{mount.TypeVolume, mount.TypeBind, mount.TypeTmpfs}, t.Type):
		return t, fmt.Errorf(`a mount's type must be "volume", "bind" or "tmpfs", not %q`, m.Type)
	case m.Target == "":
		return t, errors.New("a mount needs a target")
	case t.Type == mount.TypeBind && m.Source == "":
		return t, fmt.Errorf("the bind mount at %s needs a source", m.Target)
	}
	return t, nil
}
