package cli

import "github.com/muster/muster/internal/cli/command"

func operatorCommands() []command.Command {
	return []command.Command{
		{Name: "operator", Summary: "Look after the cluster"},
		{
			Name: "operator api", Args: "ROUTE", Define: remote(operatorAPI),
			Summary: "Send a request to the HTTP API",
			Help:    "It adds the address, token and certificates that other commands use. ROUTE is a path such as /v1/jobs, or a whole URL. The body is standard input, unless that is a terminal.",
		},
		{
			Name: "operator debug", Define: remote(operatorDebug),
			Summary: "Record a cluster's state, logs and profiles in an archive",
			Help:    "It holds no tokens, keys, variables or job files. Ctrl-C ends the recording early and keeps it. What could not be read is listed in errors.txt.",
		},
	}
}
