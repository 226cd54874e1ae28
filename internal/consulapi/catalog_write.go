package consulapi

import (
	"cmp"
	"encoding/json" // the client's definition of a check has its marshalling methods
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/registration"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

// maxCatalogChange bounds one change, which is one entry of the log.
const maxCatalogChange = 512 << 10

type registerRequest struct {
	Datacenter, ID, Node, Address string
	TaggedAddresses, NodeMeta     model.Labels
	Locality                      *model.Locality
	SkipNodeUpdate                bool
	Service                       *serviceRequest
	Check                         *checkRequest
	Checks                        []*checkRequest
	envelope
}

// An envelope is what may come with any change to the catalog.
type envelope struct {
	registration.Tenancy
	WriteRequest jsontext.Value // some clients repeat their token in it
}

type serviceRequest struct {
	Service string
	registration.Instance

	// These come back with an instance that was read.
	model.Stamp
	ContentHash, Datacenter string
}

type checkRequest struct {
	Node, CheckID, Name, Notes, Output, ServiceID, Type string
	Status                                              model.CheckStatus
	Definition                                          *consul.HealthCheckDefinition
	registration.Tenancy

	// These come back with a check that was read.
	model.Stamp
	ServiceName, ServiceTags, ExposedPort, Interval, Timeout jsontext.Value
}

func (c *checkRequest) row() (model.CatalogCheck, error) {
	row := model.CatalogCheck{
		Node: c.Node, ID: cmp.Or(c.CheckID, c.Name), Name: c.Name, Status: c.Status, Notes: c.Notes, Output: c.Output, ServiceID: c.ServiceID, Type: c.Type,
	}
	if err := c.InDefault(); err != nil {
		return row, err
	}
	if d := c.Definition; d != nil {
		if d.HTTP+d.TCP+d.UDP+d.GRPC+d.OSService+d.SessionName == "" && d.IntervalDuration+d.DeregisterCriticalServiceAfterDuration == 0 {
			return row, nil // what clients send for none
		}
		for _, probe := range [][2]string{{"http", d.HTTP}, {"tcp", d.TCP}, {"udp", d.UDP}, {"grpc", d.GRPC}} {
			if row.Type == "" && probe[1] != "" {
				row.Type = probe[0]
			}
		}
		text, err := withoutZeros(d)
		if row.Definition = string(text); err != nil {
			return row, model.Invalidf("Invalid check definition: %w", err)
		}
	}
	return row, nil
}

// withoutZeros encodes a definition as Consul shows it, with only what is set.
func withoutZeros(d *consul.HealthCheckDefinition) ([]byte, error) {
	var fields map[string]json.RawMessage
	text, err := json.Marshal(d)
	if err := cmp.Or(err, json.Unmarshal(text, &fields)); err != nil {
		return nil, err
	}
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool {
		return slices.Contains([]string{`""`, `"0s"`, "false", "null"}, string(value))
	})
	return json.Marshal(fields)
}

// admit refuses another namespace or partition, and moves a request whose body names another datacenter.
func (e *envelope) admit(r *route.Request, dc string) error {
	if err := e.InDefault(); err != nil {
		return err
	}
	if dc = strings.ToLower(dc); dc != "" && dc != datacenter(r) {
		return r.MoveTo(model.RegionOf(dc))
	}
	return nil
}

func register(r *route.Request, body *registerRequest) (bool, error) {
	if err := body.admit(r, body.Datacenter); err != nil {
		return false, err
	}
	change := &store.ChangeCatalog{KeepNode: body.SkipNodeUpdate, AddressLater: body.SkipNodeUpdate, Node: &model.CatalogNode{
		ID: body.ID, Name: body.Node, Address: body.Address, TaggedAddresses: body.TaggedAddresses, Meta: body.NodeMeta, Locality: body.Locality,
	}}
	if body.Service != nil {
		row, err := body.Service.Row(body.Service.Service)
		if err != nil {
			return false, err
		}
		change.Services = append(change.Services, row)
	}
	for _, check := range append(body.Checks, body.Check) {
		if check == nil {
			continue
		}
		row, err := check.row()
		if err != nil {
			return false, err
		}
		if row.Node != "" && !strings.EqualFold(row.Node, body.Node) {
			return false, model.Invalidf("check node %q does not match node %q", row.Node, body.Node)
		}
		change.Checks = append(change.Checks, row)
	}
	_, err := changeCatalog(r, change)
	return true, err
}

type deregisterRequest struct {
	Datacenter, Node, ServiceID, CheckID string
	Address                              string // obsolete
	envelope
}

func deregister(r *route.Request, body *deregisterRequest) (bool, error) {
	if err := body.admit(r, body.Datacenter); err != nil {
		return false, err
	}
	change := &store.ChangeCatalog{Node: &model.CatalogNode{Name: body.Node}, KeepNode: true}
	switch {
	case body.ServiceID != "":
		change.DropServices = []string{body.ServiceID}
	case body.CheckID != "":
		change.DropChecks = []string{body.CheckID}
	case body.Node != "":
		if err := grant(r).Require(consulacl.Write, consulacl.Node, body.Node); err != nil {
			return false, err
		}
		_, err := r.Write(&store.DeregisterNode{Name: body.Node})
		return true, err
	}
	_, err := changeCatalog(r, change)
	return true, err
}

func changeCatalog(r *route.Request, c *store.ChangeCatalog) (index uint64, _ error) {
	switch {
	case c.Node.Name == "":
		return 0, model.Invalidf("Must provide node")
	case c.Msgsize() > maxCatalogChange:
		return 0, model.Invalidf("the registration is over the limit of %d KiB", maxCatalogChange>>10)
	}
	if err := mayChangeCatalog(grant(r), r.State(), c); err != nil {
		return 0, err
	}
	onlyChecks := len(c.Checks) > 0 && len(c.Services)+len(c.DropServices)+len(c.DropChecks) == 0
	if onlyChecks && c.KeepNode && store.CatalogNodes.Get(r.State(), model.Fold(c.Node.Name)) != nil {
		return r.Write(&store.ReportChecks{Node: c.Node.Name, Checks: c.Checks})
	}
	return r.Write(c)
}

// mayChangeCatalog asks about what a change replaces as well as what it adds.
// Whoever may write a node may remove anything from it.
func mayChangeCatalog(g *consulacl.Grant, s *store.Snapshot, c *store.ChangeCatalog) (refusal error) {
	if g.Unlimited {
		return nil
	}
	node := c.Node.Name
	require := func(service string) {
		if service == "" {
			refusal = cmp.Or(refusal, g.Require(consulacl.Write, consulacl.Node, node))
		} else {
			refusal = cmp.Or(refusal, g.Require(consulacl.Write, consulacl.Service, service))
		}
	}
	existingService := func(id string) {
		if old := store.CatalogServices.Get(s, model.On(node, id)); old != nil {
			require(old.Name)
		}
	}
	existingCheck := func(id string) {
		if old := store.CatalogChecks.Get(s, model.On(node, id)); old != nil {
			require(old.ServiceName)
		}
	}

	old, wanted := store.CatalogNodes.Get(s, model.Fold(node)), *c.Node
	if old != nil {
		wanted.ID = cmp.Or(wanted.ID, old.ID)
	}
	if old == nil || !c.KeepNode && !old.Same(&wanted) {
		require("")
		if renamed := store.CatalogNodesByID.First(s, model.Fold(wanted.ID)); renamed != nil {
			refusal = cmp.Or(refusal, g.Require(consulacl.Write, consulacl.Node, renamed.Name))
		}
	}
	for _, service := range c.Services {
		require(service.Name)
		require(cmp.Or(service.ConnectName(), service.Name))
		existingService(cmp.Or(service.ID, service.Name))
	}
	for _, check := range c.Checks {
		if existingCheck(check.ID); check.ServiceID == "" {
			require("")
		}
		existingService(check.ServiceID)
	}
	if !g.May(consulacl.Write, consulacl.Node, node) {
		for _, id := range c.DropServices {
			existingService(id)
		}
		for _, id := range c.DropChecks {
			existingCheck(id)
		}
	}
	return refusal
}
