package cli

import "github.com/muster/muster/internal/cli/command"

// absentCommands are those of Nomad's that have nothing to act on in muster.
func absentCommands() []command.Command {
	const (
		noCSI     = "it is for CSI volumes, and muster has only host volumes"
		noLicense = "muster is free software, with no licence key and no usage reports"
		ownLog    = `muster's log has a format of its own; "operator raft list-peers" and "operator snapshot inspect" describe the state`
	)
	return []command.Command{
		{Name: "alloc pause", Absent: "muster has no task schedules to override"},
		{Name: "license", Absent: noLicense},
		{Name: "monitor export", Absent: `an agent keeps no past log to send; use "journalctl -u muster" on its machine, or "monitor" from now on`},
		{Name: "operator client-state", Absent: `a node's state has a format of its own; "node status" and "alloc status" show it`},
		{Name: "operator raft info", Absent: ownLog},
		{Name: "operator raft logs", Absent: ownLog},
		{Name: "operator raft state", Absent: ownLog},
		{Name: "operator snapshot state", Absent: `to look into a snapshot, use "operator snapshot inspect" or restore it to a server that has no nodes`},
		{Name: "operator utilization", Absent: noLicense},
		{Name: "recommendation", Absent: "muster stores no sizing recommendations"},
		{Name: "sentinel", Absent: noSentinel},
		{Name: "setup consul", Absent: "muster's own catalog takes tasks' identities with nothing to set up, and tasks do not log in to a real Consul"},
		{Name: "volume deregister", Absent: noCSI},
		{Name: "volume detach", Absent: noCSI},
		{Name: "volume snapshot", Absent: noCSI},
		{Name: "windows", Absent: "muster does not run on Windows"},
	}
}
