package output

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/hashicorp/nomad/api"
)

// Shortfall says how much of a group was not placed, and why.
func Shortfall(group string, m *api.AllocationMetric, indent string) string {
	count := english.Plural(m.CoalescedFailures+1, "allocation", "")
	return fmt.Sprintf("Task Group %q (failed to place %s):\n%s", group, count, Reasons(m, indent))
}

// Reasons lists why nodes were passed over, in the phrases that scripts look for.
func Reasons(m *api.AllocationMetric, indent string) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, indent+"  * "+fmt.Sprintf(format, args...)) }
	each := func(format string, counts map[string]int) {
		for _, key := range Keys(counts) {
			add(format, key, counts[key])
		}
	}
	if m.NodesEvaluated == 0 {
		add("No nodes were eligible for evaluation")
	}
	for _, datacenter := range Keys(m.NodesAvailable) {
		if m.NodesAvailable[datacenter] == 0 {
			add("No nodes are available in datacenter %q", datacenter)
		}
	}
	each("Class %q: %d nodes excluded by filter", m.ClassFiltered)
	each("Constraint %q: %d nodes excluded by filter", m.ConstraintFiltered)
	if m.ConstraintFiltered["missing drivers"] > 0 {
		add("A driver that the group's tasks use is absent or unhealthy there: `node status -verbose NODE` says why")
	}
	if m.NodesExhausted > 0 {
		add("Resources exhausted on %d nodes", m.NodesExhausted)
	}
	each("Class %q exhausted on %d nodes", m.ClassExhausted)
	each("Dimension %q exhausted on %d nodes", m.DimensionExhausted)
	for _, limit := range m.QuotaExhausted {
		add("Quota limit hit %q", limit)
	}
	return strings.Join(lines, "\n")
}
