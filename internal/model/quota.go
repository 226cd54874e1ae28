package model

import (
	"cmp"
	"fmt"
	"slices"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:ignore Allowance

// A Quota bounds what the namespaces that name it may use together.
type Quota struct {
	Name        string
	Description string
	Limits      []QuotaLimit
	Stamp
}

// A QuotaLimit is a quota's part in one region. In Most, 0 is no limit and a negative number allows nothing.
type QuotaLimit struct {
	Region string
	Most   Usage
}

// A Usage is an amount of each thing that a quota can limit.
type Usage struct {
	CPU, Cores, MemoryMB, MemoryMaxMB, VariableBytes int64
}

// A QuotaUsage is what counts against a quota in this region.
type QuotaUsage struct {
	Name string
	Used Usage
	Stamp
}

// In returns a region's limit. A region that the quota does not name has none.
func (q *Quota) In(region string) Usage {
	for _, limit := range q.Limits {
		if limit.Region == region {
			return limit.Most
		}
	}
	return Usage{}
}

// Validate refuses a quota that cannot be written.
func (q *Quota) Validate() error {
	if !isName(q.Name, "-") {
		return Invalidf("invalid name %q. A quota's has 1 to 128 letters, digits and hyphens", q.Name)
	}
	if err := cmp.Or(checkSize(q.Description, q.Msgsize()), q.validateLimits()); err != nil {
		return Invalidf("quota %q: %w", q.Name, err)
	}
	return nil
}

func (q *Quota) validateLimits() error {
	if len(q.Limits) == 0 {
		return Invalidf("it needs at least one limit")
	}
	seen := map[string]bool{}
	for _, limit := range q.Limits {
		switch {
		case limit.Region == "":
			return Invalidf("each limit needs a region")
		case seen[limit.Region]:
			return Invalidf("region %q has two limits", limit.Region)
		}
		seen[limit.Region] = true
	}
	return nil
}

// Plus returns the sum.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.CPU + v.CPU, u.Cores + v.Cores, u.MemoryMB + v.MemoryMB, u.MemoryMaxMB + v.MemoryMaxMB, u.VariableBytes + v.VariableBytes}
}

// Minus returns the difference.
func (u Usage) Minus(v Usage) Usage {
	return u.Plus(Usage{-v.CPU, -v.Cores, -v.MemoryMB, -v.MemoryMaxMB, -v.VariableBytes})
}

// unboundedMemory is what a task counts for whose memory_max is unlimited: more than any sane quota.
const unboundedMemory = 1 << 31

// Usage is what one allocation of the group counts against a quota.
func (g *TaskGroup) Usage(oversubscribed bool) (u Usage) {
	for _, task := range g.Tasks {
		r := &task.Resources
		most := int64(r.MemoryMB)
		if oversubscribed && r.MemoryMaxMB < 0 {
			most = unboundedMemory
		} else if oversubscribed {
			most = max(most, int64(r.MemoryMaxMB))
		}
		u = u.Plus(Usage{CPU: int64(r.CPU), Cores: int64(r.Cores), MemoryMB: int64(r.MemoryMB + r.SecretsMB), MemoryMaxMB: most + int64(r.SecretsMB)})
	}
	return u
}

// Usage is what an allocation counts against a quota, which is nothing unless it is live. It may be nil.
func (a *Alloc) Usage() Usage {
	if a == nil || !a.Live() {
		return Usage{}
	}
	return a.TaskGroup().Usage(a.Oversubscribed)
}

// Usage is what a variable counts against a quota. It may be nil.
func (v *Variable) Usage() Usage {
	if v == nil {
		return Usage{}
	}
	return Usage{VariableBytes: int64(len(v.Ciphertext))}
}

// An Allowance is a namespace's quota as it stands in this region.
type Allowance struct {
	Quota       string
	Limit, Used Usage
}

type dimension struct {
	name              string
	limit, used, more int64
}

// passed allows a change that adds nothing, so work that is over a lowered limit can still be updated and moved.
func (d dimension) passed() bool { return d.limit != 0 && d.more > 0 && d.used+d.more > d.limit }

func (a *Allowance) dimensions(more Usage) []dimension {
	return []dimension{
		{"cpu", a.Limit.CPU, a.Used.CPU, more.CPU},
		{"cores", a.Limit.Cores, a.Used.Cores, more.Cores},
		{"memory", a.Limit.MemoryMB, a.Used.MemoryMB, more.MemoryMB},
		{"memory_max", a.Limit.MemoryMaxMB, a.Used.MemoryMaxMB, more.MemoryMaxMB},
		{"variables", a.Limit.VariableBytes, a.Used.VariableBytes, more.VariableBytes},
	}
}

// Allows reports whether usage may change by so much. A nil allowance allows all.
func (a *Allowance) Allows(more Usage) bool {
	return a == nil || !slices.ContainsFunc(a.dimensions(more), dimension.passed)
}

// Exhausted says which limits such a change would pass, in the words that scripts look for.
func (a *Allowance) Exhausted(more Usage) (reasons []string) {
	for _, d := range a.dimensions(more) {
		if d.passed() {
			reasons = append(reasons, fmt.Sprintf("%s exhausted (%d needed > %d limit)", d.name, d.used+d.more, max(d.limit, 0)))
		}
	}
	return reasons
}
