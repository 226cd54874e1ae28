package model

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"
	"github.com/tinylib/msgp/msgp"
)

// JobType says how a job's allocations are counted and whether they may end.
type JobType string

// The job types.
const (
	Service  JobType = "service"
	Batch    JobType = "batch"
	System   JobType = "system"
	SysBatch JobType = "sysbatch"
)

// Finite reports whether the job's tasks are meant to end.
func (t JobType) Finite() bool { return t == Batch || t == SysBatch }

// PerNode reports whether the job runs once on every node that suits it.
func (t JobType) PerNode() bool { return t == System || t == SysBatch }

// DefaultNamespace holds the jobs that name no other.
const DefaultNamespace = "default"

// A JobSpec is a job as its author wants it, with every default filled in. Its
// fields have the names of Nomad's JSON, and blocks that muster adds nothing to
// keep the types of Nomad's client.
//
// A change to a field tagged `change:"inplace"` leaves running tasks alone; see Restarts.
// The `diff` tags shape what Diff shows.
type JobSpec struct {
	Region           string
	Namespace        string
	ID               string `diff:"-"`
	Name             string
	ParentID         string
	Type             JobType
	Priority         int
	AllAtOnce        bool
	Stop             bool
	Datacenters      []string
	NodePool         string
	Constraints      []Constraint
	Affinities       []Affinity `diff:"Affinity"`
	Spreads          []Spread
	TaskGroups       []*TaskGroup    `diff:"-"`
	Update           *UpdateStrategy `diff:"-"`
	Multiregion      *api.Multiregion
	Periodic         *Periodic
	ParameterizedJob *Parameterized
	Meta             map[string]string
	UI               *api.JobUIConfig
	ConsulNamespace  string
	VaultNamespace   string

	// muster's own, which stay out of the JSON unless they are set.
	DependsOn []Dependency `json:",omitempty" diff:"DependsOn"`
	Gang      bool         `json:",omitzero" diff:"omitzero"`

	// Set on the children of a parameterized job.
	Dispatched               bool
	DispatchIdempotencyToken string
	Payload                  []byte `diff:"-"`
}

// Key names the job.
func (j *JobSpec) Key() JobKey { return JobKey{j.Namespace, j.ID} }

// IsParent reports whether the job is only a pattern for children, and has no allocations itself.
func (j *JobSpec) IsParent() bool {
	return j.Periodic != nil || j.IsParameterized()
}

// Group returns the group of that name, or nil.
func (j *JobSpec) Group(name string) *TaskGroup {
	for _, group := range j.TaskGroups {
		if group.Name == name {
			return group
		}
	}
	return nil
}

// TotalCount adds up the counts of the groups.
func (j *JobSpec) TotalCount() (total int) {
	for _, group := range j.TaskGroups {
		total += group.Count
	}
	return total
}

// MarshalMsg stores the spec as its JSON, a shape that compatibility with Nomad already fixes.
func (j *JobSpec) MarshalMsg(b []byte) ([]byte, error) {
	text, err := json.Marshal(j, JSON, json.OmitZeroStructFields(true))
	return msgp.AppendBytes(b, text), err
}

// UnmarshalMsg reads what MarshalMsg wrote.
func (j *JobSpec) UnmarshalMsg(b []byte) ([]byte, error) {
	text, rest, err := msgp.ReadBytesZC(b)
	if err != nil {
		return rest, err
	}
	return rest, json.Unmarshal(text, j, JSON)
}

// Msgsize estimates the encoded size.
func (j *JobSpec) Msgsize() int { return 1024 }

// A TaskGroup is a set of tasks that run together on one node.
type TaskGroup struct {
	Name             string       `diff:"-"`
	Count            int          `change:"inplace"`
	Constraints      []Constraint `change:"inplace"`
	Affinities       []Affinity   `change:"inplace" diff:"Affinity"`
	Spreads          []Spread     `change:"inplace"`
	Tasks            []*Task      `diff:"-"`
	Networks         []Network
	Volumes          map[string]*api.VolumeRequest
	EphemeralDisk    EphemeralDisk
	RestartPolicy    RestartPolicy     `change:"inplace"`
	ReschedulePolicy *ReschedulePolicy `change:"inplace"`
	Disconnect       *Disconnect       `change:"inplace"`
	Update           *UpdateStrategy   `change:"inplace"`
	Migrate          *MigrateStrategy  `change:"inplace"`
	Services         []*api.Service    `change:"inplace"`
	Scaling          *Scaling          `change:"inplace"`
	ShutdownDelay    *time.Duration    `change:"inplace"`
	MaxRunDuration   *time.Duration    `change:"inplace" json:",omitzero"`
	Consul           *api.Consul
	Meta             map[string]string
}

// Task returns the task of that name, or nil.
func (g *TaskGroup) Task(name string) *Task {
	for _, task := range g.Tasks {
		if task.Name == name {
			return task
		}
	}
	return nil
}

// Demand is what one allocation of the group takes from its node.
func (g *TaskGroup) Demand() Capacity {
	demand := Capacity{DiskMB: int64(g.EphemeralDisk.SizeMB)}
	for _, task := range g.Tasks {
		demand.CPU += int64(task.Resources.CPU)
		demand.MemoryMB += int64(task.Resources.MemoryMB + task.Resources.SecretsMB)
	}
	return demand
}

// A Task is one process or container.
type Task struct {
	Name            string `diff:"-"`
	Driver          string
	User            string
	Config          map[string]any // its shape is the driver's
	Env             map[string]string
	Meta            map[string]string
	Resources       Resources
	Constraints     []Constraint   `change:"inplace"`
	Affinities      []Affinity     `change:"inplace" diff:"Affinity"`
	Services        []*api.Service `change:"inplace"`
	RestartPolicy   RestartPolicy  `change:"inplace"`
	KillTimeout     time.Duration  `change:"inplace"`
	KillSignal      string         `change:"inplace"`
	ShutdownDelay   time.Duration  `change:"inplace"`
	Leader          bool           `change:"inplace"`
	Kind            string
	LogConfig       LogConfig
	Lifecycle       *api.TaskLifecycle
	Artifacts       []Artifact
	Templates       []Template
	Vault           *Vault
	Consul          *api.Consul
	Secrets         []*api.Secret
	DispatchPayload *api.DispatchPayloadConfig
	VolumeMounts    []VolumeMount
	CSIPluginConfig *api.TaskCSIPluginConfig
	Identity        *api.WorkloadIdentity
	Identities      []*api.WorkloadIdentity `diff:"Identity"`
	ScalingPolicies []*Scaling              `change:"inplace" diff:"Scaling"`
	Actions         []*api.Action           `change:"inplace"`
	Schedule        *api.TaskSchedule       `change:"inplace"`
}

// Resources is what a task asks of its node.
type Resources struct {
	CPU         int
	Cores       int
	MemoryMB    int
	MemoryMaxMB int
	DiskMB      int
	SecretsMB   int
	IOPS        int
	Networks    []Network
	Devices     []*api.RequestedDevice
	NUMA        *api.NUMAResource
}

// EphemeralDisk is the scratch space of an allocation.
type EphemeralDisk struct {
	Sticky  bool
	Migrate bool
	SizeMB  int
}

// LogConfig bounds a task's log files.
type LogConfig struct {
	MaxFiles      int `change:"inplace"`
	MaxFileSizeMB int `change:"inplace"`
	Disabled      bool
}

// An Artifact is fetched into a task's folder before it starts.
type Artifact struct {
	GetterSource   string
	GetterOptions  map[string]string
	GetterHeaders  map[string]string
	GetterMode     string
	GetterInsecure bool
	RelativeDest   string `diff:"key"`
	Chown          bool
}

// A Template is rendered into a task's folder and kept current.
type Template struct {
	SourcePath    string
	DestPath      string `diff:"key"`
	EmbeddedTmpl  string
	ChangeMode    string
	ChangeScript  *api.ChangeScript
	ChangeSignal  string
	Once          bool
	Splay         time.Duration
	Perms         string
	UID           *int `json:"Uid"`
	GID           *int `json:"Gid"`
	LeftDelim     string
	RightDelim    string
	Envvars       bool
	VaultGrace    time.Duration
	Wait          *api.WaitConfig
	ErrMissingKey bool
}

// Vault asks for a Vault token.
type Vault struct {
	Policies             []string
	Role                 string
	Namespace            string
	Cluster              string
	Env                  bool
	DisableFile          bool
	ChangeMode           string
	ChangeSignal         string
	AllowTokenExpiration bool
}

// A VolumeMount shows one of the group's volumes to a task.
type VolumeMount struct {
	Volume          string
	Destination     string
	ReadOnly        bool
	PropagationMode string
	SELinuxLabel    string
}
