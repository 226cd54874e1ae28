package why

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
)

// A draft is a copy of a job and its group that an edit may change, down to the tasks' own fields.
type draft struct {
	spec  model.JobSpec
	group model.TaskGroup
}

// An edit is one change that an author could make.
type edit struct {
	advice string
	apply  func(*draft)
}

// fits reports whether the placer finds a node for all of the group after the edits.
func (b blockage) fits(edits ...edit) bool {
	d := draft{b.Job.JobSpec, *b.group}
	d.group.Tasks = nil
	for _, task := range b.group.Tasks {
		d.group.Tasks = append(d.group.Tasks, new(*task))
	}
	for _, e := range edits {
		e.apply(&d)
	}
	return b.trial.Fits(&d.spec, &d.group)
}

// remedy returns the first change, from the smallest, that is found to work when it is tried.
func (b blockage) remedy() string {
	if advice := b.reopen(); advice != "" {
		return advice
	}
	edits := slices.Concat(b.freePorts(), b.dropConstraints(), b.widen())
	if shrunk := b.shrink(); shrunk != "" {
		return sentence(shrunk) + b.otherwise()
	}
	for _, e := range edits {
		if b.fits(e) {
			return sentence(e.advice)
		}
	}
	for i, first := range edits {
		if shrunk := b.shrink(first); shrunk != "" {
			return sentence(first.advice + ", and " + shrunk)
		}
		for _, second := range edits[i+1:] {
			if b.fits(first, second) {
				return sentence(first.advice + ", and " + second.advice)
			}
		}
	}
	return b.lastResort()
}

func sentence(words string) string { return strings.ToUpper(words[:1]) + words[1:] + "." }

// reopen looks for nodes that would do if they took work: first the ineligible, then those that are down.
func (b blockage) reopen() string {
	for _, ready := range []bool{true, false} {
		var closed []*model.Node
		for node := range store.Nodes.All(b.State) {
			if !node.Schedulable() && node.DrainStrategy == nil && (node.Status == model.NodeReady) == ready {
				closed = append(closed, node)
				open := *node
				open.Status, open.SchedulingEligibility = model.NodeReady, model.Eligible
				b.trial.SetNode(&open)
			}
		}
		if len(closed) == 0 {
			continue
		}
		fits, suited := b.fits(), b.trial.Group(b.group).Targets()
		var names []string
		for _, node := range closed {
			if b.trial.SetNode(node); slices.Contains(suited, node.ID) {
				names = append(names, node.Name)
			}
		}
		slices.Sort(names)
		which := english.Plural(len(names), "node", "")
		if b.SeesNodes {
			which = some(names)
		}
		switch {
		case !fits || len(names) == 0:
		case ready:
			return fmt.Sprintf("Make %s eligible again, with `muster node eligibility -enable NODE`.", which)
		default:
			return fmt.Sprintf("Bring back %s, which the servers do not hear from.", which)
		}
	}
	return ""
}

// A resource is one that is shared out by quantity.
type resource struct {
	name, unit string
	least      int
	of         func(model.Capacity) int64
	in         func(*model.TaskGroup, *model.Task) *int
}

var resources = []resource{
	{"memory", "MiB", 10, func(c model.Capacity) int64 { return c.MemoryMB }, func(_ *model.TaskGroup, t *model.Task) *int { return &t.Resources.MemoryMB }},
	{"cpu", "MHz", 1, func(c model.Capacity) int64 { return c.CPU }, func(_ *model.TaskGroup, t *model.Task) *int { return &t.Resources.CPU }},
	{"cores", "", 1, nil, func(_ *model.TaskGroup, t *model.Task) *int { return &t.Resources.Cores }},
	{"disk", "MiB", 10, func(c model.Capacity) int64 { return c.DiskMB }, func(g *model.TaskGroup, _ *model.Task) *int { return &g.EphemeralDisk.SizeMB }},
}

// shrink finds the most of one resource that the task which asks for most of it could have.
func (b blockage) shrink(first ...edit) string {
	for _, r := range resources {
		largest := 0
		for i, task := range b.group.Tasks {
			if *r.in(b.group, task) > *r.in(b.group, b.group.Tasks[largest]) {
				largest = i
			}
		}
		asked := *r.in(b.group, b.group.Tasks[largest])
		fitsWith := func(amount int) bool {
			return b.fits(append(first, edit{apply: func(d *draft) { *r.in(&d.group, d.group.Tasks[largest]) = amount }})...)
		}
		if asked <= r.least || !fitsWith(r.least) {
			continue
		}
		most := r.least + sort.Search(asked-r.least, func(n int) bool { return !fitsWith(r.least + n + 1) })
		what := fmt.Sprintf("the %s of task %q", r.name, b.group.Tasks[largest].Name)
		if r.name == "disk" {
			what = "the size of ephemeral_disk"
		}
		return strings.TrimSpace(fmt.Sprintf("lower %s from %d to %d %s", what, asked, most, r.unit))
	}
	return ""
}

func (b blockage) freePorts() (edits []edit) {
	var static []string
	for port := range b.group.Ports() {
		if port.Value != 0 && b.shortfall.DimensionExhausted[fmt.Sprintf("network: reserved port collision %s=%d", port.Label, port.Value)] > 0 {
			static = append(static, port.Label)
		}
	}
	if static == nil {
		return nil
	}
	free := func(networks []model.Network) []model.Network {
		networks = slices.Clone(networks)
		for i := range networks {
			networks[i].ReservedPorts = slices.Clone(networks[i].ReservedPorts)
			for j, port := range networks[i].ReservedPorts {
				if slices.Contains(static, port.Label) {
					networks[i].ReservedPorts[j].Value = 0
				}
			}
		}
		return networks
	}
	return []edit{{"remove `static` from the port " + some(quoted(static)), func(d *draft) {
		d.group.Networks = free(d.group.Networks)
		for _, task := range d.group.Tasks {
			task.Resources.Networks = free(task.Resources.Networks)
		}
	}}}
}

// maxConstraints bounds the pairs that are tried.
const maxConstraints = 8

func (b blockage) dropConstraints() (edits []edit) {
	all := slices.Concat(b.Job.Constraints, b.group.Constraints)
	for _, task := range b.group.Tasks {
		all = append(all, task.Constraints...)
	}
	for i, c := range all[:min(len(all), maxConstraints)] {
		if slices.Index(all, c) < i {
			continue
		}
		without := func(list []model.Constraint) []model.Constraint {
			return slices.DeleteFunc(slices.Clone(list), func(other model.Constraint) bool { return other == c })
		}
		edits = append(edits, edit{"loosen or remove the constraint " + c.String() + b.values(c), func(d *draft) {
			d.spec.Constraints, d.group.Constraints = without(d.spec.Constraints), without(d.group.Constraints)
			for _, task := range d.group.Tasks {
				task.Constraints = without(task.Constraints)
			}
		}})
	}
	return edits
}

// values says what the nodes have of the property that a constraint tests.
func (b blockage) values(c model.Constraint) string {
	if !b.SeesNodes || !strings.HasPrefix(c.LTarget, "${") {
		return ""
	}
	values := b.census(func(node *model.Node) (string, bool) { return node.Resolve(c.LTarget) })
	if len(values) == 0 {
		return " (no node sets it)"
	}
	return " (nodes have " + some(quoted(values)) + ")"
}

// census lists the values of a property among the nodes that take work, commonest first.
func (b blockage) census(property func(*model.Node) (string, bool)) []string {
	counts := map[string]int{}
	for node := range store.Nodes.All(b.State) {
		if value, set := property(node); set && node.Schedulable() {
			counts[value]++
		}
	}
	return commonest(counts)
}

// widen offers other datacenters and pools.
func (b blockage) widen() (edits []edit) {
	if !slices.Contains(b.Job.Datacenters, "*") {
		edits = append(edits, edit{`set datacenters = ["*"]`, func(d *draft) { d.spec.Datacenters = []string{"*"} }})
	}
	if !b.SeesNodes {
		return edits
	}
	pools := b.census(func(node *model.Node) (string, bool) { return node.NodePool, node.NodePool != b.Job.NodePool })
	for _, pool := range pools[:min(len(pools), 3)] {
		moved := b.Job.JobSpec
		if moved.NodePool = pool; store.Namespaces.Get(b.State, moved.Namespace).Admit(&moved) == nil {
			edits = append(edits, edit{fmt.Sprintf("set node_pool = %q", pool), func(d *draft) { d.spec.NodePool = pool }})
		}
	}
	return edits
}

// otherwise offers the count that fits as the job is.
func (b blockage) otherwise() string {
	if placed := b.group.Count - b.queued; placed > 0 && b.Job.Type == model.Service && b.fits(edit{apply: func(d *draft) { d.group.Count = placed }}) {
		return fmt.Sprintf(" Or lower count to %d.", placed)
	}
	return ""
}

// lastResort is for what no edit of the job can mend.
func (b blockage) lastResort() string {
	if b.shortfall.ConstraintFiltered["missing drivers"] == b.shortfall.NodesEvaluated && b.shortfall.NodesEvaluated > 0 {
		drivers := b.scarceDrivers()
		advice := fmt.Sprintf("Enable or mend the %s driver on a node.", english.WordSeries(drivers, "and"))
		for _, driver := range drivers {
			said := b.census(func(node *model.Node) (string, bool) {
				return node.Drivers[driver].HealthDescription, !node.Drivers[driver].Healthy && node.Drivers[driver].HealthDescription != ""
			})
			if len(said) > 0 && b.SeesNodes {
				advice += fmt.Sprintf(" Nodes say of %s: %q.", driver, said[0])
			}
		}
		return advice
	}
	demand := b.group.Demand()
	advice := fmt.Sprintf("Add nodes to the pool %q with room for %d more of %d MHz and %d MiB", b.Job.NodePool, max(b.queued, 1), demand.CPU, demand.MemoryMB)
	if unmet := slices.Sorted(maps.Keys(b.shortfall.ConstraintFiltered)); len(unmet) > 0 {
		advice += ", that do not fail on " + strings.Join(unmet, "; ")
	}
	return advice + "." + b.otherwise()
}
