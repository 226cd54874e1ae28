package validate

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// A serviceScope is what the services of one group can refer to.
type serviceScope struct {
	group *model.TaskGroup
	task  *model.Task // nil for the group's own services
	ports map[string]bool
	tasks map[string]bool

	sidecars *set[string] // their ports
	bindings *set[binding]
}

func (c *checker) services(g *model.TaskGroup, ports map[string]bool) {
	var (
		in       = serviceScope{group: g, ports: ports, sidecars: new(set[string]), bindings: new(set[binding])}
		seen     set[[3]string]
		provider string
	)
	check := func(services []*api.Service, owner string) {
		for _, s := range services {
			if in.tasks == nil {
				in.tasks = map[string]bool{}
				for _, task := range g.Tasks {
					in.tasks[task.Name] = true
				}
			}
			c.must(seen.add([3]string{owner, s.Name, s.PortLabel}), s, "service %q is duplicate: another has this name and port", s.Name)
			provider = cmp.Or(provider, s.Provider)
			c.must(s.Provider == provider, s, "Multiple service providers used: task group services must use the same provider")
			c.service(in, s)
		}
	}
	check(g.Services, "")
	for _, in.task = range g.Tasks {
		check(in.task.Services, in.task.Name)
	}
}

func (c *checker) service(in serviceScope, s *api.Service) {
	c.must(isServiceName(s.Name), &s.Name, "Service name must be valid per RFC 1123, of at most 63 letters, digits and inner dashes: %q", s.Name)
	c.oneOf(&s.Provider, "Invalid service provider", "consul", "nomad")
	c.oneOf(&s.AddressMode, "Invalid service address_mode", "auto", "host", "driver", "alloc", "alloc_ipv6")
	c.oneOf(&s.OnUpdate, "Invalid on_update", "require_healthy", "ignore_warnings", "ignore")
	c.must(s.Address == "" || s.AddressMode == "auto", s, `Service address_mode must be "auto" if address is set`)
	c.reach(in, &s.PortLabel, s.AddressMode)
	c.advise(func() { c.taskName(in, &s.TaskName) })
	if s.Connect != nil {
		c.connect(in, s)
	}
	for i := range s.Checks {
		c.check(in, s, &s.Checks[i])
	}
}

// isServiceName takes each ${...} for a letter, since only the node knows its value.
func isServiceName(name string) bool {
	if len(name) > MaxNameLength {
		return false
	}
	for {
		before, rest, _ := strings.Cut(name, "${")
		_, after, found := strings.Cut(rest, "}")
		if !found {
			return model.IsServiceName(name)
		}
		name = before + "x" + after
	}
}

// reach checks the port and address mode of a service or a check.
func (c *checker) reach(in serviceScope, label *string, mode string) {
	if in.task == nil && mode == "driver" {
		c.warn(label, `address_mode "driver" works only in a task's service`)
	}
	c.must(in.task == nil || !strings.HasPrefix(mode, "alloc"), label, "address_mode %q works only in a group's service", mode)
	if *label == "" || in.ports[*label] {
		return
	}
	if _, err := strconv.ParseUint(*label, 10, 16); err == nil && (in.task == nil || mode == "driver") {
		return
	}
	hint := c.suggest(*label, maps.Keys(in.ports))
	if in.task != nil {
		c.fail(label, "port label %q does not exist%s", *label, hint)
	} else if !strings.HasPrefix(*label, "connect-") && !strings.Contains(*label, "${") { // only the node knows these
		c.warn(label, "port label %q does not exist%s", *label, hint) // Nomad accepts the job too
	}
}

func (c *checker) taskName(in serviceScope, name *string) {
	if *name != "" && !in.tasks[*name] && !strings.HasPrefix(*name, "connect-") {
		c.fail(name, "refers to non-existent task %q%s", *name, c.suggest(*name, maps.Keys(in.tasks)))
	}
}

func (c *checker) check(in serviceScope, s *api.Service, check *api.ServiceCheck) {
	if s.Provider == "nomad" {
		c.oneOf(&check.Type, "invalid check type", "tcp", "http")
		c.must(check.OnUpdate != "ignore_warnings", check, "on_update may only be set to ignore_warnings for Consul service checks")
		c.must(check.SuccessBeforePassing+check.FailuresBeforeCritical+check.FailuresBeforeWarning == 0, check,
			"success_before_passing and failures_before_* may only be set for Consul service checks")
	} else if !slices.Contains([]string{"tcp", "http", "grpc", "script"}, strings.ToLower(check.Type)) {
		c.oneOf(&check.Type, "invalid check type", "tcp", "http", "grpc", "script")
	}
	switch kind := strings.ToLower(check.Type); kind {
	case "script":
		c.must(check.Command != "", check, "script type must have a valid script path")
		c.must(check.TaskName != "" || s.TaskName != "", check, "a script check of a group's service must specify task parameter")
	case "http", "tcp", "grpc":
		c.must(check.PortLabel != "" || s.PortLabel != "", check, "check requires a port but neither check nor service %q have a port", s.Name)
		if kind == "http" {
			target, err := url.Parse(check.Path)
			c.must(check.Path != "", check, "http type must have http path")
			c.must(strings.Contains(check.Path, "${") || err == nil && !target.IsAbs(), &check.Path, "http type must have relative http path, not %q", check.Path)
		}
	}
	c.atLeast(&check.Interval, "check interval", time.Second)
	c.atLeast(&check.Timeout, "check timeout", time.Second)
	c.oneOf(&check.InitialStatus, "invalid initial check state", "", "passing", "warning", "critical")
	c.oneOf(&check.AddressMode, "invalid check address_mode", "", "host", "driver", "alloc", "alloc_ipv6")
	c.oneOf(&check.OnUpdate, "Invalid on_update", "require_healthy", "ignore_warnings", "ignore")
	c.must(!check.Expose || s.Connect != nil, &check.Expose, "only the checks of a Connect service can be exposed")
	c.reach(in, &check.PortLabel, check.AddressMode)
	if check.TaskName != s.TaskName {
		c.taskName(in, &check.TaskName)
	}
	if restart := check.CheckRestart; restart != nil {
		c.must(restart.Limit >= 0 && *restart.Grace >= 0, check, "check_restart's limit and grace must be greater than or equal to 0")
		c.must(check.OnUpdate != "ignore" || restart.Limit == 0, check, `on_update value "ignore" is not compatible with check_restart`)
	}
}
