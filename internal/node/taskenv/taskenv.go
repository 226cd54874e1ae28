// Package taskenv builds a task's environment, and resolves the ${...} that a job leaves for the node.
package taskenv

import (
	"cmp"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node/allocdir"
)

// A Host is what a node adds to the environment of every task.
type Host struct {
	Node      func() *model.Fingerprint
	Region    string
	Inherited map[string]string
	// Isolated gives the folders the names that they have in a task's own file system.
	Isolated bool
	Network  *model.NetworkStatus // of the allocation, if it has its own
	Secrets  Secrets
}

// Secrets are the values of a task's secret blocks, by names such as secret.db.password. They are not variables.
type Secrets map[string]string

// Inherit returns the agent's environment without the denied names. Nil denies the usual credentials.
func Inherit(denied []string) map[string]string {
	if denied == nil {
		denied = []string{
			"MUSTER_TOKEN", "NOMAD_TOKEN", "NOMAD_CLIENT_INTRO_TOKEN", "NOMAD_LICENSE", "NOMAD_LICENSE_PATH",
			"CONSUL_TOKEN", "CONSUL_HTTP_TOKEN", "CONSUL_HTTP_TOKEN_FILE", "CONSUL_LICENSE", "CONSUL_LICENSE_PATH",
			"VAULT_TOKEN", "VAULT_LICENSE", "VAULT_LICENSE_PATH",
			"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_METADATA_URL",
			"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_OAUTH_ACCESS_TOKEN",
		}
	}
	env := map[string]string{}
	for _, pair := range os.Environ() {
		if name, value, ok := strings.Cut(pair, "="); ok && !slices.Contains(denied, name) {
			env[name] = value
		}
	}
	return env
}

// An Env is one task's variables.
type Env struct {
	Vars map[string]string

	secrets Secrets
	node    *model.Fingerprint
	budget  int // of bytes that references may still expand to
}

// New builds the environment. Later sources win: the agent's, the user's
// account, the NOMAD_ variables, and the task's env block.
func (h Host) New(alloc *model.Alloc, task *model.Task, dir allocdir.Dir, account map[string]string) (*Env, error) {
	e := &Env{Vars: make(map[string]string, len(h.Inherited)+32), secrets: h.Secrets, node: h.Node(), budget: maxExpansion}
	job := alloc.Job
	maps.Copy(e.Vars, h.Inherited)
	maps.Copy(e.Vars, account)
	maps.Copy(e.Vars, map[string]string{
		"NOMAD_ALLOC_DIR":      dir.Path(allocdir.Shared),
		"NOMAD_TASK_DIR":       dir.Path(task.Name, "local"),
		"NOMAD_SECRETS_DIR":    dir.Path(task.Name, "secrets"),
		"NOMAD_UNIX_ADDR":      "unix://" + dir.Socket(task.Name, allocdir.APISocket),
		"NOMAD_ALLOC_ID":       alloc.ID.String(),
		"NOMAD_SHORT_ALLOC_ID": alloc.ID.Short(),
		"NOMAD_ALLOC_NAME":     alloc.Name(),
		"NOMAD_ALLOC_INDEX":    strconv.Itoa(int(alloc.Index)),
		"NOMAD_TASK_NAME":      task.Name,
		"NOMAD_GROUP_NAME":     alloc.Group,
		"NOMAD_JOB_ID":         job.ID,
		"NOMAD_JOB_NAME":       job.Name,
		"NOMAD_NAMESPACE":      job.Namespace,
		"NOMAD_DC":             e.node.Datacenter,
		"NOMAD_REGION":         h.Region,
		"NOMAD_CPU_LIMIT":      strconv.Itoa(task.Resources.CPU),
		"NOMAD_CPU_CORES":      "",
		"NOMAD_MEMORY_LIMIT":   strconv.Itoa(task.Resources.MemoryMB),
	})
	if h.Isolated {
		e.Vars["NOMAD_ALLOC_DIR"], e.Vars["NOMAD_TASK_DIR"], e.Vars["NOMAD_SECRETS_DIR"] = "/alloc", "/local", "/secrets"
		e.Vars["NOMAD_UNIX_ADDR"] = "unix:///" + allocdir.APISocket
	}
	if cores := alloc.CoresOf(task.Name); len(cores) > 0 {
		e.Vars["NOMAD_CPU_CORES"] = cores.String()
		e.Vars["NOMAD_CPU_LIMIT"] = strconv.FormatInt(e.node.NodeResources.CPU.SharesOf(len(cores)), 10)
	}
	if alloc.Oversubscribed && task.Resources.MemoryMaxMB != 0 {
		e.Vars["NOMAD_MEMORY_MAX_LIMIT"] = strconv.Itoa(task.Resources.MemoryMaxMB)
	}
	if job.ParentID != "" {
		e.Vars["NOMAD_JOB_PARENT_ID"] = job.ParentID
	}
	for port := range alloc.BoundPorts() {
		if e.addPort(port, task); h.Network != nil && port.Task == nil {
			e.addInside(port, h.Network)
		}
	}
	e.addUpstreams(alloc.TaskGroup())

	defined := map[string]string{}
	for _, meta := range []map[string]string{job.BlankMeta(), job.Meta, alloc.TaskGroup().Meta, task.Meta} {
		keys := slices.Sorted(maps.Keys(meta))
		for _, spell := range []func(string) string{strings.ToUpper, strings.Clone} {
			for _, key := range keys {
				defined[clean("NOMAD_META_"+spell(key))] = meta[key]
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(task.Env)) {
		defined[clean(e.lenient(name, e.lookup))] = task.Env[name]
	}
	return e, e.define(defined)
}

// All returns the variables together with the node's properties, such as attr.cpu.arch.
func (e *Env) All() map[string]string {
	all := maps.Clone(e.Vars)
	for prefix, labels := range map[string]model.Labels{"attr.": e.node.Attributes, "meta.": e.node.Meta} {
		for name, value := range labels.All() {
			all[prefix+name] = value
		}
	}
	for _, name := range []string{"node.unique.id", "node.unique.name", "node.datacenter", "node.class", "node.pool", "node.region"} {
		all[name], _ = e.lookup(name)
	}
	return all
}

func (e *Env) addPort(port model.BoundPort, task *model.Task) {
	label, host := port.Request.Label, strconv.Itoa(int(port.Port))
	if port.Task != nil && port.Task != task {
		label = port.Task.Name + "_" + label
	}
	set := func(value string, kinds ...string) {
		for _, kind := range kinds {
			e.Vars[clean("NOMAD_"+kind+"_"+label)] = value
		}
	}
	address, inside := net.JoinHostPort(port.IP, host), host
	if port.Task == nil && port.Request.To > 0 {
		inside = strconv.Itoa(port.Request.To)
	}
	set(port.IP, "IP")
	set(address, "ADDR")
	set(inside, "PORT")
	switch port.Task {
	case nil:
		set(port.IP, "HOST_IP")
		set(address, "HOST_ADDR")
		set(host, "HOST_PORT")
		set(inside, "ALLOC_PORT")
	case task:
		set(host, "HOST_PORT")
		if strings.Contains(port.IP, ":") {
			set(port.IP, "IPv6")
		} else {
			set(port.IP, "IPv4")
		}
	}
}

// addInside says where a port is in the allocation's own network.
func (e *Env) addInside(port model.BoundPort, network *model.NetworkStatus) {
	label, ip := clean(port.Request.Label), cmp.Or(network.Address, network.AddressIPv6)
	e.Vars["NOMAD_ALLOC_INTERFACE_"+label], e.Vars["NOMAD_ALLOC_IP_"+label] = network.InterfaceName, ip
	e.Vars["NOMAD_ALLOC_ADDR_"+label] = net.JoinHostPort(ip, strconv.Itoa(port.Inside()))
}

// addUpstreams says where the group's sidecars take connections to other services.
func (e *Env) addUpstreams(group *model.TaskGroup) {
	for _, service := range group.Services {
		for _, upstream := range model.UpstreamsOf(service) {
			name, ip, port := clean(e.Text(upstream.DestinationName)), cmp.Or(e.Text(upstream.LocalBindAddress), "127.0.0.1"), strconv.Itoa(upstream.LocalBindPort)
			e.Vars["NOMAD_UPSTREAM_IP_"+name], e.Vars["NOMAD_UPSTREAM_PORT_"+name] = ip, port
			e.Vars["NOMAD_UPSTREAM_ADDR_"+name] = net.JoinHostPort(ip, port)
		}
	}
}

// clean turns into _ what cannot be in a variable's name.
func clean(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z' {
			return r
		}
		return '_'
	}, name)
}
