package store

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

// A section is a table as a part of a saved snapshot.
type section struct {
	name      string
	row       reflect.Type
	marks     func(table.Reader) []uint64
	loadMarks func(*table.Tx, []uint64)
	save      func(*Snapshot, *chunkWriter) error
	// load reads one row, and keeps it unless the transaction is nil.
	load func(*table.Tx, *model.VersionTable, []byte) ([]byte, error)
}

var sections []section

type storable interface {
	table.Row
	msgp.Marshaler
	msgp.Unmarshaler
}

type storableOf[V any] interface {
	*V
	storable
}

// define adds a table to the state, and under that name to its snapshots.
func define[K comparable, R storable](name string, key func(R) K, compare func(a, b K) int) *table.Table[K, R] {
	t := table.New(schema, key, compare)
	if strings.HasPrefix(name, discoveryPrefix) {
		addDiscoveryTable(t)
	}
	value := reflect.TypeFor[R]().Elem() // as a type parameter, it would have this compiled again for each table
	sections = append(sections, section{
		name: name, row: reflect.TypeFor[R](), marks: t.Marks, loadMarks: t.LoadMarks,
		save: func(s *Snapshot, w *chunkWriter) error {
			for row := range t.All(s) {
				if err := w.add(row); err != nil {
					return err
				}
			}
			return nil
		},
		load: func(tx *table.Tx, versions *model.VersionTable, b []byte) (_ []byte, err error) {
			row := reflect.New(value).Interface().(R)
			if version := versionOf(row); version != nil {
				if *version, b, err = versions.Read(b); err != nil {
					return b, err
				}
			}
			if b, err = row.UnmarshalMsg(b); err != nil {
				return b, fmt.Errorf("%s: %w", name, err)
			}
			if alloc, ok := any(row).(*model.Alloc); ok {
				alloc.Group, alloc.DesiredDescription, alloc.Tasks = shared(alloc.Group), shared(alloc.DesiredDescription), shareWords(alloc.Tasks)
			}
			if tx != nil {
				t.Load(tx, row)
			}
			return b, nil
		},
	})
	return t
}

// versionOf points at the row's reference to a shared job version, if it has one.
func versionOf(row msgp.Marshaler) **model.JobVersion {
	switch row := row.(type) {
	case *model.Job:
		return &row.JobVersion
	case *model.Alloc:
		return &row.Job
	}
	return nil
}

// A Single is a table of at most one row.
type Single[R table.Row] struct{ *table.Table[struct{}, R] }

func defineSingle[V any, R storableOf[V]](name string) Single[R] {
	return Single[R]{define(name, func(R) struct{} { return struct{}{} }, func(_, _ struct{}) int { return 0 })}
}

// Get returns the row, or nil.
func (s Single[R]) Get(r table.Reader) R { return s.Table.Get(r, struct{}{}) }
