package model

import (
	"cmp"
	"iter"
	"maps"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:limit arrays:65536 maps:65536
//msgp:replace Provider with:string
//msgp:replace CheckStatus with:string

// A Registration is one of an allocation's services as its node has resolved it.
// The catalog's rows are derived from it.
type Registration struct {
	Name      string
	Provider  Provider
	Task      string `msg:",omitempty"` // empty for a service of the group
	PortLabel string `msg:",omitempty"`
	Kind      string `msg:",omitempty"`
	Address   string `msg:",omitempty"`
	Port      int    `msg:",omitempty"`

	Tags            []string          `msg:",omitempty"`
	Meta            map[string]string `msg:",omitempty"`
	TaggedAddresses map[string]string `msg:",omitempty"`
	// A canary has both its faces, so that its promotion changes the catalog in the same commit.
	CanaryTags []string          `msg:",omitempty"`
	CanaryMeta map[string]string `msg:",omitempty"`

	// EnableTagOverride lets the catalog's API change the tags.
	EnableTagOverride bool `msg:",omitempty"`

	PassingWeight int          `msg:",omitempty"`
	WarningWeight int          `msg:",omitempty"`
	Checks        []CheckState `msg:",omitempty"`

	// External says that a Consul agent outside muster lists it, in place of the catalog.
	External bool `msg:",omitempty"`

	Native  bool     `msg:",omitempty"` // it speaks Connect itself
	Sidecar *Sidecar `msg:",omitempty"`
}

// SidecarSuffix makes the name and the ID of a sidecar from those of its service.
const SidecarSuffix = "-sidecar-proxy"

// A Sidecar is the proxy that takes the mesh's traffic for a registration. It is as healthy as that is.
type Sidecar struct {
	Address    string
	Port       int
	Tags       []string          `msg:",omitempty"` // in place of the service's
	Meta       map[string]string `msg:",omitempty"` // likewise
	Definition string            // as a Proxy has it
}

// SidecarPort is the label of the port of a service's sidecar.
func SidecarPort(service *api.Service) string {
	return cmp.Or(service.Connect.SidecarService.Port, "connect-proxy-"+service.Name)
}

// HasSidecar reports whether a service block asks for one.
func HasSidecar(service *api.Service) bool {
	return service.Connect != nil && service.Connect.SidecarService != nil
}

// ID names the instance as Nomad does, since people search their logs for it.
func (r *Registration) ID(alloc *Alloc) string {
	return "_nomad-task-" + alloc.ID.String() + "-" + cmp.Or(r.Task, "group-"+alloc.Group) + "-" + r.Name + "-" + r.PortLabel
}

// Face returns the tags and meta that an allocation shows now.
func (r *Registration) Face(alloc *Alloc) (tags []string, meta map[string]string) {
	tags, own := r.Tags, r.Meta
	if alloc.Canary && len(r.CanaryTags) > 0 {
		tags = r.CanaryTags
	}
	if alloc.Canary && len(r.CanaryMeta) > 0 {
		own = r.CanaryMeta
	}
	meta = map[string]string{"external-source": "nomad"} // by which tools tell a job's services from others
	maps.Copy(meta, own)
	return tags, meta
}

// Endpoints reads the tagged addresses, whose ports may be left out.
func (r *Registration) Endpoints() map[string]Endpoint {
	if len(r.TaggedAddresses) == 0 {
		return nil
	}
	endpoints := map[string]Endpoint{}
	for tag, address := range r.TaggedAddresses {
		endpoints[tag] = Endpoint{Address: address, Port: r.Port}
		if host, digits, err := net.SplitHostPort(address); err == nil {
			if port, err := strconv.Atoi(digits); err == nil {
				endpoints[tag] = Endpoint{Address: host, Port: port}
			}
		}
	}
	return endpoints
}

// UpstreamsOf returns those of a service block's sidecar, if it has one.
func UpstreamsOf(service *api.Service) []*api.ConsulUpstream {
	if !HasSidecar(service) || service.Connect.SidecarService.Proxy == nil {
		return nil
	}
	return service.Connect.SidecarService.Proxy.Upstreams
}

// A CheckState is the standing of one check of a registration.
type CheckState struct {
	Key      string // unique in the allocation; another definition has another
	Name     string
	Type     string
	Notes    string `msg:",omitempty"`
	Interval time.Duration
	Timeout  time.Duration
	// Readiness says that the check has no bearing on deployments.
	Readiness bool `msg:",omitempty"`

	Status CheckStatus
	Output string  `msg:",omitempty"`
	Code   int     `msg:",omitempty"` // of the HTTP response
	Time   Instant `msg:",omitempty"` // of this result; 0 while the status is only the initial one
}

// ID names the check among all on its node.
func (c *CheckState) ID(alloc *Alloc) string {
	return "_nomad-check-" + alloc.ID.String() + "-" + c.Key
}

// Pending reports whether the check has yet to give a result.
func (c *CheckState) Pending() bool { return c.Time == 0 }

// AllServices yields the group's service blocks, each with its task, or nil for the group's own.
func (g *TaskGroup) AllServices() iter.Seq2[*api.Service, *Task] {
	return func(yield func(*api.Service, *Task) bool) {
		for _, service := range g.Services {
			if !yield(service, nil) {
				return
			}
		}
		for _, task := range g.Tasks {
			for _, service := range task.Services {
				if !yield(service, task) {
					return
				}
			}
		}
	}
}

// Declares reports whether one of the group's service blocks can have given a registration.
func (g *TaskGroup) Declares(r *Registration) bool {
	for service := range g.AllServices() {
		meshed := (r.Sidecar == nil || HasSidecar(service)) && (!r.Native || service.Connect != nil && service.Connect.Native)
		if Provider(service.Provider) == r.Provider && meshed && canResolve(service.Name, r.Name) {
			return true
		}
	}
	return false
}

// canResolve reports whether some values of the ${...} in a pattern make it the name.
func canResolve(pattern, name string) bool {
	literal, rest, variable := strings.Cut(pattern, "${")
	if !variable {
		return pattern == name
	}
	literals := []string{regexp.QuoteMeta(literal)}
	for variable {
		_, rest, _ = strings.Cut(rest, "}")
		literal, rest, variable = strings.Cut(rest, "${")
		literals = append(literals, regexp.QuoteMeta(literal))
	}
	matches, _ := regexp.MatchString("^"+strings.Join(literals, ".*")+"$", name)
	return matches
}

// IsServiceName reports whether a name can be a label in DNS, by RFC 1123.
func IsServiceName(name string) bool {
	return len(name) <= 63 && isName(name, "-") && strings.Trim(name, "-") == name
}

// A ServiceClaim says that a job's spec has a Consul service of some name.
type ServiceClaim struct {
	Name string // folded
	Job  JobKey
	Stamp
}

// SharedServicesKey is the key in a namespace's meta of the names of the Consul
// services that it shares with other namespaces: globs, with commas between them.
const SharedServicesKey = "shared_services"

// ServicePolicy holds the rules for the services of a region's jobs.
type ServicePolicy struct {
	// Exclusive says that a Consul service's name belongs to one namespace, as it does with ACLs on.
	Exclusive bool
	Stamp
}
