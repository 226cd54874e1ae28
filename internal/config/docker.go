package config

import (
	"maps"
	"strings"
	"time"
)

// The labels of the plugin blocks.
const (
	dockerPlugin = "plugin.docker"
	podmanPlugin = "plugin.nomad-driver-podman"
)

// Docker configures the driver of an engine, be it Docker's or Podman's.
type Docker struct {
	Endpoint    string        `setting:"endpoint|socket_path"` // empty for the engine's usual one
	TLS         DockerTLS     `setting:"tls"`
	CallTimeout time.Duration `setting:"client_http_timeout"`

	AllowPrivileged bool     `setting:"allow_privileged,zero"`
	AllowCaps       []string `setting:"allow_caps,commas"`    // nil for the usual ones
	AllowDevices    []string `setting:"allow_devices,commas"` // nil for the usual ones
	AllowRuntimes   []string `setting:"allow_runtimes,commas"`
	AllowedModes    struct {
		PID    []string `setting:"pid_mode,commas"`
		IPC    []string `setting:"ipc_mode,commas"`
		UTS    []string `setting:"uts_mode,commas"`
		Userns []string `setting:"userns_mode,commas"`
	} `setting:"allowed_modes"`
	Volumes struct {
		Enabled      bool   `setting:"enabled,zero"`
		SELinuxLabel string `setting:"selinuxlabel"`
	} `setting:"volumes"`
	PidsLimit    int64  `setting:"pids_limit"`
	OOMScoreAdj  int    `setting:"oom_score_adj"`
	CgroupParent string `setting:"cgroup_parent"`

	Auth struct {
		Config string `setting:"config"`
		Helper string `setting:"helper"`
	} `setting:"auth"`
	ImagePullTimeout      time.Duration `setting:"image_pull_timeout"`
	PullActivityTimeout   time.Duration `setting:"pull_activity_timeout"`
	InfraImage            string        `setting:"infra_image"`
	InfraImagePullTimeout time.Duration `setting:"infra_image_pull_timeout"`

	ContainerExistsAttempts int      `setting:"container_exists_attempts"`
	ExtraLabels             []string `setting:"extra_labels,commas"`
	DisableLogCollection    bool     `setting:"disable_log_collection,zero"`
	Logging                 struct {
		Type   string            `setting:"type|driver"`
		Config map[string]string `setting:"config|options" json:"-"` // may hold a log service's token
	} `setting:"logging"`

	GC struct {
		Image      bool          `setting:"image,zero"`
		ImageDelay time.Duration `setting:"image_delay,zero"`
		Container  bool          `setting:"container,zero"`
		Dangling   struct {
			Enabled       bool          `setting:"enabled,zero"`
			DryRun        bool          `setting:"dry_run,zero"`
			Period        time.Duration `setting:"period"`
			CreationGrace time.Duration `setting:"creation_grace,zero"`
		} `setting:"dangling_containers"`
	} `setting:"gc"`
}

// DockerTLS names the files for an engine that is reached over TCP.
type DockerTLS struct {
	Cert string `setting:"cert"`
	Key  string `setting:"key"`
	CA   string `setting:"ca"`
}

// DefaultDocker is what a node has without a plugin block.
func DefaultDocker() Docker {
	d := Docker{
		CallTimeout: 5 * time.Minute, AllowRuntimes: []string{"runc", "nvidia"}, ContainerExistsAttempts: 5,
		ImagePullTimeout: 5 * time.Minute, PullActivityTimeout: 2 * time.Minute, InfraImagePullTimeout: 5 * time.Minute,
	}
	d.GC.Image, d.GC.ImageDelay, d.GC.Container = true, 3*time.Minute, true
	d.GC.Dangling.Enabled, d.GC.Dangling.Period, d.GC.Dangling.CreationGrace = true, 5*time.Minute, 5*time.Minute
	return d
}

// defaultPodman denies nothing and removes no image, as Nomad's Podman plugin does.
func defaultPodman() Docker {
	d := DefaultDocker()
	d.AllowPrivileged, d.AllowCaps, d.AllowRuntimes, d.Volumes.Enabled, d.GC.Image = true, []string{"all"}, []string{"*"}, true, false
	d.PullActivityTimeout = d.ImagePullTimeout // it reports little on the way
	return d
}

// aliasDocker adds the other names that the plugins' settings have in Nomad.
func aliasDocker(settings map[string]*setting) {
	for path, s := range maps.Clone(settings) {
		if rest, ok := strings.CutPrefix(path, podmanPlugin); ok {
			settings["plugin.podman"+rest] = s
		}
	}
	for option, name := range map[string]string{
		"endpoint": "endpoint", "auth.config": "auth.config", "auth.helper": "auth.helper",
		"tls.cert": "tls.cert", "tls.key": "tls.key", "tls.ca": "tls.ca",
		"cleanup.image": "gc.image", "cleanup.image.delay": "gc.image_delay", "cleanup.container": "gc.container",
		"volumes.enabled": "volumes.enabled", "volumes.selinuxlabel": "volumes.selinuxlabel",
		"privileged.enabled": "allow_privileged", "caps.whitelist": "allow_caps", "caps.allowlist": "allow_caps",
	} {
		settings["client.options.docker."+option] = settings[dockerPlugin+".config."+name]
	}
}

// resetPlugin has a plugin's block replace any earlier one whole, so that it grants only what it says.
func (l *loader) resetPlugin(path string) {
	name := strings.Replace(path, "plugin.podman", podmanPlugin, 1)
	if !strings.HasPrefix(name, "plugin.") {
		return
	}
	switch again := l.plugins[name]; {
	case again && name == dockerPlugin:
		l.agent.Docker = DefaultDocker()
	case again && name == podmanPlugin:
		l.agent.Podman = defaultPodman()
	case again && name == "plugin.exec":
		l.agent.Exec = Exec{ChrootEnv: l.agent.ChrootEnv, CgroupParent: l.agent.CgroupParent}
	case l.plugins == nil:
		l.plugins = map[string]bool{}
	}
	l.plugins[name] = true
}
