package jobspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec/diag"
)

// A feature is something that a job can ask for and muster does not do.
type feature struct {
	name    string
	field   string // of the job, group or task: where a message points
	instead string // what happens

	job     func(*api.Job) bool
	group   func(*api.TaskGroup) bool
	task    func(*api.Task) bool
	network func(*api.NetworkResource) bool // of a group or a task
	service func(*api.Service) bool         // likewise
}

// unsupported has a row for each feature, as has the table in docs/jobs.md.
var unsupported = []feature{
	{name: "multiregion", field: "Multiregion", instead: "the job runs in this region only",
		job: func(j *api.Job) bool { return j.Multiregion != nil }},
	{name: "ui", field: "UI", instead: "the description and links are only stored",
		job: func(j *api.Job) bool { return j.UI != nil }},

	{name: "sidecar_task", field: "Services", instead: "the proxy is part of the agent, so there is no such task and nothing is reserved for it",
		service: func(s *api.Service) bool { return deref(s.Connect).SidecarTask != nil }},
	{name: "the config of a proxy or an upstream", field: "Services", instead: "the proxy passes TCP as it is, with its own timeouts",
		service: func(s *api.Service) bool {
			proxy := deref(deref(deref(s.Connect).SidecarService).Proxy)
			return len(proxy.Config) > 0 || slices.ContainsFunc(proxy.Upstreams, func(u *api.ConsulUpstream) bool { return len(u.Config) > 0 })
		}},
	{name: "service enable_tag_override", field: "Services", instead: "only the job can change a service's tags",
		service: func(s *api.Service) bool { return s.EnableTagOverride }},
	{name: "service cluster and identity", field: "Services", instead: "the service goes into the region's own catalog, which needs no login",
		service: func(s *api.Service) bool { return s.Identity != nil || s.Cluster != "" && s.Cluster != "default" }},
	{name: "consul", field: "Consul", instead: "no Consul token, namespace or partition is used",
		job:   func(j *api.Job) bool { return deref(j.ConsulNamespace) != "" },
		group: func(g *api.TaskGroup) bool { return g.Consul != nil },
		task:  func(t *api.Task) bool { return t.Consul != nil }},

	{name: "network mode, hostname and cni in a task's resources", field: "Resources", instead: "only the group's network block has them",
		task: func(t *api.Task) bool {
			return slices.ContainsFunc(resources(t).Networks, func(n *api.NetworkResource) bool { return !onHost(n) || n.Hostname != "" || n.CNI != nil })
		}},
	{name: "network cni outside a CNI network", instead: "no plugin is run",
		network: func(n *api.NetworkResource) bool { return n.CNI != nil && !strings.HasPrefix(n.Mode, "cni/") }},
	{name: "network hostname in host mode", field: "Networks", instead: "tasks keep the name that their driver gives them",
		group: func(g *api.TaskGroup) bool { return onHost(networkOf(g)) && networkOf(g).Hostname != "" }},
	{name: "network dns and hostname for raw_exec", field: "Networks", instead: "such a task has the host's name and its /etc",
		group: func(g *api.TaskGroup) bool {
			return (networkOf(g).DNS != nil || networkOf(g).Hostname != "") && hasDriver(g, "raw_exec")
		}},
	{name: "network hostname for exec", field: "Networks", instead: "such a task has the host's name, and this one only in its /etc/hosts",
		group: func(g *api.TaskGroup) bool { return networkOf(g).Hostname != "" && hasDriver(g, "exec") }},
	{name: "port to in host mode without a container", field: "Networks", instead: "no port is mapped, so a task must listen on the host's port",
		group: func(g *api.TaskGroup) bool {
			return onHost(networkOf(g)) && !hasDriver(g, "docker", "podman") && hasPort(networkOf(g), func(p api.Port) bool { return p.To > 0 && p.To != p.Value })
		}},

	{name: "a driver other than docker, podman, exec and raw_exec", field: "Driver", instead: "muster's nodes have no other, so the group stays unplaced",
		task: func(t *api.Task) bool {
			return !slices.Contains([]string{"", "docker", "podman", "exec", "raw_exec"}, t.Driver)
		}},
	{name: "a secret provider other than nomad and vault", field: "Secrets", instead: "the task fails at setup",
		task: func(t *api.Task) bool {
			return slices.ContainsFunc(t.Secrets, func(s *api.Secret) bool {
				return s != nil && !slices.Contains([]string{"", "nomad", "vault"}, s.Provider)
			})
		}},
	{name: "identity extra_claims and service_name", field: "Identity", instead: "the JWT has only the claims of its task",
		task: func(t *api.Task) bool {
			asks := func(id *api.WorkloadIdentity) bool {
				return id != nil && (len(id.ExtraClaims) > 0 || id.ServiceName != "")
			}
			return asks(t.Identity) || slices.ContainsFunc(t.Identities, asks)
		}},
	{name: "schedule", field: "Schedule", instead: "the task fails at setup",
		task: func(t *api.Task) bool { return t.Schedule != nil }},
	{name: "csi_plugin", field: "CSIPluginConfig", instead: "the task fails at setup",
		task: func(t *api.Task) bool { return t.CSIPluginConfig != nil }},
	{name: "kind", field: "Kind", instead: "the task runs as an ordinary one",
		task: func(t *api.Task) bool { return t.Kind != "" }},
	{name: "resources secrets", field: "Resources", instead: "the memory is reserved, but the secrets folder is not limited to it",
		task: func(t *api.Task) bool { return deref(resources(t).SecretsMB) != 0 }},
	{name: "device", field: "Resources", instead: "the task fails at setup",
		task: func(t *api.Task) bool { return len(resources(t).Devices) > 0 }},
	{name: "numa", field: "Resources", instead: "placement ignores NUMA nodes",
		task: func(t *api.Task) bool { return resources(t).NUMA != nil }},

	// Nomad has retired these too.
	{name: "vault policies", field: "Vault", instead: `a token has the policies of its role, so list them in a Vault role's token_policies and write role = "NAME"`,
		task: func(t *api.Task) bool { return len(deref(t.Vault).Policies) > 0 }},
	{name: "update stagger in a system job", field: "Update", instead: "it is deprecated, and min_healthy_time paces the update",
		job: func(j *api.Job) bool {
			staggers := func(u *api.UpdateStrategy) bool {
				return u != nil && u.Stagger != nil && *u.Stagger != *api.DefaultUpdateStrategy().Stagger
			}
			return deref(j.Type) == api.JobTypeSystem &&
				(staggers(j.Update) || slices.ContainsFunc(j.TaskGroups, func(g *api.TaskGroup) bool { return staggers(g.Update) }))
		}},
	{name: "max_client_disconnect, stop_after_client_disconnect and prevent_reschedule_on_lost", instead: "they are deprecated, and the disconnect block replaces them",
		group: func(g *api.TaskGroup) bool {
			return g.MaxClientDisconnect != nil || g.StopAfterClientDisconnect != nil || deref(g.PreventRescheduleOnLost) //nolint:staticcheck // to warn of them
		}},
	{name: "network mbits, device, cidr and ip", instead: "they are deprecated and have no effect",
		network: func(n *api.NetworkResource) bool {
			return n.Megabits() != 0 || n.Device != "" || n.CIDR != "" || n.IP != ""
		}},
	{name: "resources disk and iops", field: "Resources", instead: "they are deprecated, and ephemeral_disk sets the disk",
		task: func(t *api.Task) bool { return deref(resources(t).DiskMB) != 0 || deref(resources(t).IOPS) != 0 }},
	{name: "template vault_grace", field: "Templates", instead: "it is deprecated, and a secret's lease says when it is renewed",
		task: func(t *api.Task) bool {
			return slices.ContainsFunc(t.Templates, func(t *api.Template) bool { return deref(deref(t).VaultGrace) != 0 })
		}},
	{name: "logs enabled", field: "LogConfig", instead: "it is deprecated, and only disabled turns logs off",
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

// reportUnsupported gives one message for each feature that the job asks for, at the first place that does.
func reportUnsupported(job *api.Job, origin *diag.Origin, report *diag.Report) {
	for i := range unsupported {
		f := &unsupported[i]
		path, places := f.find(job)
		if len(places) == 0 {
			continue
		}
		const named = 3
		where := strings.Join(places[:min(named, len(places))], ", ")
		if len(places) > named {
			where += fmt.Sprintf(" and %d more", len(places)-named)
		}
		report.Warnf(origin.Find(path), "muster does not act on %s (in %s): %s", f.name, where, f.instead)
	}
}

func (f *feature) inServices(services []*api.Service) bool {
	return f.service != nil && slices.ContainsFunc(services, f.service)
}

func (f *feature) find(job *api.Job) (first []diag.Step, places []string) {
	found := func(place string, path ...diag.Step) {
		if places = append(places, place); first == nil {
			first = append(slices.Clone(path), diag.Step{Field: f.field})
		}
	}
	if f.job != nil && f.job(job) {
		found("the job")
	}
	for i, group := range job.TaskGroups {
		inGroup := diag.Step{Field: "TaskGroups", Index: i}
		if f.group != nil && f.group(group) || f.inServices(group.Services) {
			found(fmt.Sprintf("group %q", deref(group.Name)), inGroup)
		}
		if f.network != nil && slices.ContainsFunc(group.Networks, f.network) {
			found(fmt.Sprintf("group %q", deref(group.Name)), inGroup, diag.Step{Field: "Networks"})
		}
		for j, task := range group.Tasks {
			if f.task != nil && f.task(task) || f.inServices(task.Services) || f.network != nil && slices.ContainsFunc(resources(task).Networks, f.network) {
				found(fmt.Sprintf("task %q", task.Name), inGroup, diag.Step{Field: "Tasks", Index: j})
			}
		}
	}
	return first, places
}
