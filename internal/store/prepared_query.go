package store

import (
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// The prepared queries, by ID, by handle and by session.
var (
	Queries          = define("consul-queries", func(q *model.PreparedQuery) model.ID { return q.ID }, model.ID.Compare)
	QueriesByHandle  = table.By(Queries, (*model.PreparedQuery).Handle, strings.Compare)
	queriesBySession = table.By(Queries, func(q *model.PreparedQuery) model.ID { return q.Session }, model.ID.Compare)
)

var _ = secretFields(Queries, func(q *model.PreparedQuery) { q.Token = "" })

var _ = []*kind{
	command[*PutQuery]("query.put", Operator),
	command[*DeleteQuery]("query.delete", Operator),
}

// PutQuery adds a prepared query, or with Update replaces one.
type PutQuery struct {
	Query  model.PreparedQuery
	Update bool
}

func (c *PutQuery) apply(tx *Tx) error {
	q := &c.Query
	namesake := QueriesByHandle.First(tx, q.Handle())
	asID, _ := model.ParseID(q.Name) // no query has the zero ID
	switch exists := Queries.Get(tx, q.ID) != nil; {
	case c.Update && !exists:
		return model.NotFoundf("Query not found")
	case !c.Update && exists:
		return model.Invalidf("a prepared query with the ID '%s' already exists", q.ID)
	case namesake != nil && namesake.ID != q.ID:
		return model.Invalidf("name '%s' aliases an existing query name", q.Name)
	case Queries.Get(tx, asID) != nil:
		return model.Invalidf("name '%s' aliases an existing query ID", q.Name)
	case !q.Session.IsZero() && Sessions.Get(tx, q.Session) == nil:
		return model.Invalidf("invalid session %q", q.Session)
	}
	Queries.Put(tx, new(*q))
	return nil
}

// DeleteQuery removes a prepared query, if it exists.
type DeleteQuery struct{ ID model.ID }

func (c *DeleteQuery) apply(tx *Tx) error {
	Queries.Delete(tx, c.ID)
	return nil
}
