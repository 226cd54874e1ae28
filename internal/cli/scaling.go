package cli

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/output"
)

func scalingCommands() []command.Command {
	return []command.Command{
		{Name: "scaling", Summary: "Examine how jobs may be scaled"},
		{Name: "scaling policy", Summary: "Examine the scaling blocks of jobs"},
		{Name: "scaling policy info", Args: "[POLICY]", Define: remote(policyInfo), Summary: "Show a scaling policy"},
		{Name: "scaling policy list", Define: remote(policyList), Summary: "List the scaling policies"},
	}
}

func policyList(c *remoteCall) func() error {
	query, format := &api.QueryOptions{Params: map[string]string{}}, c.formatFlags()
	c.paramFlag(query, "job", "List only those of the job with this `ID`.")
	c.paramFlag(query, "type", "List only those of this `type`.")
	c.verboseFlag()
	return func() error { return printPage(c, format, query, c.api.Scaling().ListPolicies, c.policyTable) }
}

func (c *remoteCall) policyTable(p *output.Printer, policies []*api.ScalingPolicyListStub) {
	if len(policies) == 0 {
		p.Linef("No policies found")
	}
	output.Table(p, policies, func(r *output.Record, policy *api.ScalingPolicyListStub) {
		r.Add("ID", c.id(policy.ID))
		r.Add("Enabled", policy.Enabled)
		r.Add("Type", policy.Type)
		r.Add("Target", policyTarget(policy.Target))
	})
}

func policyInfo(c *remoteCall) func() error {
	format := c.formatFlags()
	c.verboseFlag()
	return func() error {
		if len(c.Args) == 0 {
			return printList(c, format, c.api.Scaling().ListPolicies)
		}
		stub, err := finder[*api.ScalingPolicyListStub]{
			noun: "scaling policy", uuid: true, list: c.api.Scaling().ListPolicies, table: c.policyTable,
			id: func(policy *api.ScalingPolicyListStub) string { return policy.ID },
		}.find(c, c.Args[0])
		if err != nil {
			return err
		}
		policy, _, err := c.api.Scaling().GetPolicy(stub.ID, inNamespace(stub.Target["Namespace"]))
		if err != nil {
			return err
		}
		if format.Chosen() {
			return format.Print(c.Out, policy)
		}
		c.Out.Fields(func(r *output.Record) {
			r.Add("ID", c.id(policy.ID))
			r.Add("Enabled", orZero(policy.Enabled))
			r.Add("Target", policyTarget(policy.Target))
			r.Add("Min", orZero(policy.Min))
			r.Add("Max", orZero(policy.Max))
		})
		c.Out.Heading("Policy:")
		if len(policy.Policy) == 0 {
			c.Out.Linef("<empty>")
			return nil
		}
		return c.Out.JSON(policy.Policy)
	}
}

// policyTarget names what a policy scales, from the widest part to the narrowest.
func policyTarget(target map[string]string) string {
	wide := []string{"Namespace", "Job", "Group"}
	rest := slices.DeleteFunc(output.Keys(target), func(key string) bool { return slices.Contains(wide, key) })
	var parts []string
	for _, key := range append(wide, rest...) {
		if value, ok := target[key]; ok {
			parts = append(parts, key+":"+value)
		}
	}
	return strings.Join(parts, ",")
}
