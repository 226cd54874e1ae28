package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/output"
)

func allocChecks(c *remoteCall) func() error {
	format := c.formatFlags()
	c.verboseFlag()
	return func() error {
		alloc, err := c.findAlloc(c.Args[0])
		if err != nil {
			return err
		}
		checks, err := c.api.Allocations().Checks(alloc.ID, inNamespace(alloc.Namespace))
		if err != nil {
			return err
		}
		return printAs(c, format, checks, printChecks)
	}
}

func printChecks(p *output.Printer, checks api.AllocCheckStatuses) {
	p.Linef("Status of %d Nomad Service Checks", len(checks))
	for _, check := range sortChecks(checks) {
		p.Linef("")
		p.Fields(func(r *output.Record) {
			r.Add("ID", check.ID)
			r.Add("Name", check.Check)
			r.Add("Group", check.Group)
			r.Add("Task", cmp.Or(check.Task, "(group)"))
			r.Add("Service", check.Service)
			if r.Add("Status", check.Status); check.StatusCode != 0 {
				r.Add("StatusCode", check.StatusCode)
			}
			r.Add("Mode", check.Mode)
			r.Add("Timestamp", output.Time(time.Unix(check.Timestamp, 0)))
			r.Add("Output", strings.Join(strings.Fields(check.Output), " "))
		})
	}
}

func sortChecks(checks api.AllocCheckStatuses) []api.AllocCheckStatus {
	return slices.SortedFunc(maps.Values(checks), func(a, b api.AllocCheckStatus) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Check, b.Check), cmp.Compare(a.ID, b.ID))
	})
}

// checkTable is the part of `alloc status` about checks, if the allocation has any.
func (v allocView) checkTable(alloc *api.Allocation) error {
	checks, err := v.api.Allocations().Checks(alloc.ID, inNamespace(alloc.Namespace))
	if len(checks) > 0 {
		v.Out.Heading("Nomad Service Checks:")
		output.Table(v.Out, sortChecks(checks), func(r *output.Record, check api.AllocCheckStatus) {
			r.Add("Service", check.Service)
			r.Add("Task", cmp.Or(check.Task, "(group)"))
			r.Add("Name", check.Check)
			r.Add("Mode", check.Mode)
			r.Add("Status", check.Status)
		})
	}
	return err
}
