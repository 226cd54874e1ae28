package migrate

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"

	"github.com/muster/muster/internal/model"
)

// An identity is what an end turns out to be.
type identity struct {
	muster  bool
	acls    bool
	servers []string // their IDs, by which a cluster is known at any address
}

func sameCluster(servers, others []string) bool {
	return slices.ContainsFunc(servers, func(id string) bool { return slices.Contains(others, id) })
}

// A Route is the way of one program's objects.
type Route struct {
	Program  Program
	From, To Address
}

// connect opens both ends, and refuses a pair that cannot be what was meant.
func (r Route) connect(ctx context.Context) (*reader, *destination, error) {
	from, err := openSource(ctx, r.Program, r.From)
	if err != nil {
		return nil, nil, err
	}
	to := &destination{newReader(r.Program, r.To), newClient(newTransport(r.To))}
	switch err := to.identify(ctx); {
	case err != nil:
		return nil, nil, fmt.Errorf("the destination for %s, %s: %w", r.Program, to.address.URL, adviseOnTLS(err, "-to-", r.Program))
	case from.muster == to.muster && sameCluster(from.servers, to.servers):
		return nil, nil, fmt.Errorf("%s and %s are the same cluster: the source cannot be the destination", from.address.URL, to.address.URL)
	case !to.muster:
		return nil, nil, fmt.Errorf("the destination, %s, is %s and not muster: are the addresses the right way round?", to.address.URL, r.Program)
	}
	return from, to, nil
}

// openSource insists on a token that sees everything. With any other, lists come back short and say nothing of it.
func openSource(ctx context.Context, program Program, address Address) (*reader, error) {
	from := newReader(program, address)
	err := from.identify(ctx)
	if err == nil && from.acls {
		err = from.checkSeesAll(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("the source %s, %s: %w", program, from.address.URL, adviseOnTLS(err, "-from-", program))
	}
	return from, nil
}

// adviseOnTLS names the flag that a failed handshake calls for.
func adviseOnTLS(err error, end string, program Program) error {
	flag := end + strings.ToLower(string(program))
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; give its authority in %s-ca-cert", err, flag)
	case errors.As(err, new(x509.HostnameError)):
		return fmt.Errorf("%w; give a name that the certificate has, often localhost, in %s-tls-server-name", err, flag)
	case strings.Contains(err.Error(), "remote error: tls:"): // the type of an alert is not exported
		return fmt.Errorf("%w; it may want %s-client-cert and %[2]s-client-key", err, flag)
	case says(err, "HTTP request to an HTTPS server"):
		return fmt.Errorf("it speaks TLS: start %s with https://", flag)
	}
	return err
}

var errPartial = errors.New("this takes a management token, since another may see only a part of the cluster")

func (r *reader) identify(ctx context.Context) error {
	self, err := get[struct {
		Config struct{ Version json.RawMessage } // an object in Nomad, and a text in Consul
		Stats  map[string]map[string]string
	}](ctx, r, "/v1/agent/self")
	if err == nil && (self.Stats["consul"] != nil) != (r.program == Consul) {
		return fmt.Errorf("what answers there is not %s's API", r.program)
	}
	r.muster = bytes.Contains(self.Config.Version, []byte(`"Muster"`)) || self.Stats["build"]["muster"] != ""
	if err == nil {
		_, err = get[[]stub](ctx, r, "/v1/acl/policies")
		if r.acls = !says(err, "ACL support disabled"); !r.acls {
			err = r.checkOpen(ctx)
		}
	}
	if err == nil {
		var raft struct{ Servers []stub }
		raft, err = get[struct{ Servers []stub }](ctx, r, "/v1/operator/raft/configuration")
		for _, server := range raft.Servers {
			r.servers = append(r.servers, server.ID)
		}
	}
	if hasStatus(err, http.StatusForbidden) {
		return fmt.Errorf("%w: %w", errPartial, err)
	}
	return err
}

// checkOpen does not take a client's word that ACLs are off: its servers may have them on, and filter what they answer.
func (r *reader) checkOpen(ctx context.Context) error {
	if r.program == Nomad || r.muster { // these need a management token for the servers' IDs, or follow their servers
		return nil
	}
	members, err := get[[]consul.AgentMember](ctx, r, "/v1/agent/members")
	for _, member := range members {
		if member.IsConsulServer() && member.ACLMode() == consul.ACLModeEnabled {
			return errors.New("this agent has ACLs off and its servers have them on: give a server's address")
		}
	}
	return err
}

func (r *reader) checkSeesAll(ctx context.Context) error {
	if r.program == Nomad {
		token, err := get[api.ACLToken](ctx, r, "/v1/acl/token/self")
		if err == nil && token.Type != string(model.ManagementToken) {
			return errPartial
		}
		return err
	}
	token, err := get[consul.ACLToken](ctx, r, "/v1/acl/token/self")
	if err == nil && (len(token.Policies) != 1 || token.Policies[0].ID != model.GlobalManagementID || len(token.Roles) > 0) {
		return fmt.Errorf("%w: give it the policy global-management and no other policy or role, which could deny something", errPartial)
	}
	return err
}
