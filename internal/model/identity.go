package model

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// OwnAudience marks the identities that muster itself takes as tokens.
const OwnAudience = "nomadproject.io"

// The names of identities that a task has without declaring them.
const (
	// OwnIdentity is for the node's requests on behalf of a task. Unlike "default", no job can give it another audience.
	OwnIdentity = ""
	// VaultIdentity is the one that a task with a vault block logs in with.
	VaultIdentity = "vault_default"
)

// IdentityNamed returns the first of the task's identity blocks that has the name, or nil.
func (t *Task) IdentityNamed(name string) *api.WorkloadIdentity {
	if t.Identity != nil && t.Identity.Name == name {
		return t.Identity
	}
	if i := slices.IndexFunc(t.Identities, func(id *api.WorkloadIdentity) bool { return id.Name == name }); i >= 0 {
		return t.Identities[i]
	}
	return nil
}

// A SignedIdentity is a JWT on its way to a node, with the block that it was made
// from, which may be in the servers' configuration rather than in the job.
type SignedIdentity struct {
	JWT  string
	Spec api.WorkloadIdentity
}

// VaultAttribute is set on the nodes that can get Vault tokens.
const VaultAttribute = "vault.configured"

// VaultNamespaceOf is the namespace that the job asks for, if any, for a task with a vault block.
func (j *JobSpec) VaultNamespaceOf(t *Task) string {
	return cmp.Or(t.Vault.Namespace, j.VaultNamespace)
}
