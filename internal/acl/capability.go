// Package acl holds Nomad's access rules: policies, and what they grant a caller.
package acl

// A Capability is a set of things that a rule allows. Agents exchange the bits, so add only at the end.
type Capability uint64

// The capabilities in a namespace, and Deny, which any rule may have and which beats the rest.
const (
	Deny Capability = 1 << iota
	ListJobs
	ParseJob
	ReadJob
	SubmitJob
	DispatchJob
	ReadLogs
	ReadFS
	AllocExec
	AllocNodeExec
	AllocLifecycle
	ListScalingPolicies
	ReadScalingPolicy
	ReadJobScaling
	ScaleJob
	HostVolumeCreate
	HostVolumeRegister
	HostVolumeRead
	HostVolumeDelete
	CSIListVolume
	CSIReadVolume
	RegisterJob
	RevertJob
	DeregisterJob
	PurgeJob
	EvaluateJob
	PlanJob
	TagJobVersion
	StableJob
	ForcePeriodicJob
	FailDeployment
	PauseDeployment
	PromoteDeployment
	SetAllocHealth
	GCAllocation
	DeleteServiceRegistration
	// absent stands for those whose feature muster lacks. Like any other, it lets its holder see the namespace.
	absent

	VarList
	VarRead
	VarWrite
	VarDestroy

	PoolRead
	PoolWrite
	PoolDelete

	MountReadOnly
	MountReadWrite

	KeyringRead
	KeyringRotate
	KeyringDelete
	// SnapshotSave follows from no policy, since a snapshot holds every token and key.
	SnapshotSave
)

// A vocabulary is what the words of one kind of rule stand for, with all that they imply.
type vocabulary struct{ policies, capabilities map[string]Capability }

const (
	readScaling   = ListScalingPolicies | ReadScalingPolicy | ReadJobScaling
	readNamespace = ListJobs | ParseJob | ReadJob | CSIListVolume | CSIReadVolume | HostVolumeRead | readScaling
	// submit is the coarse capability that the finer ones were split from.
	submit = SubmitJob | RegisterJob | RevertJob | DeregisterJob | PurgeJob | EvaluateJob | PlanJob | TagJobVersion | StableJob |
		ForcePeriodicJob | FailDeployment | PauseDeployment | PromoteDeployment | SetAllocHealth | GCAllocation | DeleteServiceRegistration
)

func namespaceWords() vocabulary {
	const create = HostVolumeCreate | HostVolumeRead
	return vocabulary{
		map[string]Capability{
			"read":  readNamespace,
			"write": readNamespace | submit | ScaleJob | DispatchJob | ReadLogs | ReadFS | AllocExec | AllocLifecycle | create,
			"scale": readScaling | ScaleJob | ReadJob,
		},
		map[string]Capability{
			"list-jobs": ListJobs, "parse-job": ParseJob, "read-job": ReadJob, "submit-job": submit, "dispatch-job": DispatchJob,
			"read-logs": ReadLogs, "read-fs": ReadFS, "alloc-exec": AllocExec, "alloc-node-exec": AllocNodeExec, "alloc-lifecycle": AllocLifecycle,
			"list-scaling-policies": ListScalingPolicies, "read-scaling-policy": ReadScalingPolicy,
			"read-job-scaling": ReadJobScaling, "scale-job": ScaleJob,
			"host-volume-read": HostVolumeRead, "host-volume-create": create, "host-volume-register": HostVolumeRegister | create,
			"host-volume-delete": HostVolumeDelete, "host-volume-write": HostVolumeRegister | HostVolumeDelete | create,
			"csi-list-volume": CSIListVolume, "csi-read-volume": CSIReadVolume,
			"register-job": RegisterJob, "revert-job": RevertJob, "deregister-job": DeregisterJob, "purge-job": PurgeJob,
			"evaluate-job": EvaluateJob, "plan-job": PlanJob, "tag-job-version": TagJobVersion, "stable-job": StableJob,
			"force-periodic-job": ForcePeriodicJob, "fail-deployment": FailDeployment, "pause-deployment": PauseDeployment,
			"promote-deployment": PromoteDeployment, "set-alloc-health-deployment": SetAllocHealth,
			"gc-allocation": GCAllocation, "delete-service-registration": DeleteServiceRegistration,
			"csi-write-volume": absent, "csi-mount-volume": absent, "csi-register-plugin": absent, "sentinel-override": absent,
			"submit-recommendation": absent, "unblock-deployment": absent, "cancel-deployment": absent, "pause-allocation": absent,
		},
	}
}

func variableWords() vocabulary {
	return vocabulary{nil, map[string]Capability{"list": VarList, "read": VarRead | VarList, "write": VarWrite, "destroy": VarDestroy}}
}

func poolWords() vocabulary {
	return vocabulary{
		map[string]Capability{"read": PoolRead, "write": PoolRead | PoolWrite | PoolDelete},
		map[string]Capability{"read": PoolRead, "write": PoolWrite, "delete": PoolDelete},
	}
}

func volumeWords() vocabulary {
	return vocabulary{
		map[string]Capability{"read": MountReadOnly, "write": MountReadOnly | MountReadWrite},
		map[string]Capability{"mount-readonly": MountReadOnly, "mount-readwrite": MountReadOnly | MountReadWrite},
	}
}

// A Scope is a part of the cluster that has one rule.
type Scope string

// The scopes, by the names of their blocks.
const (
	NodeScope     Scope = "node"
	AgentScope    Scope = "agent"
	OperatorScope Scope = "operator"
	QuotaScope    Scope = "quota"
	PluginScope   Scope = "plugin"
	SentinelScope Scope = "sentinel"
)

// The levels of access to a scope. No rule has both these and a pool's, so they share the bits.
const (
	List  = PoolDelete
	Read  = PoolRead
	Write = PoolWrite
)

func scopeWords(scope Scope) vocabulary {
	words := vocabulary{policies: map[string]Capability{"read": Read, "write": Read | Write}}
	switch scope {
	case PluginScope:
		words.policies = map[string]Capability{"list": List, "read": List | Read, "write": List | Read | Write}
	case OperatorScope:
		words.policies = map[string]Capability{"read": Read | KeyringRead, "write": Read | Write | KeyringRead | KeyringRotate | KeyringDelete}
		words.capabilities = map[string]Capability{
			"license-read": absent, "snapshot-save": SnapshotSave,
			"keyring-read": KeyringRead, "keyring-rotate": KeyringRotate, "keyring-delete": KeyringDelete,
		}
	case SentinelScope:
		words.capabilities = map[string]Capability{"sentinel-read": absent, "sentinel-submit": absent, "sentinel-delete": absent}
	}
	return words
}
