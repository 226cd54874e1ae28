// Package services turns a job's service blocks into what a node registers and probes.
package services

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/state"
	"github.com/muster/muster/internal/node/taskenv"
)

// maxBytes bounds one registration, since each report of its allocation takes it through the servers' log.
const maxBytes = 64 << 10

// An Owner is a task or a group that has service blocks.
type Owner struct {
	Alloc *model.Alloc
	Task  *model.Task // nil for the group
	Env   *taskenv.Env
	Addresses
}

// Resolve returns a service for each of the owner's blocks, with its checks as yet unprobed.
func (o Owner) Resolve() (resolved []state.Service) {
	blocks := o.Alloc.TaskGroup().Services
	if o.Task != nil {
		blocks = o.Task.Services
	}
	taken := map[string]bool{}
	for _, block := range blocks {
		service, err := o.service(block)
		r := service.Registration
		switch id := r.ID(o.Alloc); {
		case err != nil:
		case !model.IsServiceName(r.Name):
			err = fmt.Errorf("its name comes to %.100q, which is not at most 63 letters, digits and inner dashes", r.Name)
		case taken[id]:
			err = fmt.Errorf("another has the name %q and the same port", r.Name)
		case r.Msgsize() > maxBytes:
			err = fmt.Errorf("its tags and meta are over the limit of %d KiB", maxBytes>>10)
		default:
			taken[id] = true
		}
		if err != nil {
			service = state.Service{
				Registration: model.Registration{Task: r.Task},
				Fault:        fmt.Sprintf("Service %q is not registered: %v", block.Name, err),
			}
		}
		service.Version = o.Alloc.Job.JobModifyIndex
		resolved = append(resolved, service)
	}
	return resolved
}

func (o Owner) service(block *api.Service) (service state.Service, err error) {
	r := &service.Registration
	*r = model.Registration{
		Name: o.Env.Text(block.Name), Provider: model.Provider(block.Provider), Kind: block.Kind, PortLabel: o.Env.Text(block.PortLabel),
		Tags: o.list(block.Tags), Meta: o.pairs(block.Meta), TaggedAddresses: o.pairs(block.TaggedAddresses), EnableTagOverride: block.EnableTagOverride,
	}
	if o.Task != nil {
		r.Task = o.Task.Name
	}
	if o.Alloc.Canary {
		r.CanaryTags, r.CanaryMeta = o.list(block.CanaryTags), o.pairs(block.CanaryMeta)
	}
	if block.Weights != nil {
		r.PassingWeight, r.WarningWeight = block.Weights.Passing, block.Weights.Warning
	}
	if r.Address, r.Port, err = o.locate(block.AddressMode, o.Env.Text(block.Address), r.PortLabel); err != nil {
		return service, err
	}
	if r.Native = block.Connect != nil && block.Connect.Native; model.HasSidecar(block) {
		if r.Sidecar, err = o.describeSidecar(block, r); err != nil {
			return service, err
		}
	}
	for _, definition := range block.Checks {
		check, err := o.check(block, r, definition)
		if err != nil {
			return service, fmt.Errorf("check %q: %w", definition.Name, err)
		}
		if !slices.ContainsFunc(service.Checks, func(twin state.Check) bool { return twin.State.Key == check.State.Key }) {
			service.Checks = append(service.Checks, check)
		}
	}
	return service, nil
}

func (o Owner) check(block *api.Service, r *model.Registration, d api.ServiceCheck) (check state.Check, err error) {
	for _, text := range []*string{
		&d.Name, &d.Command, &d.Path, &d.Protocol, &d.PortLabel, &d.Method, &d.Body, &d.GRPCService, &d.TLSServerName, &d.Notes,
	} {
		*text = o.Env.Text(*text)
	}
	d.Type, d.Args, d.TaskName = strings.ToLower(d.Type), o.list(d.Args), cmp.Or(d.TaskName, block.TaskName)
	header := map[string][]string{}
	for name, values := range d.Header {
		header[o.Env.Text(name)] = o.list(values)
	}
	d.Header = header
	if d.Type != script {
		mode, address := cmp.Or(d.AddressMode, "host"), ""
		if d.AddressMode == "" {
			address = o.Env.Text(block.Address)
		}
		host, port, err := o.locate(mode, address, cmp.Or(d.PortLabel, r.PortLabel))
		if err != nil {
			return check, err
		}
		check.Address = net.JoinHostPort(host, strconv.Itoa(port))
	}
	check.Definition = state.Definition{ServiceCheck: d}
	identity, err := check.Definition.MarshalMsg([]byte(r.ID(o.Alloc) + check.Address))
	if len(identity) > maxBytes {
		return check, fmt.Errorf("it is over the limit of %d KiB", maxBytes>>10)
	}
	check.State = model.CheckState{
		Key: fmt.Sprintf("%.8x", sha256.Sum256(identity)), Name: d.Name, Type: d.Type, Notes: d.Notes,
		Interval: d.Interval, Timeout: d.Timeout, Readiness: d.OnUpdate == api.OnUpdateIgnore,
	}
	Reset(&check, 0)
	return check, err
}

func (o Owner) list(texts []string) (resolved []string) {
	for _, text := range texts {
		resolved = append(resolved, o.Env.Text(text))
	}
	return resolved
}

func (o Owner) pairs(texts map[string]string) map[string]string {
	if len(texts) == 0 {
		return nil
	}
	resolved := make(map[string]string, len(texts))
	for key, value := range texts {
		resolved[o.Env.Text(key)] = o.Env.Text(value)
	}
	return resolved
}
