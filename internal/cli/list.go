package cli

import (
	"errors"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/cli/watch"
)

// pageFlags defines the flags that narrow a list, and returns the query that they fill in.
func (c *remoteCall) pageFlags() *api.QueryOptions {
	query := &api.QueryOptions{Params: map[string]string{}}
	c.Flags.StringVar(&query.Filter, "filter", "", "List only what matches this `expression`.")
	c.Flags.StringVar(&query.NextToken, "page-token", "", "Start at the page with this `token`.")
	c.Flags.Func("per-page", "List at most this `number` at once.", func(value string) error {
		size, err := strconv.ParseUint(value, 10, 31)
		query.PerPage = int32(size)
		return err
	})
	return query
}

// paramFlag defines a flag that sets the query parameter of the same name.
func (c *remoteCall) paramFlag(query *api.QueryOptions, name, usage string) {
	c.Flags.Func(name, usage, func(value string) error {
		query.Params[name] = value
		return nil
	})
}

// printPage prints one page of a list, as data or as a table, and says how to go on.
func printPage[T any](c *remoteCall, format *output.Format, query *api.QueryOptions, list watch.Query[[]T], table func(*output.Printer, []T)) error {
	items, meta, err := list(query)
	if err != nil {
		return err
	}
	err = printAs(c, format, items, table)
	if meta.NextToken != "" {
		c.Err.Linef("\nThere is more. For the next page, add -page-token %s", shellQuote(meta.NextToken))
	}
	return err
}

// printList serves a command that takes an ID, but prints the whole list as data without one.
func printList[T any](c *remoteCall, format *output.Format, list watch.Query[[]T]) error {
	if !format.Chosen() {
		return errors.New("give an ID, or -json or -t to print the whole list")
	}
	items, _, err := list(nil)
	if err != nil {
		return err
	}
	return format.Print(c.Out, items)
}
