package consulapi

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

const (
	createSessionPath = "/v1/session/create"
	defaultLockDelay  = 15 * time.Second
	maxSessionTTL     = 24 * time.Hour
)

func (a *API) sessionRoutes() []route.Route {
	return []route.Route{
		{Put: createSessionPath, Allow: filtered, Do: route.With(a.createSession)},
		{Put: "/v1/session/destroy/{session...}", Allow: filtered, Do: route.Do(destroySession)},
		{Put: "/v1/session/renew/{session...}", Allow: filtered, Do: route.Do(a.renewSession)},
		{Get: "/v1/session/info/{session...}", Allow: filtered, Do: route.Read(readSession)},
		{Get: "/v1/session/node/{node...}", Allow: filtered, Do: route.Read(func(r *route.Request, s *store.Snapshot) ([]model.Session, error) {
			if r.PathValue("node") == "" {
				return nil, model.Invalidf("Missing node name")
			}
			return sessionViews(r, store.SessionsByNode.List(s, model.Fold(r.PathValue("node")))...), nil
		})},
		{Get: "/v1/session/list", Allow: filtered, Do: route.Read(func(r *route.Request, s *store.Snapshot) ([]model.Session, error) {
			return sessionViews(r, slices.Collect(store.Sessions.All(s))...), nil
		})},
	}
}

func sessionViews(r *route.Request, sessions ...*model.Session) []model.Session {
	views := []model.Session{}
	for _, session := range readable(r, sessions, func(s *model.Session) bool { return grant(r).May(consulacl.Read, consulacl.Session, s.Node) }) {
		view := *session
		if view.NodeChecks = append([]string{}, view.NodeChecks...); len(view.ServiceChecks) == 0 {
			view.ServiceChecks = nil
		}
		views = append(views, view)
	}
	return views
}

type sessionRequest struct {
	Name, Node, TTL    string
	LockDelay          *lockDelay
	Behavior           model.SessionBehavior
	Checks, NodeChecks []string // the first is the older name
	ServiceChecks      []model.SessionCheck
}

// A lockDelay is a duration such as "15s", or a number: of seconds below 1000, and else of nanoseconds.
type lockDelay time.Duration

func (d *lockDelay) UnmarshalJSON(text []byte) error {
	var spelled string
	if json.Unmarshal(text, &spelled) == nil {
		delay, err := time.ParseDuration(spelled)
		*d = lockDelay(delay)
		return err
	}
	var number float64
	err := json.Unmarshal(text, &number)
	if number < 1000 {
		number *= float64(time.Second)
	}
	*d = lockDelay(number)
	return err
}

func (a *API) createSession(r *route.Request, asked *sessionRequest) (reply struct{ ID model.ID }, err error) {
	session := model.Session{
		Name: asked.Name, Node: cmp.Or(asked.Node, askedAgent(r)), TTL: asked.TTL, LockDelay: defaultLockDelay,
		Behavior: cmp.Or(asked.Behavior, model.ReleaseKeys), NodeChecks: slices.Concat(asked.NodeChecks, asked.Checks), ServiceChecks: asked.ServiceChecks,
	}
	if asked.LockDelay != nil {
		session.LockDelay = time.Duration(*asked.LockDelay)
	}
	if asked.Checks == nil && asked.NodeChecks == nil {
		session.NodeChecks = []string{model.SerfHealth}
	}
	if err := cmp.Or(grant(r).Require(consulacl.Write, consulacl.Session, session.Node), a.checkSession(&session)); err != nil {
		return reply, err
	}
	create := &store.CreateSession{Session: session}
	_, err = r.Write(create)
	reply.ID = create.Session.ID
	return reply, err
}

func (a *API) checkSession(session *model.Session) error {
	least := a.Config.Discovery.SessionTTLMin
	switch ttl, err := time.ParseDuration(cmp.Or(session.TTL, "0")); {
	case err != nil:
		return model.Invalidf("Session TTL '%s' invalid: %w", session.TTL, err)
	case ttl != 0 && (ttl < least || ttl > maxSessionTTL):
		return model.Invalidf("Invalid Session TTL '%d', must be between [%v=%v]", ttl, least, maxSessionTTL)
	case session.Behavior != model.ReleaseKeys && session.Behavior != model.DeleteKeys:
		return model.Invalidf("Invalid Behavior setting '%s'", session.Behavior)
	case session.LockDelay < 0:
		return model.Invalidf("Invalid LockDelay %v: it must not be negative", session.LockDelay)
	}
	return nil
}

func findSession(r *route.Request, s *store.Snapshot) (*model.Session, error) {
	if r.PathValue("session") == "" {
		return nil, model.Invalidf("Missing session")
	}
	id, err := r.ID("session")
	if err != nil {
		return nil, err
	}
	if session := store.Sessions.Get(s, id); session != nil {
		return session, nil
	}
	return nil, errNoSession(id)
}

func errNoSession(id model.ID) error { return model.NotFoundf("Session id '%s' not found", id) }

func readSession(r *route.Request, s *store.Snapshot) ([]model.Session, error) {
	session, err := findSession(r, s)
	if errors.Is(err, model.ErrNotFound) {
		return sessionViews(r), nil
	} else if err != nil {
		return nil, err
	}
	return sessionViews(r, session), nil
}

// ownSession is findSession for a change. It asks the quorum first, since the answer may be given without a write.
func ownSession(r *route.Request) (*model.Session, error) {
	if err := r.Confirm(); err != nil {
		return nil, err
	}
	session, err := findSession(r, r.State())
	if err != nil {
		return nil, err
	}
	return session, grant(r).Require(consulacl.Write, consulacl.Session, session.Node)
}

func destroySession(r *route.Request) (bool, error) {
	session, err := ownSession(r)
	if errors.Is(err, model.ErrNotFound) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	_, err = r.Write(&store.EndSessions{IDs: []model.ID{session.ID}})
	return true, err
}

func (a *API) renewSession(r *route.Request) ([]model.Session, error) {
	session, err := ownSession(r)
	if err != nil {
		return nil, err
	}
	if !a.Leases.Renew(session) {
		return nil, errNoSession(session.ID)
	}
	return sessionViews(r, session), nil
}
