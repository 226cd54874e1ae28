package identity

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

// taskClaims are under Nomad's names, since the roles of Vault and of clouds match on them.
type taskClaims struct {
	jwt.Claims
	Namespace      string            `json:"nomad_namespace"`
	JobID          string            `json:"nomad_job_id"`
	AllocID        model.ID          `json:"nomad_allocation_id"`
	Task           string            `json:"nomad_task"`
	VaultRole      string            `json:"vault_role,omitempty"`
	VaultNamespace string            `json:"vault_namespace,omitempty"`
	Extra          map[string]string `json:"extra_claims,omitempty"`
}

// jobOf is the job that an allocation acts as. A child's ID is not known in advance, so no rule could name it.
func jobOf(alloc *model.Alloc) string { return cmp.Or(alloc.Job.ParentID, alloc.Job.ID) }

// present returns an allocation until its node has reported its end, or it is lost.
// So a task that is being stopped, and one that runs afterwards, still have their identities.
func present(state table.Reader, id model.ID) *model.Alloc {
	if alloc := store.Allocs.Get(state, id); alloc != nil && !alloc.Status.Terminal() {
		return alloc
	}
	return nil
}

// ForTask signs one of a task's identities, for the node that runs it.
func (i *Issuer) ForTask(ctx context.Context, state table.Reader, node, allocID model.ID, taskName, name string) (*model.SignedIdentity, error) {
	alloc := present(state, allocID)
	if alloc == nil || alloc.NodeID != node {
		return nil, model.NotFoundf("this node runs no allocation %s", allocID)
	}
	task := alloc.TaskGroup().Task(taskName)
	if task == nil {
		return nil, model.Invalidf("allocation %s has no task %.100q", allocID.Short(), taskName)
	}
	spec := i.specOf(task, name)
	if spec == nil {
		return nil, model.Invalidf("task %q has no identity %.100q", task.Name, name)
	}
	subject := strings.Join([]string{i.Region, alloc.Job.Namespace, jobOf(alloc), alloc.Group, task.Name, spec.Name}, ":")
	claims := taskClaims{
		Claims:    i.Standard(subject, spec.Audience, spec.TTL),
		Namespace: alloc.Job.Namespace, JobID: jobOf(alloc), AllocID: alloc.ID, Task: task.Name,
	}
	if name == model.VaultIdentity && task.Vault != nil {
		claims.VaultRole, claims.VaultNamespace = task.Vault.Role, alloc.Job.VaultNamespaceOf(task)
		claims.Extra = i.extraClaims(alloc, task, store.Nodes.Get(state, node))
	}
	token, err := i.Sign(ctx, claims)
	return &model.SignedIdentity{JWT: string(token), Spec: *spec}, err
}

func (i *Issuer) specOf(task *model.Task, name string) *api.WorkloadIdentity {
	switch declared := task.IdentityNamed(name); {
	case name == model.OwnIdentity:
		return &api.WorkloadIdentity{Name: "default", Audience: []string{model.OwnAudience}}
	case declared == nil && name == model.VaultIdentity && task.Vault != nil:
		v := i.Vault
		return &api.WorkloadIdentity{Name: name, Audience: v.Audience, TTL: v.TTL, Env: v.Env, File: v.File, Filepath: v.Filepath}
	default:
		return declared
	}
}

// extraClaims fills in the operator's claims in one pass, so that what a job supplies is never expanded in turn.
func (i *Issuer) extraClaims(alloc *model.Alloc, task *model.Task, node *model.Node) map[string]string {
	if len(i.Vault.ExtraClaims) == 0 {
		return nil
	}
	node = cmp.Or(node, new(model.Node))
	fill := strings.NewReplacer(
		"${job.region}", i.Region, "${job.namespace}", alloc.Job.Namespace, "${job.id}", jobOf(alloc), "${job.node_pool}", alloc.Job.NodePool,
		"${group.name}", alloc.Group, "${alloc.id}", alloc.ID.String(), "${task.name}", task.Name,
		"${node.id}", alloc.NodeID.String(), "${node.datacenter}", node.Datacenter, "${node.pool}", node.NodePool, "${node.class}", node.NodeClass,
		"${vault.cluster}", task.Vault.Cluster, "${vault.namespace}", alloc.Job.VaultNamespaceOf(task), "${vault.role}", task.Vault.Role,
	)
	claims := map[string]string{}
	for name, template := range i.Vault.ExtraClaims {
		claims[name] = fill.Replace(template)
	}
	return claims
}

// Verify returns the task that a JWT stands for, unless it has expired or its allocation has ended.
// Every refusal is a model.ErrForbidden. Within a query, the allocation and the key are watched.
func Verify(state table.Reader, token model.Secret) (*model.Workload, error) {
	var claims taskClaims
	if err := Open(state, token, &claims); err != nil {
		return nil, err
	}
	alloc := present(state, claims.AllocID)
	if alloc == nil {
		return nil, model.Forbiddenf("the identity's allocation has ended")
	}
	return &model.Workload{
		Namespace: alloc.Job.Namespace, JobID: jobOf(alloc), Group: alloc.Group, Task: claims.Task,
		AllocID: alloc.ID, NodeID: alloc.NodeID, Expires: model.At(claims.Expiry.Time()),
	}, nil
}
