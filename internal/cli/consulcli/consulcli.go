// Package consulcli holds the commands that are clients of the Consul face.
package consulcli

import (
	"slices"

	"github.com/muster/muster/internal/cli/command"
)

// Commands lists them, as they are called under the name consul.
func Commands() []command.Command {
	return slices.Concat(
		aclCommands(),
		agentCommands(),
		catalogCommands(),
		configCommands(),
		connectCommands(),
		debugCommands(),
		intentionCommands(),
		kvCommands(),
		lockCommands(),
		memberCommands(),
		operatorCommands(),
		servicesCommands(),
		snapshotCommands(),
		watchCommands(),
		absentCommands(),
	)
}
