package jobspec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

const needsEnvoy = "it needs Envoy, and the mesh has a TCP proxy of its own"

// refused lists the features without which a job cannot do its work. The first table in docs/jobs.md has the same rows.
var refused = []feature{
	{name: "the driver NAME", field: "Driver", note: "the drivers are docker, podman, exec and raw_exec, so run Java, QEMU and the like under one of those",
		names: func(t *api.Task) []string { return unknown([]string{t.Driver}, "docker", "podman", "exec", "raw_exec") }},
	{name: "CSI volumes", field: "Volumes", note: "mount the storage on the nodes, and use a host volume",
		group: func(g *api.TaskGroup) bool {
			for _, volume := range g.Volumes {
				if volume.Type == "csi" {
					return true
				}
			}
			return false
		}},
	{name: "CSI plugins", field: "CSIPluginConfig", note: "a csi_plugin would have no volume to serve",
		task: func(t *api.Task) bool { return t.CSIPluginConfig != nil }},
	{name: "a volume_mount in raw_exec", field: "VolumeMounts", note: "such a task sees the host's files as they are, so use exec or docker",
		task: func(t *api.Task) bool { return t.Driver == "raw_exec" && len(t.VolumeMounts) > 0 }},
	{name: "the artifact protocol NAME", field: "Artifacts", note: "the protocols are http, https, git and s3",
		names: func(t *api.Task) []string { return unknown(protocols(t.Artifacts), "http", "https", "git", "s3") }},
	{name: "devices", field: "Resources", note: "no node counts its GPUs or other devices, so pick the node with a constraint and give a container the device in its config",
		task: func(t *api.Task) bool { return len(resources(t).Devices) > 0 }},
	{name: `numa affinity "require"`, field: "Resources", note: "placement does not know of NUMA nodes",
		task: func(t *api.Task) bool { return deref(resources(t).NUMA).Affinity == "require" }},
	{name: "a task's schedule", field: "Schedule", note: "use a periodic job, with max_run_duration to end it",
		task: func(t *api.Task) bool { return t.Schedule != nil }},
	{name: "multiregion", field: "Multiregion", note: "run the job in each region, with -region",
		job: func(j *api.Job) bool { return j.Multiregion != nil }},
	{name: "the secret provider NAME", field: "Secrets", note: "the providers are nomad and vault",
		names: func(t *api.Task) []string {
			var providers []string
			for _, secret := range t.Secrets {
				providers = append(providers, secret.Provider)
			}
			return unknown(providers, "nomad", "vault")
		}},
	{name: "the Vault cluster NAME", field: "Vault", note: `there is one Vault, named "default"`,
		names: func(t *api.Task) []string { return unknown([]string{deref(t.Vault).Cluster}, "default") }},

	{name: "a connect gateway", note: needsEnvoy,
		service: func(s *api.Service) bool { return deref(s.Connect).Gateway != nil }},
	{name: "transparent_proxy", note: needsEnvoy,
		service: func(s *api.Service) bool { return proxyOf(s).TransparentProxy != nil }},
	{name: "expose in a proxy or a check", note: needsEnvoy,
		service: func(s *api.Service) bool {
			return proxyOf(s).Expose != nil || proxyOf(s).ExposeConfig != nil ||
				slices.ContainsFunc(s.Checks, func(check api.ServiceCheck) bool { return check.Expose })
		}},
	{name: "a sidecar_task's driver or config", note: needsEnvoy,
		service: func(s *api.Service) bool {
			task := deref(deref(s.Connect).SidecarTask)
			return task.Driver != "" || len(task.Config) > 0
		}},
	{name: "a config key that begins with envoy_", note: needsEnvoy,
		service: func(s *api.Service) bool {
			return forEnvoy(proxyOf(s).Config) || upstream(func(u *api.ConsulUpstream) bool { return forEnvoy(u.Config) })(s)
		}},
	{name: "an upstream's mesh_gateway", note: needsEnvoy,
		service: upstream(func(u *api.ConsulUpstream) bool { return cmp.Or(deref(u.MeshGateway).Mode, "none") != "none" })},
	{name: "an upstream's local_bind_socket_path", note: "give it a local_bind_port",
		service: upstream(func(u *api.ConsulUpstream) bool { return u.LocalBindSocketPath != "" })},
	{name: "an upstream's destination_peer, destination_partition and destination_namespace", note: "there are no peers, partitions or Consul namespaces",
		service: upstream(func(u *api.ConsulUpstream) bool {
			return u.DestinationPeer != "" || len(unknown([]string{u.DestinationPartition, u.DestinationNamespace}, "default")) > 0
		})},
	{name: "an upstream's destination_type other than service", note: "the proxy finds only services",
		service: upstream(func(u *api.ConsulUpstream) bool { return cmp.Or(u.DestinationType, "service") != "service" })},
}

// unknown leaves out the empty name too, which is a default's or is for validation to report.
func unknown(names []string, known ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || slices.Contains(known, name) })
}

// protocols lists those that sources name, as in gcs::ADDRESS or ftp://ADDRESS. The node checks a source that begins otherwise.
func protocols(artifacts []*api.TaskArtifact) (names []string) {
	for _, artifact := range artifacts {
		name, rest, _ := strings.Cut(deref(artifact.GetterSource), ":")
		if (strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "//")) && !strings.ContainsAny(name, "$/[ ") {
			names = append(names, strings.ToLower(name))
		}
	}
	return names
}

func proxyOf(s *api.Service) api.ConsulProxy {
	return deref(deref(deref(s.Connect).SidecarService).Proxy)
}

func upstream(test func(*api.ConsulUpstream) bool) func(*api.Service) bool {
	return func(s *api.Service) bool { return slices.ContainsFunc(proxyOf(s).Upstreams, test) }
}

func forEnvoy(config map[string]any) bool {
	for key := range config {
		if strings.HasPrefix(key, "envoy_") {
			return true
		}
	}
	return false
}
