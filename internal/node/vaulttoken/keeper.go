// Package vaulttoken gets Vault tokens for tasks, renews them, and revokes them when their allocations end.
package vaulttoken

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/vault"
)

// accessorsPath is where the servers keep their records of this node's tokens.
const accessorsPath = "/v1/internal/vault/accessor"

// lastChance is how long Close waits for the tokens of tasks that end with the agent.
const lastChance = 2 * time.Second

// A Keeper answers for all of a node's tokens, from their login until Vault and the servers have forgotten them.
type Keeper struct {
	vault     *vault.Client
	servers   *api.Client
	disk      disk
	logger    *slog.Logger
	ephemeral bool // the tasks end with the agent

	ctx      context.Context
	cancel   context.CancelFunc
	revoking sync.WaitGroup

	mu     sync.Mutex
	tokens map[model.ID][]token // by allocation, oldest first
}

// Open reads what an earlier agent left in a folder. Call Sweep once the node knows its allocations.
func Open(client *vault.Client, servers *api.Client, dir string, ephemeral bool, logger *slog.Logger) (*Keeper, error) {
	k := &Keeper{vault: client, servers: servers, disk: disk(dir), ephemeral: ephemeral, logger: logger, tokens: map[model.ID][]token{}}
	tokens, err := k.disk.open(logger)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(tokens, func(a, b token) int { return cmp.Compare(a.Issued, b.Issued) })
	for _, t := range tokens {
		k.tokens[t.Alloc] = append(k.tokens[t.Alloc], t)
	}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	return k, nil
}

// Sweep revokes the tokens of every allocation that is not running.
func (k *Keeper) Sweep(running func(alloc model.ID) bool) {
	k.mu.Lock()
	allocs := slices.Collect(maps.Keys(k.tokens))
	k.mu.Unlock()
	for _, alloc := range slices.DeleteFunc(allocs, running) {
		k.Release(alloc)
	}
}

// Release revokes an allocation's tokens in the background. A task that ends sooner
// keeps its token until then, since the others may be using secrets that it leased.
func (k *Keeper) Release(alloc model.ID) { k.retire(alloc, func(token) bool { return true }) }

// Close leaves what is unfinished to the next agent. If there is to be none, it revokes what it can in a moment.
func (k *Keeper) Close() {
	if k.ephemeral {
		k.Sweep(func(model.ID) bool { return false })
		defer time.AfterFunc(lastChance, k.cancel).Stop()
		k.revoking.Wait()
	}
	k.cancel()
	k.revoking.Wait()
}

// current returns the token that a task was last given.
func (k *Keeper) current(alloc model.ID, task string) (_ token, ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range slices.Backward(k.tokens[alloc]) {
		if t.Task == task && t.Recorded {
			return t, true
		}
	}
	return token{}, false
}

// put notes a new token, or a change of one.
func (k *Keeper) put(t token) {
	if err := k.disk.save(t); err != nil {
		k.logger.Warn("cannot store a Vault token, so a restarted agent would replace it", "alloc", t.Alloc, "task", t.Task, "error", err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if i := slices.IndexFunc(k.tokens[t.Alloc], func(old token) bool { return old.ID == t.ID }); i >= 0 {
		k.tokens[t.Alloc][i] = t
	} else {
		k.tokens[t.Alloc] = append(k.tokens[t.Alloc], t)
	}
}

// retire revokes those of an allocation's tokens that are chosen.
func (k *Keeper) retire(alloc model.ID, chosen func(token) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var kept []token
	for _, t := range k.tokens[alloc] {
		if chosen(t) {
			k.revoking.Go(func() { k.revoke(t) })
		} else {
			kept = append(kept, t)
		}
	}
	if k.tokens[alloc] = kept; kept == nil {
		delete(k.tokens, alloc)
	}
}

// revoke removes the token's file last, so that the next agent takes up whatever this one does not finish.
func (k *Keeper) revoke(t token) {
	logger := k.logger.With("alloc", t.Alloc, "task", t.Task)
	if t.Accessor != "" {
		err := retry.Do(k.ctx, func() error { return finalIfRefused(k.vault.Revoke(k.ctx, t.forVault())) },
			func(err error) { logger.Warn("cannot revoke a Vault token, and will keep trying", "error", err) })
		if err == nil {
			err = retry.Do(k.ctx, func() error { return k.forget(t) },
				func(err error) { logger.Debug("cannot tell the servers of a revoked Vault token yet", "error", err) })
		}
		if k.ctx.Err() != nil && err != nil {
			return
		} else if err != nil {
			logger.Warn("a Vault token may not revoke itself, so it is left to the leader or to its TTL", "error", err)
		}
	}
	k.disk.remove(t)
}

func finalIfRefused(err error) error {
	if errors.Is(err, vault.ErrRefused) {
		return retry.Final(err)
	}
	return err
}

// record tells the servers of a token.
func (k *Keeper) record(ctx context.Context, t token) error {
	if t.Accessor == "" {
		return nil
	}
	row := model.VaultAccessor{Accessor: t.Accessor, Namespace: t.Namespace, AllocID: t.Alloc, Task: t.Task, TTL: t.TTL}
	_, err := k.servers.Raw().Write(accessorsPath, row, nil, new(api.WriteOptions).WithContext(ctx))
	return err
}

func (k *Keeper) forget(t token) error {
	body := struct{ Accessors []string }{[]string{t.Accessor}} // not in the URL, which errors quote
	_, err := k.servers.Raw().Write(accessorsPath+"/forget", body, nil, new(api.WriteOptions).WithContext(k.ctx))
	return err
}
