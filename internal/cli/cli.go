// Package cli holds muster's commands. Each noun has a file that lists its rows;
// only a new noun needs a line in this one.
package cli

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/tlscli"
)

func commands() []command.Command {
	return slices.Concat(
		aclCommands(),
		agentCommands(),
		allocCommands(),
		autopilotCommands(),
		completionCommands(),
		deploymentCommands(),
		evalCommands(),
		formatCommands(),
		gossipCommands(),
		jobCommands(),
		joinTokenCommands(),
		migrateCommands(),
		namespaceCommands(),
		nodeCommands(),
		nodeIdentityCommands(),
		observeCommands(),
		operatorCommands(),
		pluginCommands(),
		poolCommands(),
		quotaCommands(),
		scalingCommands(),
		schedulerCommands(),
		raftCommands(),
		rootKeyringCommands(),
		serverCommands(),
		serviceCommands(),
		setupCommands(),
		simulateCommands(),
		snapshotCommands(),
		statusCommands(),
		systemCommands(),
		tlscli.Commands(tlscli.Nomad),
		uiCommands(),
		upCommands(),
		varCommands(),
		versionCommands(),
		volumeCommands(),
		absentCommands(),
	)
}

// Program returns the commands that go with a name of the binary.
func Program(name string) *command.Program {
	if name == "consul" {
		return &command.Program{Name: name, Summary: "Let services find each other", Commands: consulCommands(), Examples: consulExamples}
	}
	if name != "nomad" {
		name = "muster"
	}
	all := append(withConsul(commands()), configCommands()...) // which share their group with Consul's
	return &command.Program{Name: name, Summary: "Schedule workloads on one machine or many", Commands: all, Examples: examples}
}

// Main runs a whole command line and returns its exit code.
func Main(argv []string) int {
	if line, asked := lineToComplete(argv); asked {
		complete(argv, line)
		return 0
	}
	args := argv[1:]
	if len(args) == 1 {
		switch args[0] {
		case "-v", "-version", "--version":
			args = []string{"version"}
		case "-autocomplete-install", "--autocomplete-install":
			args = []string{"completion", "install"}
		case "-autocomplete-uninstall", "--autocomplete-uninstall":
			args = []string{"completion", "uninstall"}
		}
	}
	return Program(filepath.Base(argv[0])).Run(args, os.Stdin, os.Stdout, os.Stderr)
}
