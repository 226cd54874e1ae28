package consulcli

import (
	"cmp"
	"errors"
	"strings"

	consul "github.com/hashicorp/consul/api"
)

// privileges are the lists that a token and a role both have.
type privileges struct {
	policies  *[]*consul.ACLLink
	services  *[]*consul.ACLServiceIdentity
	nodes     *[]*consul.ACLNodeIdentity
	templated *[]*consul.ACLTemplatedPolicy
}

// assign adds the values to a list, or else puts them in its place if there are any.
func assign[T any](list *[]T, values []T, add bool) {
	if !add && len(values) > 0 {
		*list = nil
	}
	*list = append(*list, values...)
}

// linkFlags defines NAME-id and NAME-name, and returns what reads them.
func (c *remoteCall) linkFlags(flagName, usage string, complete func(prefix, name string) (string, error)) func() ([]*consul.ACLLink, error) {
	ids := c.Flags.List(flagName+"-id", usage+" with this `ID`; repeatable.")
	names := c.Flags.List(flagName+"-name", usage+" with this `name`; repeatable.")
	return func() (links []*consul.ACLLink, _ error) {
		for _, prefix := range *ids {
			id, err := complete(prefix, "")
			if err != nil {
				return nil, err
			}
			links = append(links, &consul.ACLLink{ID: id})
		}
		for _, name := range *names {
			links = append(links, &consul.ACLLink{Name: name})
		}
		return links, nil
	}
}

// privilegeFlags defines flags whose names start with prefix, and returns what applies them.
func (c *remoteCall) privilegeFlags(prefix, verb string) func(to privileges, add bool) error {
	policies := c.linkFlags(prefix+"policy", verb+" the policy", c.policyID)
	var services []*consul.ACLServiceIdentity
	c.Flags.Func(prefix+"service-identity", verb+" the identity of `SERVICE[:DATACENTER,...]`; repeatable.", func(text string) error {
		name, datacenters := cutDatacenters(text)
		services = append(services, &consul.ACLServiceIdentity{ServiceName: name, Datacenters: datacenters})
		return nil
	})
	var nodes []*consul.ACLNodeIdentity
	c.Flags.Func(prefix+"node-identity", verb+" the identity of `NODE:DATACENTER`; repeatable.", func(text string) error {
		name, datacenters := cutDatacenters(text)
		if len(datacenters) != 1 {
			return errors.New("want NODE:DATACENTER")
		}
		nodes = append(nodes, &consul.ACLNodeIdentity{NodeName: name, Datacenter: datacenters[0]})
		return nil
	})
	template := c.Flags.String(prefix+"templated-policy", "", verb+" this templated `policy`, such as builtin/dns.")
	if prefix == "" {
		c.Flags.String("var", "", "Make the templated policy out for `name:NAME`.")
	}
	return func(to privileges, add bool) error {
		if *template != "" {
			templated := &consul.ACLTemplatedPolicy{TemplateName: *template}
			if variable := c.Flags.Lookup("var").Value.String(); variable != "" {
				name, ok := strings.CutPrefix(variable, "name:")
				if !ok {
					return errors.New("write -var as name:NAME")
				}
				templated.TemplateVariables = &consul.ACLTemplatedPolicyVariables{Name: name}
			}
			assign(to.templated, []*consul.ACLTemplatedPolicy{templated}, add)
		}
		links, err := policies()
		assign(to.policies, links, add)
		assign(to.services, services, add)
		assign(to.nodes, nodes, add)
		return err
	}
}

func cutDatacenters(text string) (name string, datacenters []string) {
	name, list, found := strings.Cut(text, ":")
	if found {
		datacenters = strings.Split(list, ",")
	}
	return name, datacenters
}

// section prints a list under its title, unless it is empty.
func section[T any](p *aclPrinter, indent, title string, items []T, line func(T) string) {
	if len(items) > 0 {
		p.Out.Linef("%s%s:", indent, title)
	}
	for _, item := range items {
		p.Out.Linef("%s   %s", indent, line(item))
	}
}

func (p *aclPrinter) privileges(indent string, of privileges, roles []*consul.ACLLink) {
	link := func(l *consul.ACLLink) string { return l.ID + " - " + l.Name }
	in := func(datacenters []string) string {
		return " (Datacenters: " + cmp.Or(strings.Join(datacenters, ", "), "all") + ")"
	}
	section(p, indent, "Policies", *of.policies, link)
	section(p, indent, "Roles", roles, link)
	section(p, indent, "Service Identities", *of.services, func(s *consul.ACLServiceIdentity) string { return s.ServiceName + in(s.Datacenters) })
	section(p, indent, "Node Identities", *of.nodes, func(n *consul.ACLNodeIdentity) string { return n.NodeName + " (Datacenter: " + n.Datacenter + ")" })
	section(p, indent, "Templated Policies", *of.templated, func(t *consul.ACLTemplatedPolicy) string {
		if t.TemplateVariables != nil {
			return t.TemplateName + " for " + t.TemplateVariables.Name + in(t.Datacenters)
		}
		return t.TemplateName + in(t.Datacenters)
	})
}
