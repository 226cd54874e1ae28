package cli

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func quotaCommands() []command.Command {
	return []command.Command{
		{Name: "quota", Summary: "Limit what namespaces may use"},
		{
			Name: "quota apply", Args: "FILE", Define: remote(quotaApply), Summary: "Create or update a quota",
			Help: "A FILE of - is standard input. The quota acts once `namespace apply -quota` gives it to a namespace.",
		},
		{Name: "quota delete", Args: "QUOTA", Define: remote(quotaDelete), Summary: "Delete a quota that no namespace has"},
		{Name: "quota init", Args: "[FILE]", Define: quotaInit, Summary: "Write an example quota file"},
		{Name: "quota inspect", Args: "QUOTA", Define: remote(quotaInspect), Summary: "Print a quota and its usage as JSON"},
		{Name: "quota list", Define: remote(quotaList), Summary: "List the quotas"},
		{Name: "quota status", Args: "QUOTA", Define: remote(quotaStatus), Summary: "Show a quota and its usage"},
	}
}

// listQuotas undoes the client's sorting by age.
func (c *remoteCall) listQuotas(query *api.QueryOptions) ([]*api.QuotaSpec, *api.QueryMeta, error) {
	quotas, meta, err := c.api.Quotas().List(query)
	slices.SortFunc(quotas, func(a, b *api.QuotaSpec) int { return strings.Compare(a.Name, b.Name) })
	return quotas, meta, err
}

func (c *remoteCall) findQuota(prefix string) (*api.QuotaSpec, error) {
	return finder[*api.QuotaSpec]{
		noun: "quota", list: c.listQuotas, table: quotaTable,
		id: func(quota *api.QuotaSpec) string { return quota.Name },
	}.find(c, prefix)
}

func quotaTable(p *output.Printer, quotas []*api.QuotaSpec) {
	if len(quotas) == 0 {
		p.Linef("No quotas found")
	}
	output.Table(p, quotas, func(r *output.Record, quota *api.QuotaSpec) {
		r.Add("Name", quota.Name)
		r.Add("Description", quota.Description)
	})
}

func quotaList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.listQuotas, quotaTable) }
}

// A quotaReport is a quota, and by region its usage or why that is not known.
type quotaReport struct {
	Spec              *api.QuotaSpec
	Usages            map[string]*api.QuotaUsage
	UsageLookupErrors map[string]string
}

func (c *remoteCall) reportQuota(quota *api.QuotaSpec) quotaReport {
	report := quotaReport{quota, map[string]*api.QuotaUsage{}, map[string]string{}}
	for _, limit := range quota.Limits {
		usages, _, err := c.api.Quotas().PrefixListUsage(quota.Name, &api.QueryOptions{Region: limit.Region})
		if i := slices.IndexFunc(usages, func(usage *api.QuotaUsage) bool { return usage.Name == quota.Name }); i >= 0 {
			report.Usages[limit.Region] = usages[i]
		} else if err != nil {
			report.UsageLookupErrors[limit.Region] = err.Error()
		}
	}
	return report
}

func quotaInspect(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		quota, err := c.findQuota(c.Args[0])
		if err != nil {
			return err
		}
		return format.Print(c.Out, c.reportQuota(quota))
	}
}

func quotaStatus(c *remoteCall) func() error {
	format := c.formatFlags()
	return func() error {
		quota, err := c.findQuota(c.Args[0])
		if err != nil {
			return err
		}
		return printAs(c, format, quota, func(p *output.Printer, quota *api.QuotaSpec) {
			p.Fields(func(r *output.Record) {
				r.Add("Name", quota.Name)
				r.Add("Description", quota.Description)
				r.Add("Limits", len(quota.Limits))
			})
			c.reportQuota(quota).print(p)
		})
	}
}

func (q quotaReport) print(p *output.Printer) {
	p.Heading("Quota Limits")
	output.Table(p, q.Spec.Limits, func(r *output.Record, limit *api.QuotaLimit) {
		used := orZero(orZero(q.Usages[limit.Region]).Used[base64.StdEncoding.EncodeToString(limit.Hash)]).RegionLimit
		add := func(name string, amount func(api.QuotaResources) int) {
			now, most := "-", "inf"
			if used != nil {
				now = strconv.Itoa(amount(*used))
			}
			if n := amount(orZero(limit.RegionLimit)); n != 0 {
				most = strconv.Itoa(max(n, 0))
			}
			r.Add(name+" Usage", now+" / "+most)
		}
		r.Add("Region", limit.Region)
		add("CPU", func(r api.QuotaResources) int { return orZero(r.CPU) })
		add("Core", func(r api.QuotaResources) int { return orZero(r.Cores) })
		add("Memory", func(r api.QuotaResources) int { return orZero(r.MemoryMB) })
		add("Memory Max", func(r api.QuotaResources) int { return orZero(r.MemoryMaxMB) })
		add("Variables", func(r api.QuotaResources) int { return orZero(r.Storage).VariablesMB })
	})
	for _, region := range output.Keys(q.UsageLookupErrors) {
		p.Styledf(output.Yellow, "The usage in region %q is not known: %s", region, q.UsageLookupErrors[region])
	}
}

func quotaApply(c *remoteCall) func() error {
	asJSON := c.Flags.Bool("json", false, "Read the file as JSON, in the form that the API takes.")
	return func() error {
		quota, err := readQuota(c.Call, c.Args[0], *asJSON)
		if err != nil {
			return err
		}
		if _, err := c.api.Quotas().Register(&quota, nil); err != nil {
			return fmt.Errorf("applying quota %q: %w", quota.Name, err)
		}
		c.Out.Linef("Successfully applied quota specification %q!", quota.Name)
		regions, _ := c.api.Regions().List() // only for the warning
		for _, limit := range quota.Limits {
			if len(regions) > 0 && !slices.Contains(regions, limit.Region) {
				c.Warn(fmt.Sprintf("no region is named %q, so its limit does nothing; there are: %s", limit.Region, strings.Join(regions, ", ")))
			}
		}
		return nil
	}
}

func quotaDelete(c *remoteCall) func() error {
	return func() error {
		if _, err := c.api.Quotas().Delete(c.nameInURL(), nil); err != nil {
			return fmt.Errorf("deleting quota %q: %w", c.Args[0], err)
		}
		c.Out.Linef("Successfully deleted quota %q!", c.Args[0])
		return nil
	}
}
