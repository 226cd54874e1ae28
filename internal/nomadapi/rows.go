package nomadapi

import (
	"cmp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// named returns the row that has the path's {name}.
func named[R table.Row](r *route.Request, s *store.Snapshot, index *table.Index[string, R], noun string) (none R, _ error) {
	if row := index.First(s, r.PathValue("name")); table.Exists(row) {
		return row, nil
	}
	return none, model.NotFoundf("%s not found", noun)
}

// identified returns the row that has the path's {id}.
func identified[R table.Row](r *route.Request, s *store.Snapshot, t *table.Table[model.ID, R], noun string) (none R, _ error) {
	id, _ := r.ID("id") // no row has the zero ID
	if row := t.Get(s, id); table.Exists(row) {
		return row, nil
	}
	return none, model.NotFoundf("%s not found", noun)
}

// agree gives a body's ID that of the path, and refuses if it has another.
func agree(r *route.Request, id *model.ID, noun string) error {
	if r.PathValue("id") == "" {
		return nil
	}
	inPath, err := r.ID("id")
	if *id = cmp.Or(*id, inPath); err == nil && *id != inPath {
		err = model.Invalidf("%s does not match request path", noun)
	}
	return err
}

// agreeOnName does the same for a name. The path's may be empty.
func agreeOnName(inPath string, name *string, noun string) error {
	if *name = cmp.Or(*name, inPath); inPath != "" && *name != inPath {
		return model.Invalidf("%s name does not match request path", noun)
	}
	return nil
}

// writeRow commits a command that stores one row, and stamps the caller's copy, which has the old row's stamp if there was one.
func writeRow(r *route.Request, command store.Command, stamp *model.Stamp) error {
	index, err := r.Write(command)
	if err == nil {
		*stamp = model.Stamp{CreateIndex: cmp.Or(stamp.CreateIndex, index), ModifyIndex: index}
	}
	return err
}
