// Package replicate copies the tables that all regions share from the authoritative region to the others.
//
// A row is deleted only when a whole, successful answer lacks it. One that this region
// still uses is not deleted but handed to the authoritative region, which is how the
// pool of a new node comes to be known everywhere.
package replicate

import (
	"reflect"
	"slices"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// A Kind is a shared table, and the commands that change it.
type Kind struct {
	Name string // in paths and the status
	rows
	// fixed, if set, picks by name the rows that each region makes for itself.
	fixed func(string) bool

	// The rest is for rows that cannot go while a region depends on them.
	noun  string // in messages
	uses  func(r table.Reader, name string) []string
	adopt func([]row) store.Command // stores those that are absent
}

// Path is where a region serves its Copy and takes rows that it lacks. It is apart
// from the lists that users read, since those may show a caller only some rows.
func (k *Kind) Path() string { return "/v1/operator/replication/" + k.Name }

// A Copy is the whole of a shared table.
type Copy struct {
	Kind string // so that no other answer passes for an empty table
	// Rows has each in its stored form, which unlike the API's leaves out nothing, secrets included.
	Rows []byte
}

// Copy reads the table.
func (k *Kind) Copy(r table.Reader) (whole Copy, err error) {
	whole.Kind = k.Name
	for _, row := range k.shared(r) {
		if whole.Rows, err = row.MarshalMsg(whole.Rows); err != nil {
			return Copy{}, err
		}
	}
	return whole, nil
}

func (k *Kind) shared(r table.Reader) []row {
	return slices.DeleteFunc(k.list(r), func(one row) bool { return k.fixed != nil && k.fixed(k.nameOf(one)) })
}

// unpack undoes Copy.
func (k *Kind) unpack(whole Copy) (all []row, err error) {
	err = model.CheckPacked(whole.Rows)
	for rest := whole.Rows; len(rest) > 0 && err == nil; {
		one := k.blank()
		rest, err = one.UnmarshalMsg(rest)
		all = append(all, one)
	}
	return all, err
}

// compare returns their rows that differ from ours, and ours that they lack: those in use, and the rest.
func (k *Kind) compare(s *store.Snapshot, theirs []row) (changed, unknown, gone []row) {
	known := map[row]bool{}
	for _, their := range theirs {
		our, ok := k.find(s, their)
		if known[our] = true; !ok || !alike(our, their) {
			changed = append(changed, their)
		}
	}
	for _, our := range k.shared(s) {
		switch {
		case known[our]:
		case k.uses != nil && k.uses(s.Unwatched(), k.nameOf(our)) != nil:
			unknown = append(unknown, our)
		default:
			gone = append(gone, our)
		}
	}
	return changed, unknown, gone
}

// alike gives their row the indexes of ours, since those belong to each region's own log.
func alike(our, their row) bool {
	create, modify := their.Indexes()
	ourCreate, ourModify := our.Indexes()
	*create, *modify = *ourCreate, *ourModify
	return reflect.DeepEqual(our, their)
}
