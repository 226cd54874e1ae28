package consulapi

import (
	"cmp"
	"encoding/json" // the client's types leave out their zero values only by its rules

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/model"
)

type nodeView struct {
	ID, Node, Address, Datacenter string
	TaggedAddresses, Meta         model.Labels
	Locality                      *model.Locality `json:",omitzero"`
	model.Stamp
}

func viewNode(dc string, n *model.CatalogNode) *nodeView {
	if n == nil {
		return nil
	}
	return &nodeView{n.ID, n.Name, n.Address, dc, n.TaggedAddresses, n.Meta, n.Locality, n.Stamp}
}

type serviceView struct {
	Kind              model.ServiceKind `json:",omitzero"`
	ID, Service       string
	Tags              []string
	Address           string
	TaggedAddresses   map[string]model.Endpoint `json:",omitempty"`
	Meta              model.Labels
	Port              int
	Ports             []model.NamedPort `json:",omitempty"`
	SocketPath        string            `json:",omitzero"`
	Weights           model.Weights
	EnableTagOverride bool
	Proxy             *proxyView      `json:",omitzero"`
	Connect           *connectView    `json:",omitzero"`
	Locality          *model.Locality `json:",omitzero"`
	CreateIndex       uint64          `json:",omitzero"`
	ModifyIndex       uint64          `json:",omitzero"`
	// Only the agent's own API has these.
	Datacenter, ContentHash string `json:",omitzero"`
}

type connectView struct {
	Native bool `json:",omitzero"`
}

// A proxyView is sent as it was stored, and has the fields for filters.
type proxyView struct {
	consul.AgentServiceConnectProxyConfig
	stored string
}

func (p *proxyView) MarshalJSON() ([]byte, error) { return []byte(p.stored), nil }

var noProxy = &proxyView{stored: `{"MeshGateway":{},"Expose":{}}`}

func viewService(s *model.CatalogService) *serviceView {
	view := &serviceView{
		Kind: s.Kind, ID: s.ID, Service: s.Name, Tags: listed(s.Tags), Address: s.Address, TaggedAddresses: s.TaggedAddresses,
		Meta: s.Meta, Port: s.Port, Ports: s.Ports, SocketPath: s.SocketPath, Weights: s.Weights, EnableTagOverride: s.EnableTagOverride,
		Proxy: noProxy, Connect: &connectView{s.Native}, Locality: s.Locality, CreateIndex: s.CreateIndex, ModifyIndex: s.ModifyIndex,
	}
	if s.Proxy != nil {
		view.Proxy = new(proxyView)
		view.Proxy.stored = decodeStored(s.Proxy.Definition, &view.Proxy.AgentServiceConnectProxyConfig)
		view.Proxy.DestinationServiceName = s.Proxy.Destination
	}
	return view
}

// decodeStored fills in a value and returns its JSON. A row whose text is not that shows an empty object.
func decodeStored[T any](text string, into *T) string {
	if text == "" || json.Unmarshal([]byte(text), into) != nil {
		return "{}"
	}
	return text
}

type checkView struct {
	Node, CheckID, Name                   string
	Status                                model.CheckStatus
	Notes, Output, ServiceID, ServiceName string
	ServiceTags                           []string
	Type, Interval, Timeout               string
	Definition                            definitionView
	model.Stamp
}

type definitionView string

func (d definitionView) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(d, "{}")), nil }

func viewCheck(c *model.CatalogCheck) *checkView {
	return &checkView{
		c.Node, c.ID, c.Name, c.Status, c.Notes, c.Output, c.ServiceID, c.ServiceName, listed(c.ServiceTags),
		c.Type, c.Interval, c.Timeout, definitionView(decodeStored(c.Definition, new(consul.HealthCheckDefinition))), c.Stamp,
	}
}

// A healthView is an instance as /v1/health shows it.
type healthView struct {
	Node    *nodeView
	Service *serviceView
	Checks  []*checkView
}

func viewHealth(dc string, i catalog.Instance) *healthView {
	return &healthView{viewNode(dc, i.Node), viewService(i.Service), viewEach(i.Checks, viewCheck)}
}

// An instanceView is an instance as /v1/catalog shows it.
type instanceView struct {
	ID, Node, Address, Datacenter string
	TaggedAddresses, NodeMeta     model.Labels
	ServiceKind                   model.ServiceKind
	ServiceID, ServiceName        string
	ServiceTags                   []string
	ServiceAddress                string
	ServiceTaggedAddresses        map[string]model.Endpoint `json:",omitempty"`
	ServiceWeights                model.Weights
	ServiceMeta                   model.Labels
	ServicePort                   int
	ServicePorts                  []model.NamedPort `json:",omitempty"`
	ServiceSocketPath             string
	ServiceEnableTagOverride      bool
	ServiceProxy                  *proxyView
	ServiceConnect                *connectView
	ServiceLocality               *model.Locality `json:",omitzero"`
	model.Stamp
}

func viewInstance(dc string, i catalog.Instance) *instanceView {
	n, s := i.Node, viewService(i.Service)
	return &instanceView{
		n.ID, n.Name, n.Address, dc, n.TaggedAddresses, n.Meta, s.Kind, s.ID, s.Service, s.Tags, s.Address, s.TaggedAddresses,
		s.Weights, s.Meta, s.Port, s.Ports, s.SocketPath, s.EnableTagOverride, s.Proxy, s.Connect, s.Locality, i.Service.Stamp,
	}
}

func viewEach[R, V any](rows []R, view func(R) V) []V {
	views := make([]V, len(rows))
	for i, row := range rows {
		views[i] = view(row)
	}
	return views
}

// listed returns a list that is sent as [] if it is empty.
func listed(list []string) []string {
	if list == nil {
		return []string{}
	}
	return list
}
