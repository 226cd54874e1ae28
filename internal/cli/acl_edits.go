package cli

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
)

// edits are the changes that the given flags make to an object, so that creating and updating share their flags.
type edits[T any] struct {
	*remoteCall
	changes []func(*T) error
}

func (e *edits[T]) define(name, usage string, change func(object *T, value string) error) {
	e.Flags.Func(name, usage, e.queue(name, change))
}

func (e *edits[T]) queue(name string, change func(*T, string) error) func(string) error {
	return func(value string) error {
		e.changes = append(e.changes, func(object *T) error {
			if err := change(object, value); err != nil {
				return fmt.Errorf("-%s: %w", name, err)
			}
			return nil
		})
		return nil
	}
}

func (e *edits[T]) text(name, usage string, field func(*T) *string) {
	e.define(name, usage, func(object *T, value string) error { *field(object) = value; return nil })
}

// save makes the changes, writes the object and shows the result.
func (e *edits[T]) save(object *T, write func(*T, *api.WriteOptions) (*T, *api.WriteMeta, error), show shower[*T]) error {
	for _, change := range e.changes {
		if err := change(object); err != nil {
			return err
		}
	}
	return show.written(write(object, nil))
}
