package route

import (
	"errors"
	"iter"

	"github.com/muster/muster/internal/store"
)

// A List is a list of rows of type R, shown as V, with blocking, `prefix`,
// `reverse`, `filter`, `per_page` and `next_token`.
type List[R, V any] struct {
	From Source[R]
	// Keep, if set, applies the list's own parameters.
	Keep func(*Request) func(R) bool
	// View reads the parameters that shape a row. Its result may be called from several
	// goroutines at once, and what that reads is not waited on.
	View func(*Request, *store.Snapshot) (func(R) V, error)
	// Subject, if set, is the fuller view that filters see. It may leave out the
	// fields that are not needed, and fill in the same value again for each row.
	Subject func(*store.Snapshot, Fields) func(R) any
}

// A Source returns the rows that a request's prefix and token select, in its order.
type Source[R any] func(*Request, *store.Snapshot) (Rows[R], error)

// Rows is a lazy sequence, and the token that resumes it at a row.
type Rows[R any] struct {
	Seq   iter.Seq[R]
	Token func(R) string
}

// AsIs is the View of rows that have the API's shape themselves.
func AsIs[R any](*Request, *store.Snapshot) (func(R) R, error) {
	return func(row R) R { return row }, nil
}

// Whole is the Subject of rows whose fuller view is cheap, or seldom asked for.
func Whole[R any](view func(*store.Snapshot, R) any) func(*store.Snapshot, Fields) func(R) any {
	return func(s *store.Snapshot, _ Fields) func(R) any { return func(row R) any { return view(s, row) } }
}

// Serve is the list's handler.
func (l List[R, V]) Serve(r *Request) (any, error) {
	perPage, errPage := r.Uint("per_page")
	filter, errFilter := newFilter(r.Query.Get("filter"))
	if err := errors.Join(errPage, errFilter); err != nil {
		return nil, err
	}
	var state *store.Snapshot
	rows, err := Block(r, func(r *Request, s *store.Snapshot) (Rows[R], error) {
		state = s.Unwatched()
		return l.From(r, s)
	})
	if err != nil {
		return nil, err
	}
	reply := page[R, V]{}
	if reply.view, err = l.View(r, state); err != nil {
		return nil, err
	}
	keep, subject := func(R) bool { return true }, func(row R) any { return reply.view(row) }
	if l.Keep != nil {
		keep = l.Keep(r)
	}
	if l.Subject != nil && filter != nil {
		subject = l.Subject(state, filter.needed)
	}
	err = r.compute(func() (err error) {
		for row := range rows.Seq {
			wanted := keep(row)
			if wanted && filter != nil {
				if wanted, err = filter.passes(subject(row)); err != nil {
					return err
				}
			}
			if !wanted {
				continue
			}
			if perPage > 0 && uint64(len(reply.rows)) == perPage {
				r.SetHeader(r.face.headers.nextToken, rows.Token(row))
				break
			}
			reply.rows = append(reply.rows, row)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(reply.rows) >= longList && !r.Flag("pretty") {
		return Stream{ContentType: "application/json", Write: reply.writeInParts}, nil
	}
	return reply, nil
}
