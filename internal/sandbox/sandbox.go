// Package sandbox starts a process in namespaces and a control group of its own.
//
// No program runs but the one asked for. A thread that is then thrown away builds the
// namespaces, and its child makes a few system calls that only it can (see script).
// All mounts are in the new namespace, so they end with its last process.
package sandbox

import (
	"syscall"

	"github.com/muster/muster/internal/cgroup"
)

// A Spec describes a sandbox.
type Spec struct {
	Root string // the host's folder that becomes "/"
	// Views are the parts of the host that it can read. One that the host lacks is left out,
	// and files that Root has at the same place are laid over it.
	Views []Mount
	// Mounts go on top of the views, in order.
	Mounts []Mount
	// Hidden are folders of the host that look empty, in whichever view or mount they lie.
	Hidden []string
	// Untrusted is a folder in which a source may not be reached by a symlink.
	Untrusted string

	HostPID, HostIPC bool
	Group            cgroup.Group
	Limits           cgroup.Limits
	Privileges       Privileges
}

// A Mount shows a file or folder of the host, or without a Source an empty folder.
type Mount struct {
	Source, Target string
	ReadOnly       bool
	Propagation    Propagation
}

// Propagation says which way later mounts pass between the host and a Mount.
type Propagation int

// The ways.
const (
	Private Propagation = iota
	FromHost
	BothWays
)

// Privileges are sets of capabilities, with a bit for each by its number.
type Privileges struct {
	Bound uint64 // all that root has
	Held  uint64 // those of them that any user has
}

// A Reaper calls fork, and takes on the waiting for that child, even if it then fails to start its program.
type Reaper func(fork func() (pid int, err error)) (pid int, err error)

// A Command is a process to start.
type Command struct {
	Args, Env []string // the program is looked for on the PATH in Env, inside the sandbox
	Dir       string
	User      *syscall.Credential // nil for root
	Stdio     [3]uintptr
	Terminal  bool // Stdio is one, and is to control it
}
