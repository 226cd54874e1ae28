package identities

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

// shownFile, in the task's private folder, lets a restarted agent carry on without a server.
const shownFile = "identities.json"

// Hook gives a task the identities that it wants in its environment or in files, and keeps them in date.
func Hook(servers *api.Client) runner.Hook {
	return func(ctx context.Context, s *runner.Scope) error {
		set := &Set{scope: s, servers: servers}
		runner.Share(s, set)
		names := wanted(s.Task())
		if len(names) == 0 {
			return nil
		}
		earlier := set.recall()
		for _, name := range names {
			id, ok := earlier[name]
			switch {
			case ok && (s.Resumed() || !passed(id.Expires)): // its file is still there
				set.setEnv(name, id)
			case s.Resumed():
				s.Go(func() { set.keep(ctx, name, model.Now()) })
				continue
			default:
				var err error
				if id, err = set.obtain(ctx, name); err != nil {
					return err
				}
			}
			if visible(&id.Spec) && id.Renew != 0 {
				s.Go(func() { set.keep(ctx, name, id.Renew) })
			}
		}
		return nil
	}
}

func visible(id *api.WorkloadIdentity) bool { return id != nil && (id.Env || id.File) }

// wanted names the identities that the task may have to be given.
func wanted(task *model.Task) (names []string) {
	for _, id := range append([]*api.WorkloadIdentity{task.Identity}, task.Identities...) {
		if visible(id) && task.IdentityNamed(id.Name) == id {
			names = append(names, id.Name)
		}
	}
	if task.Vault != nil && task.IdentityNamed(model.VaultIdentity) == nil { // only the servers know its block
		names = append(names, model.VaultIdentity)
	}
	return names
}

// keep replaces an identity each time that it is due.
func (set *Set) keep(ctx context.Context, name string, due model.Instant) {
	for due != 0 && retry.Sleep(ctx, due.Sub(model.Now())) {
		id, err := set.obtain(ctx, name)
		if err == nil && visible(&id.Spec) {
			err = set.scope.Apply(id.Spec.ChangeMode, id.Spec.ChangeSignal, fmt.Sprintf("Identity[%s]: new Identity token acquired", name))
		}
		if err != nil && ctx.Err() == nil {
			set.scope.Fail(err)
		}
		if err != nil || !visible(&id.Spec) {
			return
		}
		due = id.Renew
	}
}

// obtain gets a new identity, and puts it where its block says.
func (set *Set) obtain(ctx context.Context, name string) (signed, error) {
	id, err := set.await(ctx, name)
	if err != nil {
		return id, err
	}
	if s := set.scope; id.Spec.File {
		_, file := places(name)
		if err := s.Dir.Write(path.Join(s.Task().Name, cmp.Or(id.Spec.Filepath, file)), []byte(id.JWT), 0o644, s.Owner); err != nil {
			return id, fmt.Errorf("cannot write the identity %q: %w", name, err)
		}
	}
	set.setEnv(name, id)
	set.remember(name, id)
	return id, nil
}

// places gives Nomad's names for an identity's variable and file.
func places(name string) (variable, file string) {
	if name == "default" {
		return "NOMAD_TOKEN", "secrets/nomad_token"
	}
	return "NOMAD_TOKEN_" + name, "secrets/nomad_" + name + ".jwt"
}

func (set *Set) setEnv(name string, id signed) {
	if variable, _ := places(name); id.Spec.Env {
		set.scope.SetEnv(variable, map[string]string{variable: id.JWT})
	}
}

func (set *Set) remember(name string, id signed) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.shown[name] = id
	set.scope.Remember(shownFile, set.shown)
}

// recall returns what the task was given before. Without that, it is simply given more.
func (set *Set) recall() map[string]signed {
	var earlier map[string]signed
	if !set.scope.Recall(shownFile, &earlier) {
		earlier = nil
	}
	set.held, set.shown = maps.Clone(earlier), map[string]signed{}
	maps.Copy(set.shown, earlier)
	return earlier
}
