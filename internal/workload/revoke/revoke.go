// Package revoke ends the Vault tokens that outlive their allocations because their nodes could not.
package revoke

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/vault"
)

const (
	// grace is how long a node that reported an allocation's end has to revoke its tokens itself.
	grace = time.Minute
	// batch bounds a command, and the work done on one login.
	batch = 256
)

// Expire is the step that drops the records of tokens whose TTL has run out since their allocations ended.
func Expire(state *store.Snapshot, now model.Instant) (store.Command, model.Instant) {
	rows, next := due(state, now, func(a *model.VaultAccessor) model.Instant {
		if a.TTL == 0 {
			return 0
		}
		return a.EndTime.Add(a.TTL)
	})
	if len(rows) == 0 {
		return nil, next
	}
	forget := new(store.ForgetVaultAccessors)
	for _, row := range rows {
		forget.Accessors = append(forget.Accessors, row.Accessor)
	}
	return forget, 0
}

// due returns a batch of the ended records whose time has come, and the next such time. A time of 0 is never.
func due(state *store.Snapshot, now model.Instant, timeOf func(*model.VaultAccessor) model.Instant) (rows []*model.VaultAccessor, next model.Instant) {
	for row := range store.EndedVaultAccessors.All(state) {
		switch at := timeOf(row); {
		case at == 0:
		case at <= now:
			if rows = append(rows, row); len(rows) == batch {
				return rows, 0
			}
		case next == 0 || at < next:
			next = at
		}
	}
	return rows, next
}

func revokeTime(a *model.VaultAccessor) model.Instant {
	if a.Lost {
		return a.EndTime
	}
	return a.EndTime.Add(grace)
}

// A Revoker logs in as the servers, and only while there is something to revoke.
type Revoker struct {
	Store  *store.Store
	Vault  *vault.Client // nil if there is none
	Sign   func(context.Context) (model.Secret, error)
	Logger *slog.Logger
}

// Run is a controller. Trouble with Vault is not the leader's fault, so it is waited out.
func (r Revoker) Run(ctx context.Context, log store.Writer) error {
	if r.Vault == nil || r.Vault.Config.RevokeRole == "" {
		<-ctx.Done()
		return nil
	}
	for pauses := retry.Pauses(); ; {
		rows := r.await(ctx)
		if ctx.Err() != nil {
			return nil
		}
		revoked, trouble := r.revoke(ctx, rows)
		if len(revoked) > 0 {
			if _, err := log.Write(ctx, &store.ForgetVaultAccessors{Accessors: revoked}); err != nil {
				return err
			}
			r.Logger.Info("revoked the Vault tokens of allocations that have ended", "tokens", len(revoked))
		}
		if trouble == nil {
			pauses.Reset()
		} else if ctx.Err() == nil {
			r.Logger.Warn("cannot revoke Vault tokens, and will try again", "tokens", len(rows)-len(revoked), "error", trouble)
			retry.Sleep(ctx, pauses.NextBackOff())
		}
	}
}

// await returns once there are tokens to revoke, or the context has ended.
func (r Revoker) await(ctx context.Context) (rows []*model.VaultAccessor) {
	var next model.Instant
	look := func(s *store.Snapshot) error { rows, next = due(s, model.Now(), revokeTime); return nil }
	for ctx.Err() == nil {
		index, _ := r.Store.Query(ctx, 0, look) // look never fails
		if len(rows) > 0 {
			break
		}
		wait := time.Hour
		if next != 0 {
			wait = next.Sub(model.Now())
		}
		waiting, cancel := context.WithTimeout(ctx, wait)
		_, _ = r.Store.Query(waiting, max(index, 1), look)
		cancel()
	}
	return rows
}

// revoke goes on past a namespace that fails, so that it holds up no other.
func (r Revoker) revoke(ctx context.Context, rows []*model.VaultAccessor) (revoked []string, trouble error) {
	byNamespace := map[string][]string{}
	for _, row := range rows {
		byNamespace[row.Namespace] = append(byNamespace[row.Namespace], row.Accessor)
	}
	for namespace, accessors := range byNamespace {
		done, err := r.revokeIn(ctx, namespace, accessors)
		revoked, trouble = append(revoked, accessors[:done]...), errors.Join(trouble, err)
	}
	return revoked, trouble
}

func (r Revoker) revokeIn(ctx context.Context, namespace string, accessors []string) (done int, _ error) {
	jwt, err := r.Sign(ctx)
	if err != nil {
		return 0, err
	}
	token, err := r.Vault.Login(ctx, namespace, r.Vault.Config.RevokeRole, jwt)
	if err != nil {
		return 0, err
	}
	defer func() { _ = r.Vault.Revoke(ctx, token) }() // or else its TTL ends it
	for i, accessor := range accessors {
		if err := r.Vault.RevokeAccessor(ctx, token, accessor); err != nil {
			return i, err
		}
	}
	return len(accessors), nil
}
