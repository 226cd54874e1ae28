package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/prepared"
)

// listQueries keeps each prepared query's ID, by which programs may execute it.
func listQueries(ctx context.Context, from *reader) ([]*object, error) {
	queries, err := listAll[*consul.PreparedQueryDefinition](ctx, from, "/v1/query")
	if err != nil {
		return nil, err
	}
	id := func(q *consul.PreparedQueryDefinition) string { return q.ID }
	return inFull(ctx, queries, id, func(_ context.Context, q *consul.PreparedQueryDefinition, o *object) error {
		if o.name = cmp.Or(q.Name, q.ID); q.Session != "" {
			o.skip = "it ends with a session, and sessions stay behind"
			return nil
		}
		content := *q
		content.ID = ""
		o.alias, o.digest, o.write = model.Fold(q.Name), digestOf(content), importing("/v1/query", q, &q.ID)
		if q.Service.Near != "" {
			o.notes = []string{"muster knows no distances between nodes, so Near only puts one node's instances first"}
		}
		var ours model.PreparedQuery
		text, err := json.Marshal(q)
		if err := errors.Join(err, json.Unmarshal(text, &ours)); err != nil {
			return err
		}
		return prepared.Validate(&ours)
	})
}
