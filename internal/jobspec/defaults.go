package jobspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/jobspec/validate"
	"github.com/muster/muster/internal/model"
)

const (
	defaultPriority = 50
	defaultIdentity = "default"
	noMaximum       = -1 // of a scaling policy
)

// withDefaults converts a job, with the defaults of Nomad's client and then those of its server.
func withDefaults(job *Job) *model.JobSpec {
	if job.Update.Empty() && finite(job) {
		job.Update = nil // how Nomad's API shows a batch job's lack of one
	}
	job.Canonicalize()
	for _, group := range job.TaskGroups {
		if group.Scaling != nil {
			group.Scaling.Max = cmp.Or(group.Scaling.Max, new(int64(noMaximum)))
		}
		for _, task := range group.Tasks {
			for _, policy := range task.ScalingPolicies {
				policy.Canonicalize(0)
				policy.Max = cmp.Or(policy.Max, new(int64(noMaximum)))
			}
		}
	}

	spec := convert(job)
	spec.Region = cmp.Or(spec.Region, api.GlobalRegion)
	spec.Namespace = cmp.Or(spec.Namespace, model.DefaultNamespace)
	spec.NodePool = cmp.Or(spec.NodePool, model.DefaultPool)
	spec.Priority = cmp.Or(spec.Priority, defaultPriority)
	if len(spec.Datacenters) == 0 {
		spec.Datacenters = []string{"*"}
	}
	if update := spec.Update; update != nil { // the groups have inherited the rest
		*update = model.UpdateStrategy{Stagger: update.Stagger, MaxParallel: update.MaxParallel}
	}
	if spec.ParameterizedJob != nil {
		spec.ParameterizedJob.Payload = cmp.Or(spec.ParameterizedJob.Payload, "optional")
	}
	spec.ParentID, spec.Dispatched, spec.DispatchIdempotencyToken = "", false, "" // only the server makes a child
	for _, group := range spec.TaskGroups {
		if group.Scaling != nil {
			group.Scaling.Aim(spec.Key(), group.Name, "")
		}
		defaultServices(group.Services, spec, group, "")
		addSidecarPorts(group)
		defaultPorts(group.Networks)
		for _, task := range group.Tasks {
			task.KillSignal = strings.ToUpper(task.KillSignal)
			defaultPorts(task.Resources.Networks)
			defaultServices(task.Services, spec, group, task.Name)
			defaultIdentities(task)
			for _, policy := range task.ScalingPolicies {
				policy.Aim(spec.Key(), group.Name, task.Name)
			}
		}
	}
	return spec
}

func finite(job *Job) bool { return model.JobType(deref(job.Type)).Finite() }

func deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func defaultPorts(networks []model.Network) {
	for _, network := range networks {
		for _, ports := range [][]model.Port{network.ReservedPorts, network.DynamicPorts} {
			for i := range ports {
				ports[i].HostNetwork = cmp.Or(ports[i].HostNetwork, model.DefaultHostNetwork)
			}
		}
	}
}

// addSidecarPorts asks for the port of each sidecar, unless the job has it already, as one that was read back does.
func addSidecarPorts(group *model.TaskGroup) {
	for _, service := range group.Services {
		if !model.HasSidecar(service) || service.Connect.SidecarService.Port != "" || len(group.Networks) == 0 {
			continue
		}
		network, label := &group.Networks[0], model.SidecarPort(service)
		if !slices.ContainsFunc(slices.Concat(network.ReservedPorts, network.DynamicPorts), func(p model.Port) bool { return p.Label == label }) {
			network.DynamicPorts = append(network.DynamicPorts, model.Port{Label: label, To: -1})
		}
	}
}

// defaultServices settles the names of a task's services, or with no task, the group's.
func defaultServices(services []*api.Service, job *model.JobSpec, group *model.TaskGroup, task string) {
	for _, service := range services {
		// Validation refuses a name past the limit, so none needs to grow beyond it.
		if strings.Contains(service.Name, "${") && len(service.Name) <= validate.MaxNameLength {
			owner := cmp.Or(task, "group")
			name := strings.NewReplacer(
				"${JOB}", job.Name, "${TASKGROUP}", group.Name, "${TASK}", owner, "${BASE}", job.Name+"-"+group.Name+"-"+owner,
			).Replace(service.Name)
			service.Name = strings.Clone(name[:min(len(name), validate.MaxNameLength+1)])
		}
		service.CheckRestart = nil // the checks have inherited it
		service.TaskName = cmp.Or(service.TaskName, task)
		for i := range service.Checks {
			check := &service.Checks[i]
			check.TaskName = cmp.Or(check.TaskName, task)
			if check.Name == "" {
				check.Name = fmt.Sprintf("service: %.*q check", validate.MaxNameLength, service.Name)
			}
		}
	}
}

func defaultIdentities(task *model.Task) {
	for _, identity := range task.Identities {
		identity.Name = cmp.Or(identity.Name, defaultIdentity)
	}
	if task.Identity == nil {
		task.Identity = new(api.WorkloadIdentity)
		if i := slices.IndexFunc(task.Identities, func(id *api.WorkloadIdentity) bool { return id.Name == defaultIdentity }); i >= 0 {
			task.Identity = task.Identities[i]
			task.Identities = slices.Delete(task.Identities, i, i+1)
		}
	}
	task.Identity.Name = cmp.Or(task.Identity.Name, defaultIdentity)
	if len(task.Identity.Audience) == 0 {
		task.Identity.Audience = []string{"nomadproject.io"}
	}
}
