// Package registration is the form in which users define services and checks for an
// agent: in the body of a request, or in a configuration file.
package registration

import (
	"cmp"
	jsonv1 "encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/model"
)

// Decode reads a definition. Names match in any letter case and with or without
// underscores, and one that is unknown is refused.
func Decode[T Service | Check](text []byte) (*T, error) {
	definition := new(T)
	if err := json.Unmarshal(text, definition, model.JSON, json.RejectUnknownMembers(true)); err != nil {
		return nil, model.Invalidf("Request decode failed: %w", err)
	}
	return definition, nil
}

// A Service defines an instance, with its checks and its sidecar.
type Service struct {
	Name string
	Instance
	Check  *Check
	Checks []*Check
	Token  string
}

// An Instance is what the definitions of the agent and of the catalog have in common.
type Instance struct {
	Kind              model.ServiceKind
	ID                string
	Tags              []string
	Address           string
	Port              int
	Ports             []model.NamedPort
	SocketPath        string
	TaggedAddresses   map[string]model.Endpoint
	Meta              map[string]string
	Weights           *model.Weights
	EnableTagOverride bool
	Proxy             *api.AgentServiceConnectProxyConfig
	Connect           Connect
	Locality          *model.Locality
	Tenancy
}

// Connect says how an instance takes part in the mesh.
type Connect struct {
	Native         bool
	SidecarService *Service
}

// Tenancy is Consul Enterprise's, of which only the defaults exist.
type Tenancy struct{ Namespace, Partition string }

// InDefault refuses any but the default.
func (t Tenancy) InDefault() error {
	if cmp.Or(t.Namespace, "default") != "default" || cmp.Or(t.Partition, "default") != "default" {
		return model.Invalidf("Namespace and Partition are not supported: leave them out, or use \"default\"")
	}
	return nil
}

// Row returns the instance as the catalog holds it, without its node.
func (i *Instance) Row(name string) (model.CatalogService, error) {
	row := model.CatalogService{
		ID: cmp.Or(i.ID, name), Name: name, Kind: i.Kind, Tags: i.Tags, Address: i.Address, Port: i.Port, Ports: i.Ports,
		SocketPath: i.SocketPath, TaggedAddresses: i.TaggedAddresses, Meta: model.NewLabels(i.Meta),
		EnableTagOverride: i.EnableTagOverride, Native: i.Connect.Native, Locality: i.Locality,
		Weights: model.Weights{Passing: 1, Warning: 1},
	}
	for _, port := range i.Ports {
		if port.Default { // for DNS, and clients that know of one port only
			row.Port = cmp.Or(row.Port, port.Port)
		}
	}
	if i.Weights != nil && *i.Weights != (model.Weights{}) {
		row.Weights = *i.Weights
	}
	if i.Kind != "" {
		definition, err := jsonv1.Marshal(cmp.Or(i.Proxy, new(api.AgentServiceConnectProxyConfig)))
		if err != nil {
			return row, model.Invalidf("Invalid Proxy: %w", err)
		}
		row.Proxy = &model.Proxy{Definition: string(definition)}
		if i.Proxy != nil {
			row.Proxy.Destination = i.Proxy.DestinationServiceName
		}
	} else if i.Proxy != nil && !reflect.ValueOf(*i.Proxy).IsZero() {
		return row, model.Invalidf("Proxy is only for a proxy or a gateway: set Kind")
	}
	return row, cmp.Or(i.validatePorts(), i.InDefault(), row.Validate())
}

func (i *Instance) validatePorts() error {
	ports := make(api.ServicePorts, len(i.Ports))
	for n, port := range i.Ports {
		ports[n] = api.ServicePort(port)
	}
	if err := ports.Validate(); err != nil {
		return model.Invalidf("Invalid Ports: %w", err)
	}
	return nil
}

// Compile returns the instance as an agent registers it, and its checks with their IDs and names.
func (s *Service) Compile() (model.CatalogService, []Check, error) {
	if s.Name == "" {
		return model.CatalogService{}, nil, model.Invalidf("Missing service name")
	}
	if s.Proxy != nil {
		for i, upstream := range s.Proxy.Upstreams {
			s.Proxy.Upstreams[i].DestinationType = cmp.Or(upstream.DestinationType, api.UpstreamDestTypeService)
		}
	}
	row, err := s.Row(s.Name)
	if err != nil {
		return row, nil, err
	}
	tagAddress(&row)
	if sidecar := s.Connect.SidecarService; sidecar != nil && (s.Kind != "" || sidecar.Connect.SidecarService != nil) {
		return row, nil, model.Invalidf("A proxy or a gateway cannot have a SidecarService")
	}

	var checks []Check
	given := s.checks()
	for n, check := range given {
		id := "service:" + row.ID
		if len(given) > 1 {
			id = fmt.Sprintf("%s:%d", id, n+1)
		}
		bound := *check
		bound.ID, bound.ServiceID = cmp.Or(check.ID, check.CheckID, id), row.ID
		bound.Name, bound.Token = cmp.Or(check.Name, fmt.Sprintf("Service '%s' check", row.Name)), cmp.Or(check.Token, s.Token)
		if bound, err = bound.Compile(); err != nil {
			return row, nil, err
		}
		if slices.ContainsFunc(checks, func(other Check) bool { return other.ID == bound.ID }) {
			return row, nil, model.Invalidf("Invalid check: the ID %q is used twice", bound.ID)
		}
		checks = append(checks, bound)
	}
	return row, checks, nil
}

// checks leaves out the empty ones, which some clients send in place of none.
func (s *Service) checks() []*Check {
	return slices.DeleteFunc(append([]*Check{s.Check}, s.Checks...), func(c *Check) bool {
		return c == nil || reflect.ValueOf(*c).IsZero()
	})
}

// tagAddress lists an IP address under its family's tags, where DNS and proxies look for it.
func tagAddress(row *model.CatalogService) {
	ip, err := netip.ParseAddr(row.Address)
	if err != nil {
		return
	}
	family, endpoint := "_ipv6", model.Endpoint{Address: row.Address, Port: row.Port}
	if ip.Is4() {
		family = "_ipv4"
	}
	tagged := map[string]model.Endpoint{"lan" + family: endpoint, "wan" + family: endpoint}
	maps.Copy(tagged, row.TaggedAddresses)
	row.TaggedAddresses = tagged
}
