package consulapi

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/access"
	"github.com/muster/muster/internal/consulacl"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/replicate"
	"github.com/muster/muster/internal/route"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/trust"
)

func (a *API) aclRoutes() []route.Route {
	routes := slices.Concat(a.policyRoutes(), a.roleRoutes(), a.tokenRoutes(), []route.Route{
		{Put: "/v1/acl/bootstrap", At: route.AuthoritativeRegion, Allow: a.mayBootstrap(), Do: route.With(a.bootstrap)},
		{Get: "/v1/acl/replication", Allow: route.Public, Do: route.Do(a.replicationStatus)},
		{Get: replicate.ConsulPolicies.Path(), Allow: writeACLs, Do: copyOf(replicate.ConsulPolicies)},
		{Get: replicate.ConsulRoles.Path(), Allow: writeACLs, Do: copyOf(replicate.ConsulRoles)},
		{Get: replicate.ConsulTokens.Path(), Allow: writeACLs, Do: copyOf(replicate.ConsulTokens)},
		{Put: "/v1/agent/token/{name}", At: route.Local, Allow: a.maySetToken, Do: route.With(a.setAgentToken)},
	})
	for _, path := range []string{"login", "logout", "auth-methods", "auth-method", "auth-method/{name}", "binding-rules", "binding-rule", "binding-rule/{id}"} {
		path = "/v1/acl/" + path
		routes = append(routes, route.Route{Get: path, Put: path, Delete: path, At: route.Local, Allow: route.Public, Do: noAuthMethods})
	}
	for i := range routes {
		routes[i].Allow = a.withACLs(routes[i].Allow)
		if a.Cluster != nil && !a.Control.HasACLs() {
			routes[i].At = route.Local // the refusal needs no leader
		}
	}
	return routes
}

// withACLs is the gate of a route that does not exist without them.
func (a *API) withACLs(allow route.Gate) route.Gate {
	return func(r *route.Request) error {
		if !a.Control.HasACLs() {
			return errACLsOff
		}
		return allow(r)
	}
}

var errACLsOff = refusalWith(http.StatusUnauthorized, model.ErrForbidden, "ACL support disabled")

var readACLs, writeACLs = needs(consulacl.Read, consulacl.ACL), needs(consulacl.Write, consulacl.ACL)

func noAuthMethods(*route.Request) (any, error) {
	return nil, model.Invalidf("Consul's auth methods are not supported: a task shows its workload identity as its token, with no login")
}

func copyOf(kind *replicate.Kind) route.Handler {
	return route.Read(func(_ *route.Request, s *store.Snapshot) (replicate.Copy, error) { return kind.Copy(s) })
}

// mayBootstrap asks for the scheduler's management token if there is one. Otherwise any task could come first.
func (a *API) mayBootstrap() route.Gate {
	if a.Config.ACL.Enabled {
		return writeACLs
	}
	return route.Public
}

func (a *API) bootstrap(r *route.Request, body *struct{ BootstrapSecret model.Secret }) (*tokenView, error) {
	secret, err := secretOrNew(body.BootstrapSecret)
	if err != nil {
		return nil, err
	}
	command := &store.BootstrapConsul{CreateConsulToken: trust.ManagementToken(secret, "Bootstrap Token (Global Management)")}
	if command.ResetIndex, err = access.ResetIndex(a.Config.DataDir); err != nil {
		return nil, err
	}
	if err := command.Check(r.State()); err != nil { // so that strangers cannot fill the log with refusals
		return nil, err
	}
	if _, err := r.Write(command); err != nil {
		return nil, err
	}
	if command.ResetIndex != 0 {
		_ = os.Remove(filepath.Join(a.Config.DataDir, access.ResetFile)) // its index is of no use any more
	}
	view := viewToken(r.State(), command.Stored, true)
	view.ID = view.SecretID
	return view, nil
}

func (a *API) replicationStatus(*route.Request) (status api.ACLReplicationStatus, _ error) {
	if a.Replicator.IsAuthority() {
		return status, nil
	}
	all := a.Replicator.Statuses()
	policies, roles, tokens := all[replicate.ConsulPolicies.Name], all[replicate.ConsulRoles.Name], all[replicate.ConsulTokens.Name]
	failed := slices.MaxFunc([]replicate.Status{policies, roles, tokens}, func(a, b replicate.Status) int { return cmp.Compare(a.LastError, b.LastError) })
	return api.ACLReplicationStatus{
		Enabled: true, Running: true, SourceDatacenter: model.DatacenterOf(a.Replicator.Authority), ReplicationType: "tokens",
		ReplicatedIndex: policies.ReplicatedIndex, ReplicatedRoleIndex: roles.ReplicatedIndex, ReplicatedTokenIndex: tokens.ReplicatedIndex,
		LastSuccess: min(policies.LastSuccess, roles.LastSuccess, tokens.LastSuccess).Time(),
		LastError:   failed.LastError.Time(), LastErrorMessage: failed.LastErrorMessage,
	}, nil
}

// maySetToken asks the primary datacenter about a token that is unknown here, since
// none of its tokens arrives before the replication token has been set.
func (a *API) maySetToken(r *route.Request) error {
	refusal, primary := a.onAgent(consulacl.Write)(r), a.Config.Discovery.PrimaryDatacenter
	if !errors.Is(refusal, model.ErrForbidden) || primary == datacenter(r) || r.PathValue("name") != "replication" {
		return refusal
	}
	var there struct{ Grant consulacl.Grant }
	if _, err := a.ask(r.Context(), r.Token(), a.Tokens.Path+"?dc="+url.QueryEscape(primary), nil, &there); err != nil || !there.Grant.Global {
		return refusal
	}
	// A policy may count there and not here, so it takes one who could change that.
	return there.Grant.Require(consulacl.Write, consulacl.ACL, "")
}

func (a *API) setAgentToken(r *route.Request, body *struct{ Token model.Secret }) (route.Empty, error) {
	return route.Empty{}, a.AgentTokens.Put(r.PathValue("name"), body.Token)
}

// contentHash is the Hash by which clients tell that something has changed.
func contentHash(parts ...any) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return sum[:]
}
