package nomadapi

import (
	"crypto/sha256"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// viewed has a handler's row sent as a view.
func viewed[Row, View any](view func(*Row) View, handle route.Handler) route.Handler {
	return func(r *route.Request) (any, error) {
		row, err := handle(r)
		if err != nil {
			return nil, err
		}
		return view(row.(*Row)), nil
	}
}

// always is the View of a list that has no parameters for it.
func always[Row, View any](view func(Row) View) func(*route.Request, *store.Snapshot) (func(Row) View, error) {
	return func(*route.Request, *store.Snapshot) (func(Row) View, error) { return view, nil }
}

// inState is always for a view that reads other rows.
func inState[Row, View any](view func(*store.Snapshot, Row) View) func(*route.Request, *store.Snapshot) (func(Row) View, error) {
	return func(_ *route.Request, s *store.Snapshot) (func(Row) View, error) {
		return func(row Row) View { return view(s, row) }, nil
	}
}

// hashOf is the Hash of a row without its indexes. It covers the JSON, and so no secret.
func hashOf[T any, R interface {
	*T
	table.Row
}](content T) []byte {
	create, modify := R(&content).Indexes()
	*create, *modify = 0, 0
	sum := sha256.New()
	// An empty list in a request is stored as none. The same value is about to be sent, so this cannot fail.
	_ = json.MarshalWrite(sum, &content, model.JSON, json.Deterministic(true), json.FormatNilSliceAsNull(false), json.FormatNilMapAsNull(false))
	return sum.Sum(nil)
}
