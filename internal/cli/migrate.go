package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/agent"
	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/jobspec"
	"github.com/muster/muster/internal/migrate"
)

func migrateCommands() []command.Command {
	return []command.Command{
		{Name: "migrate", Summary: "Move in from Nomad and Consul"},
		{
			Name: "migrate check", Args: "[PATH...]", Define: migrateCheck,
			Summary: "Say what would change in muster",
			Help: "Reads job files, agents' configuration, folders of them, and a running Nomad or Consul. " +
				"The exit code is 0 if all works as it is, 2 if something differs or could not be checked, and 3 if something is unsupported.",
		},
		{
			Name: "migrate copy", Define: migrateCopy,
			Summary: "Copy what Nomad and Consul hold",
			Help: "It only reads the source, and can be run again. It deletes only the tokens, policies and other grants that the source has deleted since. Jobs arrive stopped; see \"migrate start\". " +
				"The exit code is 2 if something needs your attention.",
		},
		{
			Name: "migrate start", Args: "[JOB...]", Define: migrateStart,
			Summary: "Start copied jobs that have ended in Nomad",
			Help:    "It refuses a job that still runs at the source, or has changed there since it was copied. The exit code is then 2.",
		},
	}
}

// The exit codes of a run that came to its end.
const (
	needsAttention command.Exit = 2
	unsupported    command.Exit = 3
)

func migrateCheck(c *command.Call) func() error {
	sources := []*end{sourceFlags(c, migrate.Nomad), sourceFlags(c, migrate.Consul)}
	vars := c.Flags.List("var", "Set a variable of the jobs that have it, as `name=value`. May be repeated.")
	varFiles := c.Flags.List("var-file", "Set the jobs' variables from this `file`. May be repeated.")
	view := migrationViewFlags(c, "Also name the files and jobs that work, and the files that were skipped.")
	return func() error {
		if len(c.Args) == 0 && sources[0].url == "" && sources[1].url == "" {
			return errors.New("give files or folders to check, or -from-nomad or -from-consul")
		}
		ctx, release := command.UntilInterrupted()
		defer release()
		survey, inputs := new(migrate.Survey), jobspec.Source{Vars: *vars, Env: os.Environ()}
		for _, path := range *varFiles {
			file, err := input.Read(c, path)
			if err != nil {
				return err
			}
			inputs.VarFiles = append(inputs.VarFiles, file)
		}
		if len(c.Args) > 0 {
			if err := survey.CheckFiles(ctx, c.Args, inputs, agent.Validate); err != nil {
				return err
			}
		}
		for _, source := range sources {
			if source.url == "" {
				continue
			}
			address, err := source.address()
			if err == nil {
				err = survey.CheckCluster(ctx, source.program, address)
			}
			if err != nil {
				return err
			}
		}
		switch err := view.survey(survey); {
		case err != nil || survey.Verdict == migrate.Works:
			return err
		case survey.Verdict == migrate.Unsupported:
			return unsupported
		}
		return needsAttention
	}
}

func migrateCopy(c *command.Call) func() error {
	fromNomad, fromConsul := sourceFlags(c, migrate.Nomad), sourceFlags(c, migrate.Consul)
	toNomad, toConsul := destinationFlags(c, migrate.Nomad), destinationFlags(c, migrate.Consul)
	var options migrate.CopyOptions
	c.Flags.BoolVar(&options.DryRun, "dry-run", false, "Say what would happen, and write nothing.")
	c.Flags.BoolVar(&options.Overwrite, "overwrite", false, "Also replace or revoke what has been changed at the destination, and bring back what has been deleted there. Never a job that has been started.")
	c.Flags.BoolVar(&options.WithoutACLs, "without-acls", false, "Copy from a source that has ACLs to a destination that has none.")
	c.Flags.StringVar(&options.Record, "record", "muster-migration.json", "Remember in this `file` what was copied, by default muster-migration.json.")
	only := c.Flags.List("only", "Copy only these `parts`, separated by commas: "+strings.Join(migrate.Parts(), ", ")+".")
	view := migrationViewFlags(c, "Name every object that changes.")
	return func() error {
		if toConsul.token == "" { // the scheduler's management tokens are good for both APIs
			toConsul.token = toNomad.token
		}
		routes, err := routesOf([2]*end{fromNomad, toNomad}, [2]*end{fromConsul, toConsul})
		if err != nil {
			return err
		}
		if len(routes) == 0 {
			return errors.New("give -from-nomad, -from-consul or both")
		}
		for _, parts := range *only {
			options.Only = append(options.Only, splitList(parts)...)
		}
		ctx, release := command.UntilInterrupted()
		defer release()
		progress := newCopyProgress(c.Err)
		options.Progress = progress.show
		report, err := migrate.Copy(ctx, routes, options)
		progress.end()
		return view.report(report, options.DryRun, err)
	}
}

func migrateStart(c *command.Call) func() error {
	from, to := sourceFlags(c, migrate.Nomad), destinationFlags(c, migrate.Nomad)
	var options migrate.StartOptions
	all := c.Flags.Bool("all", false, "Start every job that waits, except batch jobs that have finished and jobs that were stopped before they were copied.")
	c.Flags.BoolVar(&options.Idle, "idle", false, "With -all, also start the jobs that were stopped before they were copied.")
	c.Flags.StringVar(&options.Namespace, "namespace", "", "The jobs' `namespace`: by default \"default\", and with -all every one.")
	c.Flags.BoolVar(&options.DryRun, "dry-run", false, "Say what would happen, and start nothing.")
	view := migrationViewFlags(c, "Name every job, however many there are.")
	c.Sources = func() []command.Source {
		there := &remoteCall{Call: c, config: api.DefaultConfig()}
		there.config.Address, there.config.SecretID, there.config.Namespace = to.url, to.token, options.Namespace
		return there.sources()
	}
	return func() error {
		switch options.Jobs = c.Args; {
		case *all == (len(c.Args) > 0):
			return errors.New("name the jobs to start, or pass -all")
		case from.url == "":
			return errors.New("give -from-nomad, which is asked whether the jobs have ended")
		}
		routes, err := routesOf([2]*end{from, to})
		if err != nil {
			return err
		}
		ctx, release := command.UntilInterrupted()
		defer release()
		report, err := migrate.Start(ctx, routes[0], options)
		if err == nil && len(report.Kinds) == 0 {
			c.Err.Linef("No job is waiting to be started.")
		}
		return view.report(report, options.DryRun, err)
	}
}
