// Package taskconfig reads the config block of a Docker or Podman task. It needs no engine, so servers check jobs with it too.
package taskconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/driver"
)

// The drivers' names in job files.
const (
	Docker = "docker"
	Podman = "podman"
)

// A Config is a task's config block. A block within it is a list, as in HCL 1.
type Config struct {
	Image            string `config:"image"`
	ImagePullTimeout string `config:"image_pull_timeout"`
	ForcePull        bool   `config:"force_pull"`
	Load             string `config:"load"`
	Auth             []Auth `config:"auth"`
	AuthSoftFail     bool   `config:"auth_soft_fail"`
	OS               string `config:"os"`
	Arch             string `config:"arch"`
	Variant          string `config:"variant"`

	Entrypoint              []string          `config:"entrypoint"`
	Command                 string            `config:"command"`
	Args                    []string          `config:"args"`
	Env                     map[string]string `config:"env"`
	WorkDir                 string            `config:"work_dir"`
	Init                    bool              `config:"init"`
	Interactive             bool              `config:"interactive"`
	TTY                     bool              `config:"tty"`
	Labels                  map[string]string `config:"labels"`
	Logging                 []Logging         `config:"logging"`
	Healthchecks            []Healthchecks    `config:"healthchecks"`
	ContainerExistsAttempts int               `config:"container_exists_attempts"`

	NetworkMode          string         `config:"network_mode"`
	NetworkAliases       []string       `config:"network_aliases"`
	Ports                []string       `config:"ports"`
	PortMap              map[string]int `config:"port_map"`
	Hostname             string         `config:"hostname"`
	ExtraHosts           []string       `config:"extra_hosts"`
	DNSServers           []string       `config:"dns_servers"`
	DNSSearchDomains     []string       `config:"dns_search_domains"`
	DNSOptions           []string       `config:"dns_options"`
	IPv4Address          string         `config:"ipv4_address"`
	IPv6Address          string         `config:"ipv6_address"`
	MacAddress           string         `config:"mac_address"`
	AdvertiseIPv6Address bool           `config:"advertise_ipv6_address"`

	Volumes        []string          `config:"volumes"`
	VolumeDriver   string            `config:"volume_driver"`
	Mount          []Mount           `config:"mount"`
	Mounts         []Mount           `config:"mounts"`
	Tmpfs          []string          `config:"tmpfs"`
	Devices        []Device          `config:"devices"`
	ReadonlyRootfs bool              `config:"readonly_rootfs"`
	StorageOpt     map[string]string `config:"storage_opt"`

	Privileged      bool              `config:"privileged"`
	CapAdd          []string          `config:"cap_add"`
	CapDrop         []string          `config:"cap_drop"`
	SecurityOpt     []string          `config:"security_opt"`
	ApparmorProfile string            `config:"apparmor_profile"`
	SELinuxOpts     []string          `config:"selinux_opts"`
	GroupAdd        []string          `config:"group_add"`
	Runtime         string            `config:"runtime"`
	Sysctl          map[string]string `config:"sysctl"`
	PIDMode         string            `config:"pid_mode"`
	IPCMode         string            `config:"ipc_mode"`
	UTSMode         string            `config:"uts_mode"`
	UsernsMode      string            `config:"userns_mode"`
	Cgroupns        string            `config:"cgroupns"`

	CPUHardLimit      bool              `config:"cpu_hard_limit"`
	CPUCFSPeriod      int64             `config:"cpu_cfs_period"`
	CpusetCPUs        string            `config:"cpuset_cpus"`
	MemoryHardLimit   int64             `config:"memory_hard_limit"`
	MemoryReservation string            `config:"memory_reservation"`
	MemorySwap        string            `config:"memory_swap"`
	MemorySwappiness  *int64            `config:"memory_swappiness"`
	ShmSize           string            `config:"shm_size"`
	PidsLimit         int64             `config:"pids_limit"`
	OOMScoreAdj       int               `config:"oom_score_adj"`
	Ulimit            map[string]string `config:"ulimit"`
}

// Auth is a task's own login to a registry.
type Auth struct {
	Username      string `config:"username"`
	Password      string `config:"password"`
	Email         string `config:"email"` // which no registry asks for any more
	ServerAddress string `config:"server_address"`
	TLSVerify     *bool  `config:"tls_verify"`
}

// Logging chooses the engine's log driver. Podman's jobs use the second of each pair of names.
type Logging struct {
	Type    string            `config:"type"`
	Driver  string            `config:"driver"`
	Config  map[string]string `config:"config"`
	Options map[string]string `config:"options"`
}

// Healthchecks turns off those that an image brings.
type Healthchecks struct {
	Disable bool `config:"disable"`
}

// A Mount is a bind, a volume or a tmpfs.
type Mount struct {
	Type        string `config:"type"`
	Source      string `config:"source"`
	Target      string `config:"target"`
	Readonly    bool   `config:"readonly"`
	BindOptions []struct {
		Propagation string `config:"propagation"`
	} `config:"bind_options"`
	VolumeOptions []struct {
		NoCopy       bool              `config:"no_copy"`
		Labels       map[string]string `config:"labels"`
		DriverConfig []struct {
			Name    string            `config:"name"`
			Options map[string]string `config:"options"`
		} `config:"driver_config"`
	} `config:"volume_options"`
	TmpfsOptions []struct {
		Size int64  `config:"size"`
		Mode uint32 `config:"mode"`
	} `config:"tmpfs_options"`
}

// A Device is one of the host's that a container may use.
type Device struct {
	HostPath          string `config:"host_path"`
	ContainerPath     string `config:"container_path"`
	CgroupPermissions string `config:"cgroup_permissions"`
}

// Parse reads a block whose ${...} have been resolved.
func Parse(name string, block map[string]any) (*Config, error) {
	c, err := decode(name, block)
	if err == nil && c.Image == "" {
		return nil, driver.BadConfig(errNoImage(name))
	}
	return c, err
}

// Check says all that is wrong with a block as a job has it. What waits for the node's ${...} gets the benefit of the doubt.
func Check(name string, block map[string]any) (faults []error) {
	for _, key := range slices.Sorted(maps.Keys(block)) {
		value := block[key]
		if strings.Contains(fmt.Sprint(value), "${") {
			value = nil
		}
		if _, err := decode(name, map[string]any{key: value}); err != nil {
			faults = append(faults, err)
		}
	}
	if block["image"] == nil {
		faults = append(faults, errNoImage(name))
	}
	return faults
}

func errNoImage(name string) error { return errors.New(name + ` needs the config key "image"`) }

func decode(name string, block map[string]any) (_ *Config, err error) {
	if block, err = respell(block); err != nil {
		return nil, driver.BadConfig(err)
	}
	c, err := driver.Decode[Config](name, block)
	if err != nil {
		return nil, err
	}
	if _, err := c.Spec(); err != nil {
		return nil, driver.BadConfig(err)
	}
	return &c, nil
}
