package nomadapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/nomadapi/execstream"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// handshakeTimeout is how long a client that nobody has yet identified may hold a socket.
const handshakeTimeout = 10 * time.Second

func (a *API) execRoutes() []route.Route {
	allow := afterHandshake(a.onAlloc(acl.AllocExec))
	return []route.Route{
		{Get: "/v1/client/allocation/{alloc}/exec", At: route.AllocNode, Allow: allow, Do: a.execute(askedCommand)},
		{Get: "/v1/job/{job}/action", At: route.AllocNode, Allow: allow, Do: a.execute(actionCommand)},
		{Get: "/v1/job/{job}/actions", Allow: inNamespace(acl.ReadJob), Do: route.Read(listActions)},
	}
}

// afterHandshake takes the token from the socket's first message if the request says so, as browsers cannot set headers.
func afterHandshake(gate route.Gate) route.Gate {
	return func(r *route.Request) error {
		if !r.Flag("ws_handshake") {
			return gate(r)
		}
		socket, err := r.Socket()
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), handshakeTimeout)
		defer cancel()
		var hello struct {
			Version int    `json:"version"`
			Token   string `json:"auth_token"`
		}
		if _, text, err := socket.Read(ctx); err != nil || json.Unmarshal(text, &hello) != nil || hello.Version != 1 {
			return model.Invalidf(`the first message must be the handshake {"version": 1, "auth_token": "..."}`)
		}
		if hello.Token != "" {
			r.Header.Set("X-Nomad-Token", hello.Token)
		}
		return gate(r)
	}
}

// execute runs, beside the request's task, the command that choose finds in the request.
func (a *API) execute(choose func(*route.Request, *model.Alloc, *model.Task) ([]string, error)) route.Handler {
	return route.Do(func(r *route.Request) (route.Conversation, error) {
		id, _ := r.ID("alloc") // it led here
		alloc, name := a.Node.Alloc(id), r.Query.Get("task")
		if alloc == nil {
			return nil, model.NotFoundf("Unknown allocation %q", id)
		}
		task := alloc.TaskGroup().Task(name)
		switch {
		case a.Config.Client.DisableRemoteExec:
			return nil, model.Forbiddenf("Permission denied: the node has disable_remote_exec set")
		case task == nil:
			return nil, model.Invalidf("unknown task name %q", name)
		case !a.Node.Isolates(task.Driver) && !grant(r).In(alloc.Job.Namespace, acl.AllocNodeExec):
			return nil, model.Forbiddenf("Permission denied: a task of the driver %s is not isolated, so it takes alloc-node-exec", task.Driver)
		}
		args, errArgs := choose(r, alloc, task)
		terminal, errTerminal := r.Bool("tty", false)
		return func(ctx context.Context, socket *websocket.Conn) error {
			return execstream.Serve(ctx, socket, terminal, func(ctx context.Context, command driver.Command) (int, error) {
				command.Args = args
				return a.Node.Exec(ctx, id, name, command, grant(r).Accessor)
			})
		}, cmp.Or(errArgs, errTerminal)
	})
}

func askedCommand(r *route.Request, _ *model.Alloc, _ *model.Task) (args []string, _ error) {
	if err := json.Unmarshal([]byte(r.Query.Get("command")), &args); err != nil || len(args) == 0 {
		return nil, model.Invalidf(`command must be a list of strings in JSON, such as ["ls", "-l"]`)
	}
	return args, nil
}

func actionCommand(r *route.Request, alloc *model.Alloc, task *model.Task) ([]string, error) {
	job, group, name := r.PathValue("job"), r.Query.Get("group"), r.Query.Get("action")
	i := slices.IndexFunc(task.Actions, func(action *api.Action) bool { return action.Name == name })
	switch {
	case job != alloc.Job.ID:
		return nil, model.Invalidf("job %s does not have allocation %s", job, alloc.ID)
	case group != "" && group != alloc.TaskGroup().Name:
		return nil, model.Invalidf("group %s does not have allocation %s", group, alloc.ID)
	case i < 0:
		return nil, model.NotFoundf("action %s not found in task %s", name, task.Name)
	}
	return append([]string{task.Actions[i].Command}, task.Actions[i].Args...), nil
}

type actionView struct {
	api.Action
	TaskGroupName, TaskName string
}

func listActions(r *route.Request, s *store.Snapshot) ([]actionView, error) {
	job := store.Jobs.Get(s, jobKey(r))
	if job == nil {
		return nil, errNoJob
	}
	actions := []actionView{}
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			for _, action := range task.Actions {
				actions = append(actions, actionView{*action, group.Name, task.Name})
			}
		}
	}
	return actions, nil
}
