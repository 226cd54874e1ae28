// Package nomadapi is Nomad's HTTP API. It only translates: requests into commands
// and reads, and rows into the shapes that Nomad's clients expect.
package nomadapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/internal/acl"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/events"
	"github.com/muster/muster/internal/identity"
	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/login"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
	"github.com/muster/muster/internal/telemetry"
	"github.com/muster/muster/internal/variables"
)

// An API answers for one agent.
type API struct {
	Config     *config.Agent
	Cluster    *cluster.Cluster      // nil unless the agent is a server
	Node       *node.Node            // nil unless it runs tasks
	Replicator *replicate.Replicator // nil unless it is a server
	Logins     *login.Desk           // nil unless it is a server
	Tokens     *route.Tokens[*acl.Grant]
	Metrics    *telemetry.Metrics
	Log        *telemetry.Log
	Events     *events.Broker     // nil unless it is a server with an event stream
	Keeper     *pki.Keeper        // nil unless the cluster issues the certificates
	TLS        func() *config.TLS // as last loaded

	Keys       *keyring.Ring     // nil unless it is a server
	Issuer     *identity.Issuer  // nil unless it is a server
	Leases     *variables.Leases // nil unless it is a server
	Scheduler  *scheduler.Desk   // nil unless it is a server
	Scheduling *cluster.Switch   // nil unless it is a server
}

// Routes is the whole route table.
func (a *API) Routes() []route.Route {
	return slices.Concat(
		[]route.Route{a.Tokens.Route()},
		a.namespaceRoutes(), a.quotaRoutes(), a.poolRoutes(), a.replicationRoutes(), a.searchRoutes(), a.eventRoutes(),
		a.jobRoutes(), a.submitRoutes(), evalRoutes, allocRoutes, nodeRoutes,
		versionRoutes, a.childRoutes(), holdRoutes, waitable(a.scalingRoutes()), statusRoutes, a.systemRoutes(),
		a.fileRoutes(), a.execRoutes(), a.clientRoutes(), a.operatorRoutes(), a.agentRoutes(),
		a.observeRoutes(), a.snapshotRoutes(), a.schedulerRoutes(),
		a.identityRoutes(), vaultRoutes,
		a.keyringRoutes(), waitable(a.variableRoutes()),
		a.joinRoutes(),
		a.aclRoutes(), a.nodeIdentityRoutes(),
		a.connectRoutes(),
		a.planRoutes(), whyRoutes, deploymentRoutes, rebalanceRoutes, rollRoutes, maintenanceRoutes,
		a.memberRoutes(), a.raftRoutes(), a.autopilotRoutes(),
		waitable(a.serviceRoutes(), volumeRoutes, csiRoutes),
		enterpriseRoutes, inheritanceRoutes,
	)
}

// waitable has reads of what was never written report the index 1. A client that sent back 0 would be answered at once, for ever.
func waitable(tables ...[]route.Route) []route.Route {
	routes := slices.Concat(tables...)
	for i, plain := range routes {
		routes[i].Do = func(r *route.Request) (any, error) {
			reply, err := plain.Do(r)
			if r.Method == http.MethodGet && r.Index() == 0 {
				r.SetIndex(1)
			}
			return reply, err
		}
	}
	return routes
}

// queryMeta is in the body of some of Nomad's replies, where it says nothing. Clients with a strict schema expect it.
type queryMeta struct {
	KnownLeader bool
	LastContact int
	NextToken   string
}

// SlashesInJobIDs lets a job's ID have slashes that are not escaped, as Nomad does.
func SlashesInJobIDs(mux *route.Mux) http.Handler {
	const prefix, longestSuffix = "/v1/job/", 3
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rest, ok := strings.CutPrefix(r.URL.Path, prefix); ok && r.URL.RawPath == "" && strings.Contains(strings.TrimSuffix(rest, "/"), "/") {
			segments := strings.Split(rest, "/")
			for end := max(1, len(segments)-longestSuffix); end <= len(segments); end++ {
				id := url.PathEscape(strings.Join(segments[:end], "/"))
				r.URL.RawPath = prefix + strings.Join(slices.Concat([]string{id}, segments[end:]), "/")
				if mux.Matches(r) {
					break
				}
			}
		}
		mux.ServeHTTP(w, r)
	})
}

// find returns the row whose ID is in the path under the noun's name.
func find[R table.Row](r *route.Request, s *store.Snapshot, t *table.Table[model.ID, R], noun string) (row R, err error) {
	id, err := r.ID(noun)
	if err != nil {
		return row, err
	}
	if found := t.Get(s, id); table.Exists(found) {
		return found, nil
	}
	return row, model.NotFoundf("%s not found", noun)
}
