// Package driver says what a node asks of each way to run tasks.
package driver

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/supervisor"
	"github.com/muster/muster/internal/supervisor/logfile"
)

// A Driver runs tasks of one kind. Its runs outlive the agent.
type Driver interface {
	// Fingerprint says whether the driver can be used here.
	Fingerprint() model.Driver
	// Start starts a run. It is called only for an ID that Find does not know.
	Start(ctx context.Context, task Task) (Run, error)
	// Find returns the run that has the ID, or nil, whether it has ended or not.
	Find(ctx context.Context, id string) Run
	// Exec runs a command beside a run of the task, with its environment and isolation, and returns its exit code.
	Exec(ctx context.Context, task Task, command Command) (int, error)
	// Prune releases the runs that an earlier agent left and this one has no use for.
	Prune(keep func(id string) bool)
}

// Healthy is the fingerprint of a driver that can be used.
func Healthy(attributes map[string]string) model.Driver {
	return model.Driver{Attributes: model.NewLabels(attributes), Detected: true, Healthy: true, HealthDescription: "Healthy"}
}

// A Task is all that a driver needs to start one, with every ${...} resolved.
type Task struct {
	RunID      string
	Config     map[string]any // its shape is the driver's
	Env        map[string]string
	Dir        string              // the task's folder
	User       *syscall.Credential // nil for the driver's default
	Resources  model.Resources
	Cores      model.CoreSet // to pin it to, if any
	StopSignal syscall.Signal
	Logs       Logs

	Alloc *model.Alloc
	Name  string // of the task in it
	// Mounts are the volumes and files that hooks have added, with their sources already checked.
	Mounts  []Mount
	Network *Network // nil for the host's
	// DNS is for a NetworkOwner's task that has no Network, unless its config says otherwise.
	// Any other Isolator's task has /etc/resolv.conf among its Mounts, and with a Network /etc/hosts.
	DNS *DNS
	// Note adds an event to the task, as of a download's progress.
	Note func(message string)
}

// A Mount shows a task a folder or file of the host.
type Mount struct {
	Source, Target string
	ReadOnly       bool
	Propagation    string // as a volume_mount has it
	SELinuxLabel   string
}

// A Network is what the tasks of a group share in place of the host's.
type Network struct {
	Namespace string // its path
	Hostname  string
	// Holder is what a NetworkOwner returned, if one made the namespace.
	Holder string
}

// Path is that of the namespace, or "" for a nil Network.
func (n *Network) Path() string {
	if n == nil {
		return ""
	}
	return n.Namespace
}

// DNS is how a task resolves names.
type DNS struct {
	Servers, Searches, Options []string
	// Agent says that the job asked for no servers, and that these are the agent's, which only
	// the host's network and the bridges on it reach.
	Agent bool
}

// An Addressed run may have an address in a network of its driver's.
type Addressed interface {
	// Address returns it or "", and whether services of the address_mode "auto" are to have it.
	Address() (ip string, advertise bool)
}

// A NetworkOwner is a driver whose tasks can join only a namespace that it has made.
type NetworkOwner interface {
	// CreateNetwork makes an allocation's empty namespace, or finds the one that it has.
	CreateNetwork(ctx context.Context, alloc *model.Alloc, hostname string) (Network, error)
	// DestroyNetwork removes it, if it is there.
	DestroyNetwork(ctx context.Context, alloc model.ID) error
}

// An Isolator is a driver whose tasks see their folders as /alloc, /local and /secrets.
type Isolator interface {
	// InheritsEnv reports whether its tasks get the agent's environment too.
	InheritsEnv() bool
}

// UsualCapabilities are those that an Isolator allows and gives by default. As in Nomad they are
// Docker's own, less net_raw, with which a task could forge its neighbours' packets.
const UsualCapabilities = "audit_write chown dac_override fowner fsetid kill mknod net_bind_service setfcap setgid setpcap setuid sys_chroot"

// A Confiner is a driver whose tasks do not run as the agent's user, nor as root unless the operator allows it.
type Confiner interface {
	// DefaultUser is that of a task that names none.
	DefaultUser() string
}

// An Imager is a driver whose tasks run from images, and so have users that the host does not know.
// Its Start may take long, and has its context ended if the task is to stop.
// To the Stop of its runs, the signal 0 means the one that the image asks for.
type Imager interface {
	// Images marks the driver.
	Images()
}

// Usage is what a run has taken. A zero is a figure that its driver does not measure.
type Usage struct {
	User, System, Throttled             time.Duration
	ThrottledPeriods                    uint64
	RSS, Cache, Swap, Memory, MaxMemory uint64        // in bytes
	Processes                           map[int]Usage // by ID
}

// A Meter is a run that can be measured.
type Meter interface {
	Usage(ctx context.Context) (Usage, error)
}

// A WindowSize is that of a terminal, in characters.
type WindowSize struct{ Rows, Columns uint16 }

// A Command is run beside a task. Any of its streams may be nil.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, asks for one, with all output on Stdout, and delivers its sizes.
	Terminal <-chan WindowSize
}

// A Run is one start of a task.
type Run interface {
	Started() time.Time
	// Done is closed when nothing of the run is left and its logs are in their files.
	Done() <-chan struct{}
	// Exit says how the run ended, once it is done.
	Exit() Exit
	// Stop signals the run and kills it at the deadline. Calling it again signals no more.
	Stop(signal syscall.Signal, deadline time.Time)
	// Signal sends a signal to the run's first process.
	Signal(signal syscall.Signal)
	LimitLogs(limits logfile.Limits)
	// Release forgets the run. Until then Find returns it, in any later agent too.
	Release()
}

// Every driver describes logs and exits as the supervisor does.
type (
	Logs = supervisor.Logs
	Exit = supervisor.Exit
)

// A ConfigError says what is wrong with a task's config block.
type ConfigError struct{ error }

// BadConfig marks an error as the fault of the config block.
func BadConfig(err error) error { return ConfigError{err} }

// A Transient error is a failure to start that the restart policy may retry. No other is retried.
type Transient struct{ Err error }

func (t Transient) Error() string { return t.Err.Error() }

// IsTransient reports whether a failure to start may pass.
func IsTransient(err error) bool { return errors.As(err, new(Transient)) }
