// Package identities gets a task's JWTs from the servers. Each costs a request and
// a signature, so none is asked for until the task or another hook needs it.
package identities

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/runner"
	"github.com/muster/muster/internal/retry"
)

// requestTimeout bounds one try, which may be waiting for a server that will not return.
const requestTimeout = 20 * time.Second

// A Set is one task's identities.
type Set struct {
	scope   *runner.Scope
	servers *api.Client

	mu    sync.Mutex
	held  map[string]signed // by name
	shown map[string]signed // those that the task itself has been given
}

// A signed is an identity and its times by the node's clock. Its field names are a stored format.
type signed struct {
	model.SignedIdentity
	Renew, Expires model.Instant // 0 for never
}

func passed(t model.Instant) bool { return t != 0 && t <= model.Now() }

// Of returns a task's identities to a later hook.
func Of(s *runner.Scope) *Set { return runner.Shared[*Set](s) }

// JWT returns an identity that is in date: one that the task declares, model.VaultIdentity,
// or model.OwnIdentity for muster's own APIs. It waits for the servers if it has to.
// Call it for each use, since one that has a TTL is replaced.
func (set *Set) JWT(ctx context.Context, name string) (model.Secret, error) {
	set.mu.Lock()
	id, ok := set.held[name]
	set.mu.Unlock()
	var err error
	switch {
	case !ok || passed(id.Expires):
		id, err = set.await(ctx, name)
	case passed(id.Renew):
		if fresh, err := set.request(ctx, name); err == nil {
			id = fresh
		} else if passed(id.Expires) {
			return set.JWT(ctx, name)
		}
	}
	return model.Secret(id.JWT), err
}

// await asks until the servers sign, or say that there is no such identity.
func (set *Set) await(ctx context.Context, name string) (id signed, _ error) {
	err := retry.Do(ctx, func() (err error) {
		id, err = set.request(ctx, name)
		if refusal, ok := errors.AsType[api.UnexpectedResponseError](err); ok && refusal.StatusCode() == http.StatusBadRequest {
			return retry.Final(errors.New(refusal.Body()))
		}
		return err
	}, func(err error) {
		set.scope.Note("Identity", fmt.Sprintf("Waiting for the servers to sign an identity: %v", err))
	})
	return id, err
}

func (set *Set) request(ctx context.Context, name string) (id signed, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	query := &api.QueryOptions{Params: map[string]string{"task": set.scope.Task().Name, "name": name}}
	if _, err := set.servers.Raw().Query("/v1/internal/identity/"+set.scope.Alloc().ID.String(), &id.SignedIdentity, query.WithContext(ctx)); err != nil {
		return id, err
	}
	if ttl, now := id.Spec.TTL, model.Now(); ttl > 0 {
		// Half of its life is left to outlast an outage. Tasks that started together drift apart.
		id.Renew = now.Add(max(time.Second, ttl/2-rand.N(ttl/10+1)))
		id.Expires = now.Add(ttl - time.Second) // its exp is rounded down
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.held == nil {
		set.held = map[string]signed{}
	}
	set.held[name] = id
	return id, nil
}
