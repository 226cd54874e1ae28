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
	// Where the engine is; by default its usual socket.
	Endpoint string    `setting:"endpoint|socket_path"`
	TLS      DockerTLS `setting:"tls"`
	// How long a call to the engine may take.
	CallTimeout time.Duration `setting:"client_http_timeout"`

	// Allows privileged containers.
	AllowPrivileged bool `setting:"allow_privileged,zero"`
	// The capabilities that tasks may have, in place of the usual ones.
	AllowCaps []string `setting:"allow_caps,commas"`
	// The host's devices that tasks may have, in place of the usual ones.
	AllowDevices []string `setting:"allow_devices,commas"`
	// The runtimes that tasks may ask for.
	AllowRuntimes []string `setting:"allow_runtimes,commas"`
	AllowedModes  struct {
		// The values of `pid_mode` that tasks may ask for.
		PID []string `setting:"pid|pid_mode,commas"`
		// The values of `ipc_mode` that tasks may ask for.
		IPC []string `setting:"ipc|ipc_mode,commas"`
		// The values of `uts_mode` that tasks may ask for.
		UTS []string `setting:"uts|uts_mode,commas"`
		// The values of `userns_mode` that tasks may ask for.
		Userns []string `setting:"userns|userns_mode,commas"`
	} `setting:"allowed_modes"`
	Volumes struct {
		// Lets tasks mount the host's paths and the engine's volumes.
		Enabled bool `setting:"enabled,zero"`
		// The label of those mounts.
		SELinuxLabel string `setting:"selinuxlabel"`
	} `setting:"volumes"`
	// The most processes in a container, and the default; 0 is no limit.
	PidsLimit int64 `setting:"pids_limit"`
	// The least `oom_score_adj` of a container.
	OOMScoreAdj int `setting:"oom_score_adj"`
	// The cgroup that containers are put under.
	CgroupParent string `setting:"cgroup_parent"`

	Auth struct {
		// A Docker configuration file with registries' credentials.
		Config string `setting:"config"`
		// A credential helper, by the end of its name.
		Helper string `setting:"helper"`
	} `setting:"auth"`
	// How long a pull may take, unless the task says.
	ImagePullTimeout time.Duration `setting:"image_pull_timeout"`
	// How long a pull may go without progress.
	PullActivityTimeout time.Duration `setting:"pull_activity_timeout"`
	// The image that holds a group's network; by default one that the agent makes.
	InfraImage string `setting:"infra_image"`
	// How long its pull may take.
	InfraImagePullTimeout time.Duration `setting:"infra_image_pull_timeout"`

	// How often making a container is tried when its name is taken.
	ContainerExistsAttempts int `setting:"container_exists_attempts"`
	// Labels to put on containers, such as "job_name"; `*` is a wildcard.
	ExtraLabels []string `setting:"extra_labels,commas"`
	// Leaves containers' logs to the engine.
	DisableLogCollection bool `setting:"disable_log_collection,zero"`
	Logging              struct {
		// The engine's log driver, for tasks that name none.
		Type string `setting:"type|driver"`
		// That driver's options, which may hold a log service's token.
		Config map[string]string `setting:"config|options" json:"-"`
	} `setting:"logging"`

	GC struct {
		// Removes images that no task uses.
		Image bool `setting:"image,zero"`
		// How long after their last use.
		ImageDelay time.Duration `setting:"image_delay,zero"`
		// Removes a container when its task ends.
		Container bool `setting:"container,zero"`
		Dangling  struct {
			// Removes the node's containers that belong to no task.
			Enabled bool `setting:"enabled,zero"`
			// Only logs those.
			DryRun bool `setting:"dry_run,zero"`
			// How often they are looked for.
			Period time.Duration `setting:"period"`
			// How old one has to be.
			CreationGrace time.Duration `setting:"creation_grace,zero"`
		} `setting:"dangling_containers"`
	} `setting:"gc"`
}

// DockerTLS names the files for an engine that is reached over TCP.
type DockerTLS struct {
	// The certificate that is shown to an engine over TCP.
	Cert string `setting:"cert"`
	// That certificate's key.
	Key string `setting:"key"`
	// The authority of the engine's certificate.
	CA string `setting:"ca"`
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
		l.agent.ExecIDs = DeniedIDs{}
	case again && name == "plugin.raw_exec":
		l.agent.RawExecIDs, l.agent.RawExecEnv = DeniedIDs{}, nil
	case l.plugins == nil:
		l.plugins = map[string]bool{}
	}
	if l.plugins[name] = true; name == "plugin.raw_exec" { // even the first overrides the older client option
		l.agent.RawExec = false
	}
}
