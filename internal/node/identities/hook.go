package identities

import (
	"cmp"
	"context"
	"encoding/json"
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
			var err error
			if !s.Resumed() && (!ok || passed(id.Expires)) {
				if id, err = set.await(ctx, name); err != nil {
					return err
				}
				ok = true
			}
			if !ok {
				id.Renew = model.Now()
			} else if err := set.show(name, id); err != nil {
				return err
			}
			if !ok || visible(&id.Spec) {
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
		id, err := set.await(ctx, name)
		if err == nil {
			err = set.show(name, id)
		}
		if err == nil && !visible(&id.Spec) {
			return
		}
		if err == nil {
			err = set.scope.Apply(id.Spec.ChangeMode, id.Spec.ChangeSignal, fmt.Sprintf("Identity[%s]: new Identity token acquired", name))
		}
		if err != nil {
			if ctx.Err() == nil {
				set.scope.Fail(err)
			}
			return
		}
		due = id.Renew
	}
}

// show puts an identity where its block says, under Nomad's names.
func (set *Set) show(name string, id signed) error {
	s, task := set.scope, set.scope.Task().Name
	variable, file := "NOMAD_TOKEN_"+name, "secrets/nomad_"+name+".jwt"
	if name == "default" {
		variable, file = "NOMAD_TOKEN", "secrets/nomad_token"
	}
	if id.Spec.Env {
		s.SetEnv(variable, map[string]string{variable: id.JWT})
	}
	if id.Spec.File {
		if err := s.Dir.Write(path.Join(task, cmp.Or(id.Spec.Filepath, file)), []byte(id.JWT), 0o644, s.Owner); err != nil {
			return fmt.Errorf("cannot write the identity %q: %w", name, err)
		}
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	set.shown[name] = id
	text, err := json.Marshal(set.shown)
	if err == nil {
		err = s.Dir.WritePrivate(task, shownFile, text)
	}
	if err != nil {
		s.Logger.Warn("cannot store a task's identities, so a restarted agent would replace them", "alloc", s.Alloc().ID, "task", task, "error", err)
	}
	return nil
}

// recall returns what the task was given before. Without that, it is simply given more.
func (set *Set) recall() map[string]signed {
	var earlier map[string]signed
	if text, err := set.scope.Dir.ReadPrivate(set.scope.Task().Name, shownFile); err != nil || json.Unmarshal(text, &earlier) != nil {
		earlier = nil
	}
	set.held, set.shown = maps.Clone(earlier), map[string]signed{}
	maps.Copy(set.shown, earlier)
	return earlier
}
