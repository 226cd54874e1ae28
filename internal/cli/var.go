package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func varCommands() []command.Command {
	return []command.Command{
		{Name: "var", Summary: "Keep secrets and settings, encrypted"},
		{Name: "var get", Args: "PATH", Define: remote(varGet), Summary: "Show a variable"},
		{Name: "var init", Args: "[FILE]", Define: varInit, Summary: "Write an example of a variable's file"},
		{Name: "var list", Args: "[PREFIX]", Define: remote(varList), Summary: "List variables, without their items"},
		{
			Name: "var lock", Args: "PATH|@FILE [@FILE] COMMAND...", Define: remote(varLock), Summary: "Run a command while holding a variable's lock",
			Help: "If the lock is lost the command gets SIGTERM, and SIGKILL before anybody else can take the lock. The exit code is the command's.",
		},
		{Name: "var purge", Args: "PATH", Define: remote(varPurge), Summary: "Delete a variable"},
		{
			Name: "var put", Args: "PATH|@FILE|- [@FILE|-] [KEY=VALUE...]", Define: remote(varPut), Summary: "Create or replace a variable",
			Help: "@FILE, or - for standard input, gives the variable as HCL or JSON. A VALUE may be @FILE or - too, and an empty one " +
				"drops the item. To replace a variable, give -check-index, -force, or a file with its modify_index.",
		},
	}
}

func varGet(c *remoteCall) func() error {
	item := c.Flags.String("item", "", "Print only the value of this `key`, with no line end.")
	format := c.varFormatFlags("table", "hcl", "none")
	return func() error {
		if err := cmp.Or(format.check(), checkVarPath(c.Args[0])); err != nil {
			return err
		}
		v, _, err := c.api.Variables().Read(c.Args[0], nil)
		if errors.Is(err, api.ErrVariablePathNotFound) {
			c.Err.Linef("Variable not found")
			return command.Exit(1)
		} else if err != nil {
			return err
		}
		c.showPage(variablePage(v))
		if !c.Flags.Given("item") {
			return format.printVariable(c.Out, v)
		}
		value, ok := v.Items[*item]
		if !ok {
			return fmt.Errorf("variable %q has no item %q", v.Path, *item)
		}
		_, err = fmt.Fprint(c.Out, value)
		return err
	}
}

func varList(c *remoteCall) func() error {
	query := c.pageFlags()
	format := c.varFormatFlags("table", "terse")
	return func() error {
		if err := format.check(); err != nil {
			return err
		}
		if len(c.Args) > 0 {
			query.Prefix = c.Args[0]
		}
		list, meta, err := c.api.Variables().List(query)
		if err != nil {
			return err
		}
		if meta.NextToken != "" && format.name != "json" {
			defer c.Err.Linef("Next page token: %s", meta.NextToken)
		}
		switch {
		case format.name == "go-template":
			return output.Template(c.Out, format.template, list)
		case format.name == "json" && query.PerPage > 0:
			return c.Out.JSON(struct {
				Data      []*api.VariableMetadata
				QueryMeta *api.QueryMeta
			}{list, meta})
		case format.name == "json":
			return c.Out.JSON(list)
		case len(list) == 0:
			c.Err.Linef("No matching variables found")
		case format.name == "table":
			output.Table(c.Out, list, func(r *output.Record, v *api.VariableMetadata) {
				r.Add("Namespace", v.Namespace)
				r.Add("Path", v.Path)
				r.Add("Last Updated", output.Time(time.Unix(0, v.ModifyTime)))
			})
		default:
			for _, v := range list {
				if c.config.Namespace == api.AllNamespacesNamespace {
					c.Out.Linef("%s|%s", v.Namespace, v.Path)
				} else {
					c.Out.Linef("%s", v.Path)
				}
			}
		}
		return nil
	}
}

func (c *remoteCall) checkIndexFlag() *uint64 {
	index := new(uint64)
	c.Flags.Func("check-index", "Act only if the variable's modify `index` is this; 0 means that it does not exist.", func(text string) (err error) {
		*index, err = strconv.ParseUint(text, 10, 63)
		return err
	})
	return index
}

func varPut(c *remoteCall) func() error {
	index := c.checkIndexFlag()
	force := c.Flags.Bool("force", false, "Replace the variable whatever its index.")
	syntax := c.Flags.String("in", "", "The `syntax` of the variable's file, hcl or json. By default its content decides.")
	c.Flags.BoolVar(&c.verbose, "verbose", false, "Say what is done, on standard error.")
	format := c.varFormatFlags("none", "hcl", "table")
	return func() error {
		if err := format.check(); err != nil {
			return err
		}
		if *force && c.Flags.Given("check-index") {
			return errors.New("give either -force or -check-index, not both")
		}
		given := varInput{call: c, syntax: *syntax}
		v, pairs, err := given.variable(c.Args)
		if err != nil {
			return err
		}
		if err := given.addItems(v, pairs); err != nil {
			return err
		}
		if c.Flags.Given("check-index") {
			v.ModifyIndex = *index
		}
		write := c.api.Variables().CheckedUpdate
		if *force {
			write = c.api.Variables().Update
		}
		written, _, err := write(v, writeIn(v.Namespace))
		if err != nil {
			return explainConflict(v.Path, err, "to replace it, give -force or -check-index=%d")
		}
		c.showPage(variablePage(written))
		c.tell("Wrote variable %q with modify index %d", written.Path, written.ModifyIndex)
		return format.printVariable(c.Out, written)
	}
}

// tell says what is done, if -verbose was given.
func (c *remoteCall) tell(format string, args ...any) {
	if c.verbose {
		c.Err.Linef(format, args...)
	}
}

func varPurge(c *remoteCall) func() error {
	index := c.checkIndexFlag()
	return func() (err error) {
		path := c.Args[0]
		if err := checkVarPath(path); err != nil {
			return err
		}
		if c.Flags.Given("check-index") {
			_, err = c.api.Variables().CheckedDelete(path, *index, nil)
		} else {
			_, err = c.api.Variables().Delete(path, nil)
		}
		if err != nil {
			return explainConflict(path, err, "to delete it, give -check-index=%d")
		}
		c.Out.Linef("Successfully purged variable %q!", path)
		return nil
	}
}

// explainConflict words a refused write. The advice takes the variable's present index.
func explainConflict(path string, err error, advice string) error {
	failed, compared := errors.AsType[api.ErrCASConflict](err)
	switch {
	case compared && failed.Conflict.ModifyIndex != 0:
		found := failed.Conflict
		return fmt.Errorf("check-and-set conflict: variable %q has index %d, not %d, since %s; "+advice,
			path, found.ModifyIndex, failed.CheckIndex, output.Time(time.Unix(0, found.ModifyTime)), found.ModifyIndex)
	case compared && failed.CheckIndex != 0:
		return fmt.Errorf("check-and-set conflict: variable %q does not exist, or is locked", path)
	case compared || conflicted(err):
		return fmt.Errorf("variable %q is locked, or no longer has the lock that was given", path)
	}
	return err
}
