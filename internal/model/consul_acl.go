package model

import (
	"slices"
	"strings"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:replace Secret with:string

// The built-in rows of Consul's ACLs.
const (
	GlobalManagementID = "00000000-0000-0000-0000-000000000001"
	GlobalReadOnlyID   = "00000000-0000-0000-0000-000000000002"
	AnonymousAccessor  = "00000000-0000-0000-0000-000000000002"
	AnonymousSecret    = Secret("anonymous")
)

// WorkloadPolicyPrefix starts the names of the Consul policies that tasks have by their identity.
const WorkloadPolicyPrefix = "workload/"

// WorkloadPolicies names the Consul policies of a job's tasks: everyone's, its namespace's and its own.
func WorkloadPolicies(job JobKey) []string {
	namespace := WorkloadPolicyPrefix + job.Namespace
	return []string{WorkloadPolicyPrefix + "*", namespace, namespace + "/" + job.JobID}
}

// A ConsulPolicy is a named text of rules.
type ConsulPolicy struct {
	ID          string
	Name        string
	Description string
	Rules       string
	Datacenters []string `msg:",omitempty"` // where it counts; none for everywhere
	Stamp
}

// IsBuiltinConsulPolicy reports whether the ID is that of a policy whose rules nobody may change.
func IsBuiltinConsulPolicy(id string) bool { return id == GlobalManagementID || id == GlobalReadOnlyID }

// Validate refuses a name that a policy cannot have.
func (p *ConsulPolicy) Validate() error {
	switch scope, bound := strings.CutPrefix(p.Name, WorkloadPolicyPrefix); {
	case bound:
		namespace, job, hasJob := strings.Cut(scope, "/")
		if scope != "*" && (!isName(namespace, "-") || hasJob && job == "" || len(job) > 256) {
			return Invalidf("Invalid Policy: name it %[1]s*, %[1]sNAMESPACE or %[1]sNAMESPACE/JOB", WorkloadPolicyPrefix)
		}
	case strings.HasPrefix(p.Name, "builtin/") && !IsBuiltinConsulPolicy(p.ID):
		return Invalidf("Invalid Policy: names that start with builtin/ are reserved")
	case !isName(p.Name, "-_/") || strings.Count(p.Name, "/") > 1 || strings.Trim(p.Name, "/") != p.Name:
		return Invalidf("Invalid Policy: invalid Name %q: use 1 to 128 letters, digits, - and _, with at most one / inside", p.Name)
	}
	return nil
}

// CountsIn reports whether something that lists datacenters, or none for all, applies in one.
func CountsIn(datacenters []string, datacenter string) bool {
	return len(datacenters) == 0 || slices.Contains(datacenters, datacenter)
}

// ConsulPrivileges is what a token or a role confers. A link to what has been deleted confers nothing.
type ConsulPrivileges struct {
	PolicyIDs         []string          `msg:",omitempty"`
	ServiceIdentities []ServiceIdentity `msg:",omitempty"`
	NodeIdentities    []AgentIdentity   `msg:",omitempty"`
	TemplatedPolicies []TemplatedPolicy `msg:",omitempty"`
}

// A ServiceIdentity confers what a service and its sidecar need.
type ServiceIdentity struct {
	ServiceName string
	Datacenters []string `msg:",omitempty" json:",omitempty"`
}

// An AgentIdentity, which Consul calls a node identity, confers what a node's agent needs.
type AgentIdentity struct {
	NodeName   string
	Datacenter string
}

// A TemplatedPolicy is a built-in policy, made out for one name if it takes one.
type TemplatedPolicy struct {
	TemplateName      string
	TemplateVariables TemplateVariables `json:",omitzero"`
	Datacenters       []string          `msg:",omitempty" json:",omitempty"`
}

// TemplateVariables fills in a templated policy.
type TemplateVariables struct{ Name string }

// A ConsulRole is privileges under a name.
type ConsulRole struct {
	ID          string
	Name        string
	Description string
	Privileges  ConsulPrivileges
	Stamp
}

// Validate refuses a name that a role cannot have.
func (r *ConsulRole) Validate() error {
	if !isName(r.Name, "-_") {
		return Invalidf("Invalid Role: invalid Name %q: use 1 to 128 letters, digits, - and _", r.Name)
	}
	return nil
}

// A ConsulToken is a secret, and what it confers on the Consul face.
type ConsulToken struct {
	AccessorID     string
	SecretID       Secret
	Name           string `msg:",omitempty"`
	Description    string
	Privileges     ConsulPrivileges
	RoleIDs        []string `msg:",omitempty"`
	Local          bool     // it is known to one datacenter only
	CreateTime     Instant
	ExpirationTime Instant
	// Task is set on a service identity token, which ends with its allocation.
	Task *TokenTask `msg:",omitempty"`
	Stamp
}

// A TokenTask is the task that a token was made for.
type TokenTask struct {
	AllocID ID
	NodeID  ID
	Name    string
}

// Expired reports whether the token's time is up.
func (t *ConsulToken) Expired(now Instant) bool {
	return t.ExpirationTime != 0 && now >= t.ExpirationTime
}

// ConsulBootstrap records the first management token. Its ModifyIndex is the reset index.
type ConsulBootstrap struct{ Stamp }
