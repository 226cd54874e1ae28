package route

import (
	"context"
	"net/http"
	"reflect"

	"github.com/muster/muster/internal/model"
)

// A Gate lets a request through to its handler, or refuses it. It runs at the destination,
// so no agent has to trust the word of another. Make one with If.
type Gate func(*Request) error

// Public lets everybody in, and does not look at the token.
func Public(*Request) error { return nil }

// If returns a gate that finds out who is calling, sets the request's Caller, and asks allow.
func If[G Grant](allow func(*Request, G) error) Gate {
	return func(r *Request) (err error) {
		if r.Caller, err = r.identify(); err != nil {
			return err
		}
		return allow(r, r.Caller.(G))
	}
}

// A Grant is what a token stands for, in one face's terms.
type Grant interface {
	// Expiry is when the grant ends by itself, or 0.
	Expiry() model.Instant
}

// Callers know the holders of one face's tokens. Tokens is the implementation.
type Callers interface {
	// checks reports whether the token counts. Nothing can revoke the grant of one that does not.
	checks(token model.Secret) bool
	grantOf(ctx context.Context, token model.Secret) (Grant, error)
	// hold calls revoked if the token stops standing for the grant before release.
	hold(token model.Secret, grant Grant, revoked func()) (release func())
}

// Token is the secret that the request carries, or "".
func (r *Request) Token() model.Secret { return r.face.Token(r) }

func (r *Request) identify() (Grant, error) { return r.face.Callers.grantOf(r.Context(), r.Token()) }

// Revoked reports whether the token no longer stands for the grant that let the request in.
func (r *Request) Revoked() bool {
	now, _ := r.face.Callers.grantOf(context.WithoutCancel(r.Context()), r.Token())
	return !reflect.DeepEqual(now, r.Caller)
}

// answer runs the gate and the handler, and hands the outcome to finish. A blocking
// query or a stream lasts only for as long as the grant that let it in.
func (r *Request) answer(route Route, finish func(reply any, err error) error) error {
	if route.Allow == nil {
		return model.Forbiddenf("Permission denied: the route has no authorizer")
	}
	if err := route.Allow(r); err != nil {
		return err
	}
	if r.Caller == nil || !r.face.Callers.checks(r.Token()) {
		return finish(route.Do(r))
	}
	outer := r.Context()
	ctx, revoke := context.WithCancel(outer)
	r.Request, r.revoke = r.WithContext(ctx), revoke
	restore := func() {
		if revoke(); r.release != nil {
			r.release()
		}
		r.Request, r.revoke, r.release = r.WithContext(outer), nil, nil
	}
	defer restore()

	if r.Method == http.MethodGet && (r.Query.Has("index") || r.Query.Has("hash")) { // an agent's own lists wait without Block
		r.holdGrant()
	}
	reply, err := route.Do(r)
	if waited := r.release != nil; waited && r.Revoked() { // the write that woke the query may have come just after the revocation
		if restore(); !r.rewindBody() {
			return model.Forbiddenf("Permission denied")
		}
		r.Query.Del("index")
		r.Query.Del("hash")
		return r.answer(route, finish)
	}
	switch reply.(type) {
	case Stream, Conversation, http.HandlerFunc:
		r.holdGrant()
	}
	return finish(reply, err)
}

// holdGrant has the request's context end with its grant, if that can be revoked. It comes before any wait.
func (r *Request) holdGrant() {
	if r.revoke != nil && r.release == nil {
		r.release = r.face.Callers.hold(r.Token(), r.Caller, r.revoke)
	}
}
