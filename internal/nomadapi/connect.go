package nomadapi

import (
	"fmt"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) connectRoutes() []route.Route {
	return []route.Route{{Put: connect.TokenPath, Allow: anyNode, Do: route.With(a.serviceIdentityToken)}}
}

// serviceIdentityToken gives a node the Consul token of one of its own tasks. What it confers follows from the job alone.
func (a *API) serviceIdentityToken(r *route.Request, request *connect.TokenRequest) (reply connect.TokenReply, _ error) {
	state := r.State()
	alloc := store.Allocs.Get(state, request.AllocID)
	if alloc == nil || alloc.NodeID != grant(r).Node {
		return reply, errDenied
	}
	if !a.Config.Discovery.ACL.Enabled {
		return reply, nil
	}
	token := model.ConsulToken{
		AccessorID: model.NewID().String(), SecretID: model.NewSecret(), Local: true, CreateTime: model.Now(),
		Description: fmt.Sprintf("Service identity of task %q, in allocation %s on node %s", request.Task, alloc.ID, alloc.NodeID),
		Task:        &model.TokenTask{AllocID: alloc.ID, NodeID: alloc.NodeID, Name: request.Task},
	}
	for _, service := range connect.ServicesOf(alloc.TaskGroup(), request.Task) {
		granted, err := store.ServiceIdentityOf(state, alloc, service.Name)
		if err != nil {
			return reply, model.Invalidf("%v", err)
		}
		token.Privileges.ServiceIdentities = append(token.Privileges.ServiceIdentities, granted)
	}
	if token.Privileges.ServiceIdentities == nil {
		return reply, model.Invalidf("task %q speaks for no Connect service", request.Task)
	}
	command := &store.CreateConsulToken{Token: token}
	if _, err := r.Write(command); err != nil {
		return reply, err
	}
	return connect.TokenReply{SecretID: string(command.Stored.SecretID)}, nil
}
