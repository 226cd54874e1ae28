package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/table"
)

//go:generate go tool msgp -io=false -tests=false

// The quotas and their usage by name, and the namespaces that name each. A usage of nothing has no row.
var (
	Quotas            = define("quotas", func(q *model.Quota) string { return q.Name }, strings.Compare)
	QuotaUsages       = define("quota-usages", func(u *model.QuotaUsage) string { return u.Name }, strings.Compare)
	namespacesByQuota = table.Where(Namespaces, func(n *model.Namespace) (string, bool) { return n.Quota, n.Quota != "" }, strings.Compare)
)

var _ = []*kind{
	command[*PutQuotas]("quota.put", Operator),
	command[*DeleteQuotas]("quota.delete", Operator),
}

// AllowanceOf returns a namespace's, or nil if it has no quota. One that has yet to be copied to this region allows nothing.
func AllowanceOf(r table.Reader, namespace string) *model.Allowance {
	name := quotaName(Namespaces.Get(r, namespace))
	if name == "" {
		return nil
	}
	allowance := &model.Allowance{Quota: name, Limit: model.Usage{CPU: -1, Cores: -1, MemoryMB: -1, MemoryMaxMB: -1, VariableBytes: -1}, Used: UsageOf(r, name)}
	if quota := Quotas.Get(r, name); quota != nil {
		allowance.Limit = quota.In(Cluster.Get(r).Region)
	}
	return allowance
}

// UsageOf returns what counts against a quota in this region.
func UsageOf(r table.Reader, quota string) model.Usage {
	if usage := QuotaUsages.Get(r, quota); usage != nil {
		return usage.Used
	}
	return model.Usage{}
}

func quotaName(namespace *model.Namespace) string {
	if namespace == nil {
		return ""
	}
	return namespace.Quota
}

// PutQuotas creates or replaces quotas. Lowering one stops nothing.
type PutQuotas struct {
	Quotas   []model.Quota
	IfAbsent bool `msg:",omitempty"` // leave alone those that exist
}

func (c *PutQuotas) apply(tx *Tx) error {
	for _, quota := range c.Quotas {
		if err := quota.Validate(); err != nil {
			return err
		}
		if !c.IfAbsent || Quotas.Get(tx, quota.Name) == nil {
			Quotas.Put(tx, &quota)
		}
	}
	return nil
}

// DeleteQuotas removes quotas that no namespace in this region names.
type DeleteQuotas struct{ Names []string }

// Check returns the refusal that does not depend on what uses them.
func (c *DeleteQuotas) Check(r table.Reader) error {
	for _, name := range c.Names {
		if Quotas.Get(r, name) == nil {
			return model.NotFoundf("quota %q not found", name)
		}
	}
	return nil
}

func (c *DeleteQuotas) apply(tx *Tx) error {
	if err := c.Check(tx); err != nil {
		return err
	}
	for _, name := range c.Names {
		if uses := QuotaUses(tx, name); uses != nil {
			return model.Conflictf("quota %q has %s", name, uses[0])
		}
		Quotas.Delete(tx, name)
	}
	return nil
}

// QuotaUses says what in this region keeps a quota from being deleted.
func QuotaUses(r table.Reader, name string) []string {
	if namespace := namespacesByQuota.First(r, name); namespace != nil {
		return []string{fmt.Sprintf("the namespace %q", namespace.Name)}
	}
	return nil
}

// NamespacesUnder lists the namespaces that name a quota.
func NamespacesUnder(r table.Reader, quota string) []*model.Namespace {
	return namespacesByQuota.List(r, quota)
}

// checkQuotaUnchanged refuses placements that were weighed against another limit than there is now.
func checkQuotaUnchanged(tx *Tx, namespace string, since uint64) error {
	if n := Namespaces.Get(tx, namespace); quotaName(n) != "" {
		if quota := Quotas.Get(tx, n.Quota); n.ModifyIndex > since || quota != nil && quota.ModifyIndex > since {
			return fmt.Errorf("%w: quota %s", ErrStale, n.Quota)
		}
	}
	return nil
}

// admitVariable refuses a write that would take its namespace past its quota.
func admitVariable(tx *Tx, old, v *model.Variable) error {
	if allowance, more := AllowanceOf(tx, v.Namespace), v.Usage().Minus(old.Usage()); !allowance.Allows(more) {
		return model.Invalidf("quota %q, in bytes: %s", allowance.Quota, allowance.Exhausted(more)[0])
	}
	return nil
}

// countUsage keeps up QuotaUsages. A namespace brings what it already uses to its quota, and takes that away again.
func countUsage(tx *Tx) {
	if namespacesByQuota.Len(tx) == 0 && len(Namespaces.Written(tx)) == 0 {
		return
	}
	gains := map[string]model.Usage{}
	for _, change := range Namespaces.Written(tx) {
		if from, to := quotaName(change.Old), quotaName(change.New); from != to {
			used := namespaceUsage(tx, change.Row().Name)
			gains[from], gains[to] = gains[from].Minus(used), gains[to].Plus(used)
		}
	}
	count := func(namespace string, old, now model.Usage) {
		if old != now {
			quota := quotaName(Namespaces.Get(tx, namespace))
			gains[quota] = gains[quota].Plus(now).Minus(old)
		}
	}
	for _, change := range Allocs.Written(tx) {
		count(change.Row().Job.Namespace, change.Old.Usage(), change.New.Usage())
	}
	for _, change := range Variables.Written(tx) {
		count(change.Row().Namespace, change.Old.Usage(), change.New.Usage())
	}
	for _, quota := range slices.Sorted(maps.Keys(gains)) {
		switch used := UsageOf(tx, quota).Plus(gains[quota]); {
		case quota == "" || gains[quota] == model.Usage{}:
		case used == model.Usage{}:
			QuotaUsages.Delete(tx, quota)
		default:
			QuotaUsages.Put(tx, &model.QuotaUsage{Name: quota, Used: used})
		}
	}
}

func namespaceUsage(r table.Reader, name string) (used model.Usage) {
	for alloc := range AllocsByJob.Range(r, InNamespace(name)) {
		used = used.Plus(alloc.Usage())
	}
	for v := range Variables.Range(r, UnderPath(name, "")) {
		used = used.Plus(v.Usage())
	}
	return used
}
