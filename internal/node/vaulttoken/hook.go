package vaulttoken

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/identities"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/vault"
)

// A Holder keeps one task supplied with a token.
type Holder struct {
	// Vault is the node's client, whose Config says how to reach it.
	Vault *vault.Client
	// Namespace is Vault's, in which the token is good.
	Namespace string

	keeper *Keeper
	scope  *runner.Scope
	spec   *model.Vault

	mu      sync.Mutex
	secret  model.Secret
	changed chan struct{}
}

// Of returns a task's holder to a later hook, or nil if the task has no vault block.
func Of(s *runner.Scope) *Holder { return runner.Shared[*Holder](s) }

// Token returns the present token, and a channel that is closed when there is another.
// It is empty only for a resumed task whose token the node has lost and is replacing.
func (h *Holder) Token() (model.Secret, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.secret, h.changed
}

// Hook honours a task's vault block. The keeper is nil on a node that has no Vault.
func Hook(k *Keeper) runner.Hook {
	return func(ctx context.Context, s *runner.Scope) error {
		task := s.Task()
		switch {
		case task.Vault == nil:
			return nil
		case k == nil && s.Resumed():
			s.Note("Vault", "Vault is no longer enabled on this node, so the task's token is not renewed")
			return nil
		case k == nil:
			return errors.New("the task has a vault block, and Vault is not enabled on this node")
		}
		h := &Holder{
			Vault: k.vault, Namespace: cmp.Or(s.Alloc().Job.VaultNamespaceOf(task), k.vault.Config.Namespace),
			keeper: k, scope: s, spec: task.Vault, changed: make(chan struct{}),
		}
		runner.Share(s, h)
		t, ok := k.current(s.Alloc().ID, task.Name)
		if !s.Resumed() && (!ok || t.expired()) {
			var err error
			if t, err = h.obtain(ctx, finalIfRefused); err != nil {
				return fmt.Errorf("cannot get a Vault token: %w", err)
			}
			ok = true
		}
		if ok {
			if err := h.deliver(t); err != nil {
				return err
			}
		}
		s.Go(func() {
			if err := h.keep(ctx, t); ctx.Err() == nil && err != nil {
				s.Fail(err)
			}
		})
		return nil
	}
}

// keep renews the token for as long as Vault will, and then replaces it. A running task
// is not failed for a refused login, since the operator can still put the role right.
func (h *Holder) keep(ctx context.Context, t token) (err error) {
	for {
		if t.Recorded {
			if h.spec.AllowTokenExpiration || !t.Renewable || t.Expires == 0 {
				return nil
			}
			h.renew(ctx, t)
		}
		if t, err = h.obtain(ctx, func(err error) error { return err }); err != nil {
			return err
		}
		if err := h.deliver(t); err != nil {
			return err
		}
		if err := h.scope.Apply(h.spec.ChangeMode, h.spec.ChangeSignal, "Vault: new Vault token acquired"); err != nil {
			return err
		}
	}
}

// renew returns when the token is gone or cannot be made to last longer, or the context ends.
func (h *Holder) renew(ctx context.Context, t token) {
	for {
		pause := max(t.Expires.Sub(model.Now())/2, min(t.TTL/2, time.Second))
		if !retry.Sleep(ctx, pause) {
			return
		}
		before := t.Expires
		err := retry.Do(ctx, func() error {
			asked := model.Now()
			lease, err := h.Vault.Renew(ctx, t.forVault())
			if err == nil {
				t.Expires = asked.Add(lease)
			}
			return finalIfRefused(err)
		}, func(err error) {
			h.scope.Note("Vault", "Cannot renew the Vault token, and will keep trying: "+err.Error())
		})
		if err != nil {
			if ctx.Err() == nil {
				h.scope.Note("Vault", "Replacing the Vault token, whose renewal was "+err.Error())
			}
			return
		}
		// At its maximum TTL a renewal succeeds, and gains nothing but rounding.
		if h.keeper.put(t); t.Expires.Sub(before) < pause/2 {
			return
		}
	}
}

// obtain returns a new token that the servers have recorded. Sort marks the failures of a login that are final.
func (h *Holder) obtain(ctx context.Context, sort func(error) error) (t token, _ error) {
	k, waiting := h.keeper, func(err error) { h.scope.Note("Vault", "Waiting for a Vault token: "+err.Error()) }
	if err := retry.Do(ctx, func() (err error) { t, err = h.login(ctx); return sort(err) }, waiting); err != nil {
		return t, err
	}
	k.put(t) // so that it is revoked even if it gets no further
	if err := retry.Do(ctx, func() error { return k.record(ctx, t) }, waiting); err != nil {
		return t, err
	}
	t.Recorded = true
	k.put(t)
	// The one that it replaces is left to run out, since the task may go on using it and its leases.
	k.retire(t.Alloc, func(old token) bool { return old.Task == t.Task && old.ID != t.ID && (old.expired() || !old.Recorded) })
	return t, nil
}

func (h *Holder) login(ctx context.Context) (token, error) {
	jwt, err := identities.Of(h.scope).JWT(ctx, model.VaultIdentity)
	if err != nil {
		return token{}, retry.Final(err)
	}
	asked := model.Now()
	got, err := h.Vault.Login(ctx, h.Namespace, cmp.Or(h.spec.Role, h.Vault.Config.Role), jwt)
	t := token{
		ID: model.NewID(), Alloc: h.scope.Alloc().ID, Task: h.scope.Task().Name, Issued: asked,
		Secret: string(got.Secret), Accessor: got.Accessor, Namespace: got.Namespace, TTL: got.TTL, Renewable: got.Renewable,
	}
	if t.TTL > 0 {
		t.Expires = asked.Add(t.TTL)
	}
	return t, err
}

func (h *Holder) deliver(t token) error {
	if !h.spec.DisableFile {
		if err := h.scope.WriteSecret("vault_token", []byte(t.Secret)); err != nil {
			return fmt.Errorf("cannot write the Vault token: %w", err)
		}
	}
	if h.spec.Env {
		vars := map[string]string{"VAULT_TOKEN": t.Secret}
		if t.Namespace != "" {
			vars["VAULT_NAMESPACE"] = t.Namespace
		}
		h.scope.SetEnv("vault", vars)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.changed)
	h.secret, h.changed = model.Secret(t.Secret), make(chan struct{})
	return nil
}
