package store

import (
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// The sessions, by ID and by the folded name of their node.
var (
	Sessions       = define("consul-sessions", func(s *model.Session) model.ID { return s.ID }, model.ID.Compare)
	SessionsByNode = table.By(Sessions, func(s *model.Session) string { return model.Fold(s.Node) }, strings.Compare)
)

var _ = []*kind{
	command[*CreateSession]("session.create", Operator),
	command[*EndSessions]("session.end", Operator),
}

// maxLockDelay caps what a session asks for.
const maxLockDelay = time.Minute

// CreateSession adds a session, and gives it its ID.
type CreateSession struct{ Session model.Session }

func (c *CreateSession) apply(tx *Tx) error {
	if err := sessionFault(tx, &c.Session); err != nil {
		return err
	}
	c.Session.ID = tx.NewID()
	Sessions.Put(tx, new(c.Session))
	return nil
}

// sessionFault says why the catalog does not let a session live.
func sessionFault(r table.Reader, session *model.Session) error {
	if CatalogNodes.Get(r, model.Fold(session.Node)) == nil {
		return model.Conflictf("Missing node registration")
	}
	ids := slices.Clip(session.NodeChecks)
	for _, check := range session.ServiceChecks {
		ids = append(ids, check.ID)
	}
	for _, id := range ids {
		switch check := CatalogChecks.Get(r, model.On(session.Node, id)); {
		case check == nil:
			return model.Conflictf("Missing check '%s' registration", id)
		case check.Status == model.Critical:
			return model.Conflictf("Check '%s' is in critical state", id)
		}
	}
	return nil
}

// EndSessions destroys those of the sessions that exist.
type EndSessions struct{ IDs []model.ID }

func (c *EndSessions) apply(tx *Tx) error {
	for _, id := range c.IDs {
		if session := Sessions.Get(tx, id); session != nil {
			endSession(tx, session)
		}
	}
	return nil
}

func endSession(tx *Tx, session *model.Session) {
	Sessions.Delete(tx, session.ID)
	for _, query := range queriesBySession.List(tx, session.ID) {
		Queries.Delete(tx, query.ID)
	}
	for _, pair := range kvBySession.List(tx, session.ID) {
		if session.Behavior == model.DeleteKeys {
			deleteKey(tx, pair.Key)
		} else {
			released := *pair
			released.Session = model.ID{}
			KV.Put(tx, &released)
		}
		if session.LockDelay > 0 {
			LockDelays.Put(tx, &model.LockDelay{Key: pair.Key, Until: tx.Now.Add(min(session.LockDelay, maxLockDelay))})
		}
	}
}

// invalidateSessions ends the sessions whose node has gone, or one of whose checks has gone or is critical.
func invalidateSessions(tx *Tx) {
	review := func(node string) {
		for _, session := range SessionsByNode.List(tx, model.Fold(node)) {
			if sessionFault(tx, session) != nil {
				endSession(tx, session)
			}
		}
	}
	for _, change := range CatalogNodes.Written(tx) {
		if change.New == nil {
			review(change.Old.Name)
		}
	}
	for _, change := range CatalogChecks.Written(tx) {
		if change.New == nil || change.New.Status == model.Critical {
			review(change.Row().Node)
		}
	}
}
