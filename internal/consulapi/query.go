package consulapi

import (
	"cmp"
	"errors"
	"slices"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/prepared"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

func (a *API) queryRoutes() []route.Route {
	return []route.Route{
		{Get: "/v1/query", Allow: filtered, Do: route.Read(listQueries)},
		{Put: "/v1/query", Allow: filtered, Do: strictly(createQuery)},
		{Get: "/v1/query/{query}", Allow: filtered, Do: route.Read(readQuery)},
		{Put: "/v1/query/{query}", Allow: filtered, Do: strictly(updateQuery)},
		{Delete: "/v1/query/{query}", Allow: filtered, Do: route.Do(deleteQuery)},
		{Get: "/v1/query/{query}/explain", Allow: filtered, Do: route.Read(explainQuery)},
		{Get: "/v1/query/{query}/execute", Allow: filtered, Do: route.Do(a.executeQuery)},
		{Get: candidatesPath, Allow: filtered, Do: route.Read(listCandidates)},
	}
}

type queryView struct {
	model.PreparedQuery
	Token string
}

func viewQuery(r *route.Request, q *model.PreparedQuery) queryView {
	if q.Token != "" && !seesSecrets(r) {
		return queryView{*q, hiddenSecret}
	}
	return queryView{*q, string(q.Token)}
}

// requireQuery asks nothing for a query that has no name, since to know its ID is the right to it.
func requireQuery(r *route.Request, level consulacl.Level, q *model.PreparedQuery) error {
	if !q.Named() {
		return nil
	}
	return grant(r).Require(level, consulacl.Query, q.Name)
}

func listQueries(r *route.Request, s *store.Snapshot) ([]queryView, error) {
	queries := readable(r, slices.Collect(store.Queries.All(s)), func(q *model.PreparedQuery) bool {
		return seesSecrets(r) || q.Named() && grant(r).May(consulacl.Read, consulacl.Query, q.Name)
	})
	return viewEach(queries, func(q *model.PreparedQuery) queryView { return viewQuery(r, q) }), nil
}

// queryInPath returns the query with the path's ID, if the caller reaches that level of it.
func queryInPath(r *route.Request, s *store.Snapshot, level consulacl.Level) (*model.PreparedQuery, error) {
	id, err := r.ID("query")
	if err != nil {
		return nil, err
	}
	q := store.Queries.Get(s, id)
	if q == nil {
		return nil, prepared.ErrNotFound
	}
	return q, requireQuery(r, level, q)
}

func readQuery(r *route.Request, s *store.Snapshot) ([]queryView, error) {
	q, err := queryInPath(r, s, consulacl.Read)
	if err != nil {
		return nil, err
	}
	return []queryView{viewQuery(r, q)}, nil
}

func explainQuery(r *route.Request, s *store.Snapshot) (reply struct{ Query queryView }, _ error) {
	q, err := prepared.Resolve(s, r.PathValue("query"))
	if err != nil {
		return reply, err
	}
	reply.Query = viewQuery(r, q)
	return reply, requireQuery(r, consulacl.Read, q)
}

func createQuery(r *route.Request, q *model.PreparedQuery) (reply struct{ ID model.ID }, _ error) {
	var refusal error
	switch {
	case q.ID.IsZero():
		q.ID = model.NewID()
	case r.Imports(): // an ID goes before a name, so whoever chooses one could take a name's place
		refusal = grant(r).Require(consulacl.Write, consulacl.ACL, "")
	default:
		refusal = model.Invalidf("ID must be empty when creating a new prepared query")
	}
	if session := store.Sessions.Get(r.State(), q.Session); session != nil && !q.Named() {
		refusal = cmp.Or(refusal, grant(r).Require(consulacl.Write, consulacl.Session, session.Node))
	}
	if reply.ID = q.ID; refusal != nil {
		return reply, refusal
	}
	return reply, putQuery(r, &store.PutQuery{Query: *q})
}

func updateQuery(r *route.Request, q *model.PreparedQuery) (route.Empty, error) {
	old, err := queryInPath(r, r.State(), consulacl.Write)
	if err != nil {
		return route.Empty{}, err
	}
	q.ID = old.ID
	return route.Empty{}, putQuery(r, &store.PutQuery{Query: *q, Update: true})
}

func putQuery(r *route.Request, put *store.PutQuery) error {
	if put.Query.Token == hiddenSecret {
		return model.Invalidf("Bad Token '%s', it looks like a query definition with a redacted token was submitted", hiddenSecret)
	}
	err := requireQuery(r, consulacl.Write, &put.Query)
	if err == nil {
		err = prepared.Validate(&put.Query)
	}
	if err == nil {
		_, err = r.Write(put)
	}
	return err
}

func deleteQuery(r *route.Request) (route.Empty, error) {
	if err := r.Confirm(); err != nil { // the answer may be given without a write
		return route.Empty{}, err
	}
	q, err := queryInPath(r, r.State(), consulacl.Write)
	if errors.Is(err, prepared.ErrNotFound) {
		return route.Empty{}, nil
	}
	if err == nil {
		_, err = r.Write(&store.DeleteQuery{ID: q.ID})
	}
	return route.Empty{}, err
}
