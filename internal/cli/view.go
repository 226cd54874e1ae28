package cli

import (
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

// A view shows one object, as text or as -json and -t direct.
type view struct {
	*remoteCall
	format *output.Format
}

// printAs prints a result as data if the flags ask for that, and else as text.
func printAs[T any](c *remoteCall, format *output.Format, result T, text func(*output.Printer, T)) error {
	if format.Chosen() {
		return format.Print(c.Out, result)
	}
	text(c.Out, result)
	return nil
}

// A shower prints what a call of the API returns, as data or as text.
type shower[T any] func(T, error) error

// showing defines -json and -t.
func showing[T any](c *remoteCall, text func(*output.Printer, T)) shower[T] {
	format := c.formatFlags()
	return func(result T, err error) error {
		if err != nil {
			return err
		}
		return printAs(c, format, result, text)
	}
}

func (show shower[T]) read(result T, _ *api.QueryMeta, err error) error { return show(result, err) }

func (show shower[T]) written(result T, _ *api.WriteMeta, err error) error { return show(result, err) }
