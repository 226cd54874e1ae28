package route

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// leaseIdle is how long a grant is kept current after its last use.
const leaseIdle = time.Minute

// Tokens finds the grants of one face's tokens. A server reads them from its state at each
// request. A node asks a server, and keeps the answer current for as long as it is in use.
// A grant is plain data, so that it can travel and be compared.
type Tokens[G Grant] struct {
	// Enabled reports whether a token is looked at. If not, the caller is Open.
	Enabled func(model.Secret) bool
	Open    G
	// Resolve refuses an unknown or expired token with model.ErrForbidden.
	Resolve func(*store.Snapshot, model.Secret) (G, error)
	// Own, if set, knows the tokens that this agent honours by itself, with no server.
	Own func(model.Secret) (G, bool)
	// Current, if set, reports whether a node can rely on the grants that it knows. If not, it has to ask.
	Current func() bool
	// Path is that of Route, which the face has to serve.
	Path string

	Server Server       // nil on an agent that is only a node
	Client *http.Client // reaches the face in this agent

	mu     sync.Mutex
	leases map[model.Secret]*lease[G]
}

// A lease is a grant that is being watched.
type lease[G Grant] struct {
	context.Context // ends when the grant no longer holds, or nobody needs it
	end             context.CancelFunc
	grant           G
	holders         int
	idle            *time.Timer
}

type resolved[G Grant] struct {
	Grant G
	Index uint64
}

// Route tells the holder of a token its own grant.
func (t *Tokens[G]) Route() Route {
	return Route{Get: t.Path, Allow: Public, Do: func(r *Request) (any, error) {
		grant, err := Block(r, func(r *Request, s *store.Snapshot) (G, error) {
			if !t.Enabled(r.Token()) && !r.Flag("always") { // a node may have ACLs on where its servers do not
				return t.Open, nil
			}
			return t.Resolve(s, r.Token())
		})
		return resolved[G]{grant, r.index}, err
	}}
}

// Identify returns the grant of a token, whether or not it is Enabled.
func (t *Tokens[G]) Identify(ctx context.Context, token model.Secret) (G, error) {
	if t.Server != nil {
		grant, err := t.Resolve(t.Server.State().Snapshot(), token)
		if err == nil {
			return grant, nil
		}
		if seat := t.Server.Seat(); !seat.Local && seat.Address != "" { // the token may be newer than this server's state
			return t.catchUp(ctx, token)
		}
		return grant, err
	}
	current := t.Current == nil || t.Current()
	t.mu.Lock()
	l := t.leases[token]
	if l != nil && l.Err() == nil && current {
		defer t.mu.Unlock()
		l.idle.Reset(leaseIdle)
		return l.grant, nil
	}
	t.mu.Unlock()
	grant, _, err := t.ask(ctx, token, 0)
	if err == nil {
		t.hold(token, grant, func() {})()
	}
	return grant, err
}

// In returns what a token stands for in a snapshot. A blocking query that calls it wakes when that may have changed.
func (t *Tokens[G]) In(s *store.Snapshot, token model.Secret) (G, error) {
	if grant, ok := t.fixed(token); ok {
		return grant, nil
	}
	return t.Resolve(s, token)
}

// catchUp resolves a token once this follower has what the leader knows of it. The leader's
// answer would not do: the grant is watched in this server's state, where it would seem revoked.
func (t *Tokens[G]) catchUp(ctx context.Context, token model.Secret) (G, error) {
	grant, index, err := t.ask(ctx, token, 0)
	if err != nil {
		return grant, err
	}
	ctx, cancel := context.WithTimeout(ctx, cluster.ElectionPatience)
	defer cancel()
	_, _ = t.Server.State().Query(ctx, max(index, 1)-1, func(s *store.Snapshot) error { // it fails only if this does
		grant, err = t.Resolve(s, token)
		return nil
	})
	if err != nil && ctx.Err() != nil {
		return grant, model.Unavailablef("cannot check the token: this server is too far behind the leader")
	}
	return grant, err
}

// Close stops watching.
func (t *Tokens[G]) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.leases {
		l.end()
	}
	return nil
}

func (t *Tokens[G]) checks(token model.Secret) bool {
	_, fixed := t.fixed(token)
	return !fixed
}

// fixed returns the grant of a token that the servers have no say in.
func (t *Tokens[G]) fixed(token model.Secret) (grant G, ok bool) {
	if !t.Enabled(token) {
		return t.Open, true
	}
	if t.Own != nil {
		return t.Own(token)
	}
	return grant, false
}

func (t *Tokens[G]) grantOf(ctx context.Context, token model.Secret) (Grant, error) {
	return t.Of(ctx, token)
}

// Of returns the grant that a gate would find for a token.
func (t *Tokens[G]) Of(ctx context.Context, token model.Secret) (G, error) {
	if grant, ok := t.fixed(token); ok {
		return grant, nil
	}
	return t.Identify(ctx, token)
}

func (t *Tokens[G]) hold(token model.Secret, grant Grant, revoked func()) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.leases[token]
	if l == nil || l.Err() != nil || !reflect.DeepEqual(grant, Grant(l.grant)) {
		l = t.lease(token, grant.(G))
	}
	l.holders++
	stop := context.AfterFunc(l, revoked)
	return func() {
		stop()
		t.mu.Lock()
		defer t.mu.Unlock()
		l.holders--
		l.idle.Reset(leaseIdle)
	}
}

// lease starts to watch a grant. The caller holds the lock.
func (t *Tokens[G]) lease(token model.Secret, grant G) *lease[G] {
	l := &lease[G]{grant: grant}
	if expiry := grant.Expiry(); expiry != 0 {
		l.Context, l.end = context.WithDeadline(context.Background(), expiry.Time())
	} else {
		l.Context, l.end = context.WithCancel(context.Background())
	}
	l.idle = time.AfterFunc(leaseIdle, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.holders == 0 {
			l.end()
		}
	})
	if t.leases == nil {
		t.leases = map[model.Secret]*lease[G]{}
	}
	t.leases[token] = l
	go func() {
		t.awaitChange(l, token, grant)
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.end(); t.leases[token] == l {
			delete(t.leases, token)
		}
	}()
	return l
}

// awaitChange outlasts an outage, since a node that has lost its servers goes on with what it knows.
func (t *Tokens[G]) awaitChange(ctx context.Context, token model.Secret, grant G) {
	for after := uint64(0); ctx.Err() == nil; {
		var now G
		var err error
		if t.Server == nil {
			now, after, err = t.ask(ctx, token, after)
		} else {
			after, err = t.Server.State().Query(ctx, after, func(s *store.Snapshot) (err error) {
				now, err = t.Resolve(s, token)
				return err
			})
		}
		switch after = max(after, 1); {
		case errors.Is(err, model.ErrForbidden), err == nil && !reflect.DeepEqual(now, grant):
			return
		case err != nil:
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
}

// ask has the leader resolve a token, once what that reads is newer than an index.
func (t *Tokens[G]) ask(ctx context.Context, token model.Secret, after uint64) (grant G, index uint64, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://agent%s?index=%d", t.Path, after), nil)
	if err != nil {
		return grant, 0, err
	}
	if !t.Enabled(token) {
		request.URL.RawQuery += "&always"
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	reply, err := t.Client.Do(request)
	if err != nil {
		return grant, 0, model.Unavailablef("cannot check the token: %w", err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	switch {
	case err != nil:
		return grant, 0, model.Unavailablef("cannot check the token: %w", err)
	case reply.StatusCode == http.StatusForbidden:
		return grant, 0, model.Forbiddenf("%s", body)
	case reply.StatusCode != http.StatusOK:
		return grant, 0, model.Unavailablef("cannot check the token: %s", body)
	}
	var answer resolved[G]
	err = json.Unmarshal(body, &answer, model.JSON)
	return answer.Grant, answer.Index, err
}
