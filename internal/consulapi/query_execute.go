package consulapi

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/internal/catalog"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/prepared"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
)

const (
	// candidatesPath gives a query that fails over a service's rows, to choose among.
	candidatesPath = "/v1/internal/query/instances"
	// failoverPatience is how long one datacenter may hold up the next, which is less than a DNS question waits.
	failoverPatience = 2 * time.Second
)

// An execution is a prepared query, and what it has found so far.
type execution struct {
	model.PreparedQuery
	instances  []catalog.Instance
	datacenter string
	failovers  int
}

// begin looks in this datacenter.
func (a *API) begin(r *route.Request, s *store.Snapshot, name string) (*execution, error) {
	q, err := prepared.Resolve(s, name)
	if err != nil {
		return nil, err
	}
	x, g := &execution{PreparedQuery: *q, datacenter: datacenter(r)}, grant(r)
	if q.Token != "" && a.Control.HasACLs() {
		if g, err = a.Tokens.Resolve(s, q.Token); err != nil {
			return nil, err
		}
	}
	x.Service.Connect = x.Service.Connect || r.Flag("connect")
	x.instances = prepared.Choose(&x.Service, candidates(s, g, x.Service.Service, x.Service.Connect))
	return x, nil
}

func (x *execution) failsOver() bool {
	f := &x.Service.Failover
	return len(x.instances) == 0 && (f.NearestN > 0 || len(f.Datacenters)+len(f.Targets) > 0)
}

// failOver asks other datacenters until one has an instance. It passes over one that does not answer.
func (a *API) failOver(r *route.Request, x *execution) {
	if !x.failsOver() {
		return
	}
	for _, dc := range prepared.Fallbacks(&x.Service.Failover, a.otherDatacenters(r)) {
		query := url.Values{
			"dc": {dc}, "service": {x.Service.Service}, "connect": {strconv.FormatBool(x.Service.Connect)}, "stale": {strconv.FormatBool(r.Flag("stale"))},
		}
		var there []catalog.Instance
		ctx, cancel := context.WithTimeout(r.Context(), failoverPatience)
		_, err := a.ask(ctx, cmp.Or(x.Token, r.Token()), candidatesPath+"?"+query.Encode(), nil, &there)
		cancel()
		if x.failovers++; err != nil {
			a.Logger.Debug("a prepared query cannot fail over", "query", x.Name, "datacenter", dc, "error", err)
			continue
		}
		if x.datacenter, x.instances = dc, prepared.Choose(&x.Service, there); len(x.instances) > 0 {
			return
		}
	}
}

// near is the node whose instances come first, or "".
func (x *execution) near(r *route.Request) string {
	near := cmp.Or(r.Query.Get("near"), x.Service.Near)
	switch {
	case x.failovers > 0:
		return ""
	case near == "_agent":
		return askedAgent(r)
	}
	return near
}

func candidates(s *store.Snapshot, g *consulacl.Grant, service string, connect bool) []catalog.Instance {
	scope := model.ByService
	if connect {
		scope = model.ByConnect
	}
	return slices.DeleteFunc(catalog.Health(s, scope, service), func(i catalog.Instance) bool {
		return !g.May(consulacl.Read, consulacl.Node, i.Node.Name) ||
			!g.May(consulacl.Read, consulacl.Service, service) || !g.May(consulacl.Read, consulacl.Service, i.Service.Name)
	})
}

func listCandidates(r *route.Request, s *store.Snapshot) ([]catalog.Instance, error) {
	return candidates(s, grant(r), r.Query.Get("service"), r.Flag("connect")), nil
}

type executionView struct {
	Service    string
	Nodes      []*healthView
	DNS        model.QueryDNS
	Datacenter string
	Failovers  int
}

func (a *API) executeQuery(r *route.Request) (*executionView, error) {
	limit, err := r.Uint("limit")
	if err != nil {
		return nil, err
	}
	r.Query.Del("index") // as in Consul it does not wait, since no index covers the other datacenters
	x, err := route.Block(r, func(r *route.Request, s *store.Snapshot) (*execution, error) {
		return a.begin(r, s, r.PathValue("query"))
	})
	if err != nil {
		return nil, err
	}
	a.failOver(r, x)
	found := x.instances
	rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	nearFirst(x.near(r), found, func(i catalog.Instance) string { return i.Node.Name })
	if limit > 0 {
		found = found[:min(limit, uint64(len(found)))]
	}
	nodes := viewEach(found, func(i catalog.Instance) *healthView { return viewHealth(x.datacenter, i) })
	return &executionView{x.Service.Service, nodes, x.DNS, x.datacenter, x.failovers}, nil
}
