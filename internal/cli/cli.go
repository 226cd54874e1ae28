// Package cli holds muster's commands. Each noun has a file that lists its rows;
// only a new noun needs a line in this one.
package cli

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/cli/command"
)

func commands() []command.Command {
	return slices.Concat(
		aclCommands(),
		agentCommands(),
		allocCommands(),
		autopilotCommands(),
		deploymentCommands(),
		evalCommands(),
		gossipCommands(),
		jobCommands(),
		joinTokenCommands(),
		namespaceCommands(),
		nodeCommands(),
		nodeIdentityCommands(),
		observeCommands(),
		operatorCommands(),
		poolCommands(),
		scalingCommands(),
		schedulerCommands(),
		raftCommands(),
		rootKeyringCommands(),
		serverCommands(),
		serviceCommands(),
		simulateCommands(),
		snapshotCommands(),
		statusCommands(),
		systemCommands(),
		upCommands(),
		varCommands(),
		versionCommands(),
		volumeCommands(),
	)
}

// Main runs a whole command line and returns its exit code.
func Main(argv []string) int {
	program := command.Program{Name: "muster", Summary: "Schedule workloads on one machine or many", Commands: withConsul(commands())}
	switch filepath.Base(argv[0]) {
	case "nomad":
		program.Name = "nomad"
	case "consul":
		program = command.Program{Name: "consul", Summary: "Let services find each other", Commands: consulCommands()}
	}
	args := argv[1:]
	if len(args) == 1 && slices.Contains([]string{"-v", "-version", "--version"}, args[0]) {
		args = []string{"version"}
	}
	return program.Run(args, os.Stdin, os.Stdout, os.Stderr)
}
