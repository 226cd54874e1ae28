package connect

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// ServicesOf returns the services of a group that a task speaks for in the mesh, by itself or as
// their sidecar. The task "" is the node, which stands in as the sidecar of all that have one.
func ServicesOf(group *model.TaskGroup, taskName string) (services []*api.Service) {
	task := group.Task(taskName)
	for _, s := range group.Services {
		switch {
		case s.Connect == nil:
		case s.Connect.Native && task != nil && (s.TaskName == taskName || s.TaskName == "" && len(group.Tasks) == 1),
			s.Connect.SidecarService != nil && (taskName == "" || task != nil && task.Kind == "connect-proxy:"+s.Name):
			services = append(services, s)
		}
	}
	return services
}

// TokenPath is where a node asks the scheduler's API for a service identity token.
const TokenPath = "/v1/internal/connect/token"

// A TokenRequest names the task that it is for.
type TokenRequest struct {
	AllocID model.ID
	Task    string
}

// A TokenReply has no token while Consul's ACLs are off.
type TokenReply struct{ SecretID string }
