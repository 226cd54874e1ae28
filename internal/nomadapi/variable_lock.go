package nomadapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/variables"
)

type lockOperation func(*route.Request, model.VariableKey, *api.Variable) (reply any, err error)

// lockOperation returns the one that the request names, or nil.
func (a *API) lockOperation(r *route.Request) (chosen lockOperation, _ error) {
	for name, operation := range map[string]lockOperation{"lock-acquire": a.acquireLock, "lock-renew": a.renewLock, "lock-release": a.releaseLock} {
		switch {
		case !r.Query.Has(name):
		case chosen != nil:
			return nil, model.Invalidf("multiple lock operations")
		case r.Query.Has("cas"):
			return nil, model.Invalidf("CAS can't be used with lock operations")
		default:
			chosen = operation
		}
	}
	return chosen, nil
}

// holder is the lock that a request claims to hold.
func holder(body *api.Variable) (model.ID, error) {
	id, err := model.ParseID(body.LockID())
	if err != nil {
		return id, model.Invalidf("missing lock ID: Lock.ID must be the UUID that acquiring the lock gave")
	}
	return id, nil
}

func newLock(asked *api.VariableLock) (*model.VariableLock, error) {
	asked = cmp.Or(asked, new(api.VariableLock))
	ttl, errTTL := time.ParseDuration(cmp.Or(asked.TTL, "0"))
	delay, errDelay := time.ParseDuration(cmp.Or(asked.LockDelay, "0"))
	if err := cmp.Or(errTTL, errDelay); err != nil {
		return nil, model.Invalidf("a lock's TTL and LockDelay must be durations such as \"15s\": %w", err)
	}
	lock := &model.VariableLock{ID: model.NewID(), TTL: cmp.Or(ttl, model.DefaultLockTTL), LockDelay: cmp.Or(delay, model.DefaultLockDelay)}
	return lock, lock.Validate()
}

func (a *API) acquireLock(r *route.Request, key model.VariableKey, body *api.Variable) (any, error) {
	lock, err := newLock(body.Lock)
	if err != nil {
		return nil, err
	}
	put := &store.PutVariable{Key: key, Acquire: lock, KeepItems: len(body.Items) == 0}
	if err := variables.Put(r.Context(), a.Keys, requestLog{r}, put, model.VariableItems(body.Items)); err != nil {
		return nil, err
	}
	if put.Outcome.Conflict {
		return a.conflict(r, key, nil, model.ID{}), nil
	}
	return a.viewReadable(r, put.Outcome.Variable), nil
}

func (a *API) renewLock(r *route.Request, key model.VariableKey, body *api.Variable) (any, error) {
	id, err := holder(body)
	if err != nil {
		return nil, err
	}
	// No write confirms this leader, and a deposed one would promise time that the next knows nothing of.
	if err := a.Cluster.Confirm(r.Context(), a.Cluster.Seat()); err != nil {
		return nil, err
	}
	v := store.Variables.Get(r.State(), key)
	switch {
	case v == nil:
		return nil, model.NotFoundf("variable doesn't exist")
	case v.Lock == nil:
		return refuseLock("variable doesn't hold a lock"), nil
	case v.Lock.ID != id:
		return refuseLock("attempting to modify locked variable"), nil
	case !a.Leases.Renew(v.Lock):
		return refuseLock("the lock's TTL has run out"), nil
	}
	r.SetIndex(v.ModifyIndex)
	return viewVariable(v, true), nil
}

func refuseLock(message string) http.HandlerFunc { return route.Refusal(http.StatusConflict, message) }

func (a *API) releaseLock(r *route.Request, key model.VariableKey, body *api.Variable) (any, error) {
	id, err := holder(body)
	if err != nil {
		return nil, err
	}
	if len(body.Items) > 0 {
		return nil, model.Invalidf("lock release operation doesn't take variable items")
	}
	unlock := &store.UnlockVariable{Key: key, Holder: id}
	if _, err := r.Write(unlock); err != nil {
		return nil, err
	}
	if unlock.Outcome.Conflict {
		return a.conflict(r, key, nil, id), nil
	}
	return viewVariable(unlock.Outcome.Variable, false), nil
}
