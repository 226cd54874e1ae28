package mesh

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/connect"
	"github.com/muster/muster/internal/intention"
	"github.com/muster/muster/internal/netns"
)

// rules say who may connect to a service.
type rules struct {
	intentions   []*consul.Intention
	defaultAllow bool
}

func followRules(f *follower, service string) *fact[rules] {
	query := url.Values{"by": {"destination"}, "name": {service}}
	return follow(f, "the intentions of "+service, "/v1/connect/intentions/match", query, func(matches map[string][]*consul.Intention, a answer) (rules, error) {
		return rules{matches[service], a.DefaultPolicy == "allow"}, nil
	})
}

// inbound takes connections from the mesh to one service.
type inbound struct {
	credentials
	service   string
	rules     *fact[rules]
	namespace string
	local     netip.AddrPort // where the service listens in that
}

func (in inbound) config(ctx context.Context) (*tls.Config, error) {
	if _, err := in.rules.get(ctx); err != nil {
		return nil, err
	}
	return in.secure(ctx, x509.ExtKeyUsageClientAuth, func(client connect.ServiceID) error {
		now := in.rules.value.Load()
		if decision := intention.Decide(now.intentions, client.Service, in.service, now.defaultAllow); !decision.Authorized {
			return fmt.Errorf("%s may not connect to %s: %s", client.Service, in.service, decision.Reason)
		}
		return nil
	})
}

func (in inbound) connect(ctx context.Context, accepted *net.TCPConn) (client, server stream, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	config, err := in.config(ctx)
	if err != nil {
		return nil, nil, err
	}
	secured := tls.Server(accepted, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, nil, err
	}
	var local net.Conn
	err = netns.Do(in.namespace, func() (err error) {
		local, err = new(net.Dialer).DialContext(ctx, "tcp", in.local.String()) // one address is dialled on this very thread
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return secured, local.(*net.TCPConn), nil
}
