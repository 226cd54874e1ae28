package cli

import (
	"errors"

	"github.com/muster/muster/internal/cli/command"
)

func statusCommands() []command.Command {
	return []command.Command{{
		Name: "status", Args: "[ID]", Define: remote(anyStatus),
		Summary: "Show a job, allocation, node or evaluation",
		Help:    "They are tried in that order. With no ID it lists the jobs.",
	}}
}

func anyStatus(c *remoteCall) func() error {
	jobs := newJobView(c)
	return func() error {
		if len(c.Args) == 0 {
			return jobs.list()
		}
		for _, show := range []func(prefix string) error{
			jobs.show,
			allocView{c, jobs.format, jobs.short}.show,
			nodeView{remoteCall: c, format: jobs.format, short: jobs.short}.show,
			evalView{c, jobs.format}.show,
		} {
			if err := show(c.Args[0]); !errors.As(err, new(noMatch)) {
				return err
			}
		}
		return noMatch{"resource", c.Args[0]}
	}
}
