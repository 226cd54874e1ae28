package jobspec

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// ignored lists the features that a job does its work without. The second table in docs/jobs.md has the same rows.
var ignored = []feature{

	{name: "sidecar_task", note: "the proxy is part of the agent, so there is no such task and nothing is reserved for it",
		service: func(s *api.Service) bool { return deref(s.Connect).SidecarTask != nil }},
	{name: "the config of a proxy or an upstream", note: "the proxy passes TCP as it is, with its own timeouts",
		service: func(s *api.Service) bool {
			return len(proxyOf(s).Config) > 0 || upstream(func(u *api.ConsulUpstream) bool { return len(u.Config) > 0 })(s)
		}},
	{name: "service cluster and identity", note: "the service goes into its node's one catalog, without a login",
		service: func(s *api.Service) bool { return s.Identity != nil || s.Cluster != "" && s.Cluster != "default" }},
	{name: "consul", field: "Consul", note: "the task gets no Consul token, and no namespace or partition is used",
		job:   func(j *api.Job) bool { return deref(j.ConsulNamespace) != "" },
		group: func(g *api.TaskGroup) bool { return g.Consul != nil },
		task:  func(t *api.Task) bool { return t.Consul != nil }},

	{name: "network mode, hostname and cni in a task's resources", field: "Resources", note: "only the group's network block has them",
		task: func(t *api.Task) bool {
			return slices.ContainsFunc(resources(t).Networks, func(n *api.NetworkResource) bool { return !onHost(n) || n.Hostname != "" || n.CNI != nil })
		}},
	{name: "network cni outside a CNI network", note: "no plugin is run",
		network: func(n *api.NetworkResource) bool { return n.CNI != nil && !strings.HasPrefix(n.Mode, "cni/") }},
	{name: "network hostname in host mode", field: "Networks", note: "tasks keep the name that their driver gives them",
		group: func(g *api.TaskGroup) bool { return onHost(networkOf(g)) && networkOf(g).Hostname != "" }},
	{name: "network dns and hostname for raw_exec", field: "Networks", note: "such a task has the host's name and its /etc",
		group: func(g *api.TaskGroup) bool {
			return (networkOf(g).DNS != nil || networkOf(g).Hostname != "") && hasDriver(g, "raw_exec")
		}},
	{name: "network hostname for exec", field: "Networks", note: "such a task has the host's name, and this one only in its /etc/hosts",
		group: func(g *api.TaskGroup) bool { return networkOf(g).Hostname != "" && hasDriver(g, "exec") }},
	{name: "port to in host mode without a container", field: "Networks", note: "no port is mapped, so a task must listen on the host's port",
		group: func(g *api.TaskGroup) bool {
			return onHost(networkOf(g)) && !hasDriver(g, "docker", "podman") && hasPort(networkOf(g), func(p api.Port) bool { return p.To > 0 && p.To != p.Value })
		}},

	{name: "identity extra_claims and service_name", field: "Identity", note: "the JWT has only the claims of its task",
		task: func(t *api.Task) bool {
			asks := func(id *api.WorkloadIdentity) bool {
				return id != nil && (len(id.ExtraClaims) > 0 || id.ServiceName != "")
			}
			return asks(t.Identity) || slices.ContainsFunc(t.Identities, asks)
		}},
	{name: "artifact chown in a container without a numeric user", field: "Artifacts", note: `the files stay the agent's, so write user = "UID:GID"`,
		task: func(t *api.Task) bool {
			user, _, _ := strings.Cut(t.User, ":")
			return (t.Driver == "docker" || t.Driver == "podman") && (user == "" || strings.Trim(user, "0123456789") != "") &&
				slices.ContainsFunc(t.Artifacts, func(a *api.TaskArtifact) bool { return deref(a).Chown })
		}},
	{name: "a kind other than connect-proxy", field: "Kind", note: "the task runs as an ordinary one",
		task: func(t *api.Task) bool { return t.Kind != "" && !strings.HasPrefix(t.Kind, "connect-proxy:") }},
	{name: `numa affinity "prefer"`, field: "Resources", note: "placement ignores NUMA nodes",
		task: func(t *api.Task) bool { return deref(resources(t).NUMA).Affinity == "prefer" }},

	// Nomad has retired these too.
	{name: "vault policies", field: "Vault", note: `a token has the policies of its role, so list them in a Vault role's token_policies and write role = "NAME"`,
		task: func(t *api.Task) bool { return len(deref(t.Vault).Policies) > 0 }},
	{name: "update stagger in a system job", field: "Update", note: "it is deprecated, and min_healthy_time paces the update",
		job: func(j *api.Job) bool {
			staggers := func(u *api.UpdateStrategy) bool {
				return u != nil && u.Stagger != nil && *u.Stagger != *api.DefaultUpdateStrategy().Stagger
			}
			return deref(j.Type) == api.JobTypeSystem &&
				(staggers(j.Update) || slices.ContainsFunc(j.TaskGroups, func(g *api.TaskGroup) bool { return staggers(g.Update) }))
		}},
	{name: "max_client_disconnect, stop_after_client_disconnect and prevent_reschedule_on_lost", note: "they are deprecated, and the disconnect block replaces them",
		group: func(g *api.TaskGroup) bool {
			return g.MaxClientDisconnect != nil || g.StopAfterClientDisconnect != nil || deref(g.PreventRescheduleOnLost) //nolint:staticcheck // to warn of them
		}},
	{name: "network mbits, device, cidr and ip", note: "they are deprecated and have no effect",
		network: func(n *api.NetworkResource) bool {
			return n.Megabits() != 0 || n.Device != "" || n.CIDR != "" || n.IP != ""
		}},
	{name: "resources disk and iops", field: "Resources", note: "they are deprecated, and ephemeral_disk sets the disk",
		task: func(t *api.Task) bool { return deref(resources(t).DiskMB) != 0 || deref(resources(t).IOPS) != 0 }},
	{name: "template vault_grace", field: "Templates", note: "it is deprecated, and a secret's lease says when it is renewed",
		task: func(t *api.Task) bool {
			return slices.ContainsFunc(t.Templates, func(t *api.Template) bool { return deref(deref(t).VaultGrace) != 0 })
		}},
	{name: "logs enabled", field: "LogConfig", note: "it is deprecated, and only disabled turns logs off",
		task: func(t *api.Task) bool { return deref(t.LogConfig).Enabled != nil }},
}

func resources(t *api.Task) api.Resources { return deref(t.Resources) }

func networkOf(g *api.TaskGroup) *api.NetworkResource {
	if len(g.Networks) == 0 {
		return new(api.NetworkResource)
	}
	return g.Networks[0]
}

func onHost(n *api.NetworkResource) bool { return n.Mode == "" || n.Mode == "host" }

func hasDriver(g *api.TaskGroup, names ...string) bool {
	return slices.ContainsFunc(g.Tasks, func(t *api.Task) bool { return slices.Contains(names, t.Driver) })
}

func hasPort(n *api.NetworkResource, test func(api.Port) bool) bool {
	return slices.ContainsFunc(n.ReservedPorts, test) || slices.ContainsFunc(n.DynamicPorts, test)
}
