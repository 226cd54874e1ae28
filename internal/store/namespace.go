package store

import (
	"cmp"
	"iter"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// Namespaces holds the namespaces by name.
var Namespaces = define("namespaces", func(n *model.Namespace) string { return n.Name }, strings.Compare)

var _ = []*kind{
	command[*PutNamespaces]("namespace.put", Operator),
	command[*DeleteNamespaces]("namespace.delete", Operator),
}

// Admit refuses a job that its namespace, pool or dependencies rule out. Every command that
// starts a job or a new version of one calls it.
func Admit(r table.Reader, job *model.JobSpec) error {
	namespace := Namespaces.Get(r, job.Namespace)
	switch {
	case namespace == nil:
		return model.Invalidf("job %q is in nonexistent namespace %q", job.ID, job.Namespace)
	case Pools.Get(r, job.NodePool) == nil:
		return model.Invalidf("job %q is in nonexistent node pool %q", job.ID, job.NodePool)
	}
	return cmp.Or(namespace.Admit(job), admitServices(r, job), checkAcyclic(r, job))
}

// PutNamespaces creates or replaces namespaces.
type PutNamespaces struct {
	Namespaces []model.Namespace
	IfAbsent   bool `msg:",omitempty"` // leave alone those that exist
	Copied     bool `msg:",omitempty"` // from another region, so their quotas may be yet to come
}

func (c *PutNamespaces) apply(tx *Tx) error {
	for _, namespace := range c.Namespaces {
		if err := namespace.Validate(); err != nil {
			return err
		}
		if namespace.Quota != "" && !c.Copied && Quotas.Get(tx, namespace.Quota) == nil {
			return model.Invalidf("namespace %q: quota %q does not exist", namespace.Name, namespace.Quota)
		}
		if !c.IfAbsent || Namespaces.Get(tx, namespace.Name) == nil {
			Namespaces.Put(tx, &namespace)
		}
	}
	return nil
}

// DeleteNamespaces removes namespaces that nothing in this region uses.
type DeleteNamespaces struct{ Names []string }

// Check returns the refusal that does not depend on what uses them.
func (c *DeleteNamespaces) Check(r table.Reader) error {
	for _, name := range c.Names {
		switch {
		case name == model.DefaultNamespace:
			return model.Invalidf("can not delete default namespace")
		case Namespaces.Get(r, name) == nil:
			return model.NotFoundf("namespace %q not found", name)
		}
	}
	return nil
}

func (c *DeleteNamespaces) apply(tx *Tx) error {
	if err := c.Check(tx); err != nil {
		return err
	}
	for _, name := range c.Names {
		if uses := NamespaceUses(tx, name); uses != nil {
			return model.Conflictf("namespace %q has %s", name, strings.Join(uses, " and "))
		}
		Namespaces.Delete(tx, name)
	}
	return nil
}

// NamespaceUses says what in this region keeps a namespace from being deleted.
func NamespaceUses(r table.Reader, name string) (uses []string) {
	if some(Jobs.Range(r, InNamespace(name)), mayRun) {
		uses = append(uses, "non-terminal jobs")
	}
	if some(AllocsByJob.Range(r, InNamespace(name)), func(a *model.Alloc) bool { return !a.Status.Terminal() }) {
		uses = append(uses, "non-terminal allocations")
	}
	if some(Variables.Range(r, UnderPath(name, "")), func(*model.Variable) bool { return true }) {
		uses = append(uses, "variables")
	}
	if HostVolumesByNamespace.First(r, name) != nil {
		uses = append(uses, "host volumes")
	}
	return uses
}

// InNamespace is the keys of a namespace's jobs.
func InNamespace(name string) table.Span[model.JobKey] {
	return table.Span[model.JobKey]{From: model.JobKey{Namespace: name}, Within: func(k model.JobKey) bool { return k.Namespace == name }}
}

// mayRun reports whether a job has work, or can get some without being submitted again.
func mayRun(job *model.Job) bool {
	return !job.Stop && (job.Status != model.JobDead || !job.Type.Finite() || job.IsParent())
}

func firstOf[R any](rows iter.Seq[R]) (first R) {
	for row := range rows {
		return row
	}
	return first
}

func some[R any](rows iter.Seq[R], test func(R) bool) bool {
	for row := range rows {
		if test(row) {
			return true
		}
	}
	return false
}
