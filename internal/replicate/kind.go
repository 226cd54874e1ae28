// Package replicate copies the tables that all regions share from the authoritative region to the others.
//
// A row is deleted only when a whole, successful answer lacks it. One that this region
// still uses is not deleted but handed to the authoritative region, which is how the
// pool of a new node comes to be known everywhere.
package replicate

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A Row is a pointer to a shared value.
type Row[V any] interface {
	*V
	table.Row
	msgp.MarshalSizer
	msgp.Unmarshaler
}

// A Kind is a shared table, and the commands that change it.
type Kind[K comparable, V any, R Row[V]] struct {
	Name string // in paths and the status
	// Rows is the table's primary index, or one by the same key of only those rows that are shared.
	Rows *table.Index[K, R]
	Key  func(R) K
	// Fixed, if set, picks the rows that each region makes for itself.
	Fixed func(K) bool
	// Put stores rows as they are. Tables arrive in no order, so it must not check one against another.
	Put    func([]V) store.Command
	Delete func([]K) store.Command

	// The rest is for rows that cannot go while a region depends on them.
	Noun  string // in messages
	Uses  func(table.Reader, K) []string
	Adopt func([]V) store.Command // stores those that are absent
}

// Path is where a region serves its Copy and takes rows that it lacks. It is apart
// from the lists that users read, since those may show a caller only some rows.
func (k *Kind[K, V, R]) Path() string { return "/v1/operator/replication/" + k.Name }

// A Copy is the whole of a shared table.
type Copy struct {
	Kind string // so that no other answer passes for an empty table
	// Rows has each in its stored form, which unlike the API's leaves out nothing, secrets included.
	Rows []byte
}

// Copy reads the table.
func (k *Kind[K, V, R]) Copy(r table.Reader) (whole Copy, err error) {
	whole.Kind = k.Name
	for row := range k.Rows.All(r) {
		if !k.shares(row) {
			continue
		}
		if whole.Rows, err = row.MarshalMsg(whole.Rows); err != nil {
			return Copy{}, err
		}
	}
	return whole, nil
}

func (k *Kind[K, V, R]) shares(row R) bool { return k.Fixed == nil || !k.Fixed(k.Key(row)) }

// rowsOf undoes Copy.
func (k *Kind[K, V, R]) rowsOf(whole Copy) (rows []V, err error) {
	if err := model.CheckPacked(whole.Rows); err != nil {
		return nil, err
	}
	for rest := whole.Rows; len(rest) > 0; {
		var row V
		if rest, err = R(&row).UnmarshalMsg(rest); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}
