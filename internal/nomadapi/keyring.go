package nomadapi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

const keyAlgorithm = "aes256-gcm"

func (a *API) keyringRoutes() []route.Route {
	return []route.Route{
		{Get: "/.well-known/jwks.json", Allow: route.Public, Do: a.withFirstKey(route.Read(readKeySet))},
		{Get: "/v1/operator/keyring/keys", Allow: scope(acl.OperatorScope, acl.KeyringRead), Do: a.withFirstKey(route.Read(listRootKeys))},
		{Put: "/v1/operator/keyring/rotate", Allow: scope(acl.OperatorScope, acl.KeyringRotate), Do: route.Do(a.rotateRootKey)},
		{Delete: "/v1/operator/keyring/key/{key}", Allow: scope(acl.OperatorScope, acl.KeyringDelete), Do: route.Do(removeRootKey)},
	}
}

// withFirstKey holds a request back while a new cluster makes its key.
func (a *API) withFirstKey(next route.Handler) route.Handler {
	return func(r *route.Request) (any, error) {
		if store.RootKeys.Len(r.State()) == 0 {
			if _, err := a.Keys.Await(r.Context()); err != nil {
				return nil, err
			}
		}
		return next(r)
	}
}

// keySetCaching is short, since a key that has leaked is replaced and removed without notice.
const keySetCaching = "max-age=60"

func readKeySet(r *route.Request, s *store.Snapshot) (set jose.JSONWebKeySet, _ error) {
	for key := range store.RootKeys.All(s) {
		public, err := keyring.PublicKey(s, key.ID)
		if err != nil {
			return set, err
		}
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: public, KeyID: key.ID.String(), Algorithm: string(jose.RS256), Use: "sig"})
	}
	r.SetHeader("Cache-Control", keySetCaching)
	return set, nil
}

type rootKeyView struct {
	KeyID                   model.ID
	Algorithm               string
	State                   model.KeyState
	CreateTime, PublishTime int64
	model.Stamp
}

func viewRootKey(key *model.RootKey) rootKeyView {
	return rootKeyView{key.ID, keyAlgorithm, key.State, int64(key.CreateTime), int64(key.PublishTime), key.Stamp}
}

func listRootKeys(_ *route.Request, s *store.Snapshot) (keys []rootKeyView, _ error) {
	oldestFirst := func(a, b *model.RootKey) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) }
	for _, key := range slices.SortedFunc(store.RootKeys.All(s), oldestFirst) {
		keys = append(keys, viewRootKey(key))
	}
	return keys, nil
}

type rotatedKey struct {
	Key   rootKeyView
	Index uint64
}

func (a *API) rotateRootKey(r *route.Request) (rotatedKey, error) {
	full, errFull := r.Bool("full", r.Query.Has("full"))
	publish, errPublish := r.Uint("publish_time")
	if err := errors.Join(errFull, errPublish); err != nil {
		return rotatedKey{}, err
	}
	if algorithm := r.Query.Get("algo"); algorithm != "" && algorithm != keyAlgorithm {
		return rotatedKey{}, model.Invalidf("invalid algo %q: the only one is %q", algorithm, keyAlgorithm)
	}
	key, err := a.Keys.Rotate(r.Context(), requestLog{r}, keyring.Rotation{Full: full, PublishTime: model.Instant(publish)})
	if err != nil {
		return rotatedKey{}, err
	}
	view := viewRootKey(key)
	view.Stamp = model.Stamp{} // as in Nomad, whose clients pass it as a list's index and expect no wait
	return rotatedKey{view, key.ModifyIndex}, nil
}

// A requestLog is a store.Writer whose writes are a request's own.
type requestLog struct{ r *route.Request }

func (l requestLog) Write(_ context.Context, command store.Command) (uint64, error) {
	return l.r.Write(command)
}

func removeRootKey(r *route.Request) (struct{ Index uint64 }, error) {
	var reply struct{ Index uint64 }
	id, errID := r.ID("key")
	force, errForce := r.Bool("force", r.Query.Has("force"))
	err := errors.Join(errID, errForce)
	if err == nil {
		reply.Index, err = r.Write(&store.RemoveRootKey{ID: id, Force: force})
	}
	return reply, err
}
