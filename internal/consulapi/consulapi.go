// Package consulapi is Consul's HTTP API. It only translates: requests into commands
// and reads, and rows into the shapes that Consul's clients expect.
package consulapi

import (
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/muster/muster/internal/agenttoken"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/dns"
	"github.com/muster/muster/internal/kv"
	"github.com/muster/muster/internal/local"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/telemetry"
)

// An API answers for one agent.
type API struct {
	Config *config.Agent
	// Self is the agent as the catalog lists it.
	Self       model.Introduction
	Cluster    *cluster.Cluster      // nil unless the agent is a server
	Replicator *replicate.Replicator // nil unless it is a server
	Leases     *kv.Leases            // nil unless it is a server
	Directory  *dns.Directory        // nil unless it is a server
	Member     *member.Client        // nil unless it is a client under the name consul
	Tokens     *route.Tokens[*consulacl.Grant]
	// Client reaches this face in this agent, under any host name.
	Client  *http.Client
	Metrics *telemetry.Metrics
	Log     *telemetry.Log
	Logger  *slog.Logger
	Control Control

	AgentTokens     *agenttoken.Set
	Local           *local.State // nil unless discovery is enabled
	listings        listings
	leaves          connect.Leaves
	changingEntries sync.Mutex
}

// Control is what the routes need of the agent around them.
type Control struct {
	Reload func() error
	// Leave returns once the agent has left its cluster, and has it stop.
	Leave func()
	// HasACLs reports whether this face asks for tokens. On a client that may change when it joins.
	HasACLs func() bool
	// Guarded reports whether there is a scheduler that asks for tokens.
	Guarded func() bool
	// AsOperator refuses a token of the scheduler's that may not change the cluster.
	AsOperator func(*route.Request, model.Secret) error
}

// Routes is the whole route table.
func (a *API) Routes() []route.Route {
	return slices.Concat(
		[]route.Route{a.Tokens.Route()},
		a.aclRoutes(), a.configEntryRoutes(), a.intentionRoutes(), a.connectRoutes(),
		a.statusRoutes(), a.coordinateRoutes(),
		a.agentRoutes(),
		a.memberRoutes(), a.operatorRoutes(), a.observeRoutes(), a.snapshotRoutes(),
		tellingConsistency(a.catalogRoutes()), tellingConsistency(a.queryRoutes()), a.localRoutes(),
		a.kvRoutes(),
		a.sessionRoutes(),
		a.txnRoutes(),
		eventRoutes(),
		a.dnsRoutes(),
		absentRoutes(),
	)
}
