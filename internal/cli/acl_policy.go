package cli

import (
	"errors"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/cli/command"
	"github.com/muster/muster/internal/cli/input"
	"github.com/muster/muster/internal/cli/output"
	"github.com/muster/muster/internal/model"
)

func aclPolicyCommands() []command.Command {
	return []command.Command{
		{Name: "acl policy", Summary: "Manage ACL policies"},
		{
			Name: "acl policy apply", Args: "NAME FILE", Define: remote(aclPolicyApply), Summary: "Create or replace a policy",
			Help: "FILE holds the rules, in HCL or JSON, and - is standard input. The flag -namespace gives the policy to all of that namespace's tasks; -job, -group and -task narrow that.",
		},
		{Name: "acl policy delete", Args: "NAME", Define: deleting((*api.Client).ACLPolicies, "Successfully deleted %s policy!"), Summary: "Delete a policy"},
		{Name: "acl policy info", Args: "NAME", Define: remote(aclPolicyInfo), Summary: "Show a policy"},
		{Name: "acl policy list", Define: remote(aclPolicyList), Summary: "List the policies"},
		{Name: "acl policy self", Define: remote(aclPolicySelf), Summary: "List the policies of the token in use"},
	}
}

func aclPolicyApply(c *remoteCall) func() error {
	var job api.JobACL
	description := c.Flags.String("description", "", "A `text` for people.")
	c.Flags.StringVar(&job.JobID, "job", "", "Give the policy to the tasks of this `job`.")
	c.Flags.StringVar(&job.Group, "group", "", "Give it only to those of this `group`.")
	c.Flags.StringVar(&job.Task, "task", "", "Give it only to this `task`.")
	return func() error {
		file, err := input.ReadSpec(c.Call, c.Args[1])
		if err != nil {
			return err
		}
		policy := &api.ACLPolicy{Name: c.Args[0], Description: *description, Rules: string(file.Text)}
		// NOMAD_NAMESPACE alone must not hand the policy to every task there.
		if job != (api.JobACL{}) || c.Flags.Given("namespace") {
			job.Namespace, policy.JobACL = c.config.Namespace, &job
			if job.Namespace == "" {
				return errors.New("-job, -group and -task need -namespace")
			}
		}
		if _, err := c.api.ACLPolicies().Upsert(policy, nil); err != nil {
			return file.Blame(err)
		}
		if policy.Rules == "" {
			c.Warn(file.Name + " is empty, so the policy allows and denies nothing")
		}
		c.Out.Linef("Successfully wrote %q ACL policy!", policy.Name)
		return nil
	}
}

func aclPolicyInfo(c *remoteCall) func() error {
	show := showing(c, printACLPolicy)
	return func() error { return show.read(c.api.ACLPolicies().Info(c.nameInURL(), nil)) }
}

func aclPolicyList(c *remoteCall) func() error {
	query, format := c.pageFlags(), c.formatFlags()
	return func() error { return printPage(c, format, query, c.api.ACLPolicies().List, aclPolicyTable) }
}

func aclPolicySelf(c *remoteCall) func() error {
	show := showing(c, func(p *output.Printer, policies []*api.ACLPolicyListStub) {
		// A task's identity has policies but is no token, so the error says nothing.
		if token, _, _ := c.api.ACLTokens().Self(nil); token != nil && token.Type == string(model.ManagementToken) {
			p.Linef("This is a management token, which needs no policies")
			return
		}
		aclPolicyTable(p, policies)
	})
	return func() error { return show.read(c.api.ACLPolicies().Self(nil)) }
}

func aclPolicyTable(p *output.Printer, policies []*api.ACLPolicyListStub) {
	if len(policies) == 0 {
		p.Linef("No policies found")
	}
	output.Table(p, policies, func(r *output.Record, policy *api.ACLPolicyListStub) {
		r.Add("Name", policy.Name)
		r.Add("Description", policy.Description)
	})
}

func printACLPolicy(p *output.Printer, policy *api.ACLPolicy) {
	p.Fields(func(r *output.Record) {
		r.Add("Name", policy.Name)
		r.Add("Description", policy.Description)
		r.Add("CreateIndex", policy.CreateIndex)
		r.Add("ModifyIndex", policy.ModifyIndex)
	})
	if job := policy.JobACL; job != nil {
		p.Heading("Associated Workload")
		p.Fields(func(r *output.Record) {
			r.Add("Namespace", job.Namespace)
			r.Add("JobID", job.JobID)
			r.Add("Group", job.Group)
			r.Add("Task", job.Task)
		})
	}
	p.Heading("Rules")
	p.Linef("\n%s", strings.TrimRight(policy.Rules, "\n"))
}
