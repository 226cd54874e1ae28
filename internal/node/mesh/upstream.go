package mesh

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/connect"
)

const (
	dialTimeout = 5 * time.Second
	// maxTries is how many instances one connection is offered to. The catalog hears late of those that die.
	maxTries = 3
)

// followInstances gives the addresses of the proxies and native instances that are not critical.
func followInstances(f *follower, service, datacenter string) *fact[[]string] {
	query := url.Values{"dc": {datacenter}}
	return follow(f, "the instances of "+service, "/v1/health/connect/"+service, query, func(entries []consul.ServiceEntry, _ answer) (addresses []string, _ error) {
		for _, entry := range entries {
			if status := entry.Checks.AggregatedStatus(); status == consul.HealthPassing || status == consul.HealthWarning {
				addresses = append(addresses, net.JoinHostPort(cmp.Or(entry.Service.Address, entry.Node.Address), strconv.Itoa(entry.Service.Port)))
			}
		}
		return addresses, nil
	})
}

// An upstream takes a task's connections to the instances of another service, in turn.
type upstream struct {
	credentials
	service, datacenter string
	instances           *fact[[]string]
	turn                atomic.Uint64
}

func (u *upstream) connect(ctx context.Context, accepted *net.TCPConn) (client, server stream, _ error) {
	known, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	instances, err := u.instances.get(known)
	if err != nil {
		return nil, nil, err
	}
	config, err := u.secure(known, x509.ExtKeyUsageServerAuth, func(peer connect.ServiceID) error {
		if peer.Service != u.service || peer.Datacenter != u.datacenter {
			return fmt.Errorf("it is %s in %s", peer.Service, peer.Datacenter)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	// It dials from the host's network, which reaches every mapped port, those on its own loopback too.
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}
	count, first := uint64(len(*instances)), u.turn.Add(1)
	err = errors.New("it has no healthy instance in the mesh")
	for try := range min(count, maxTries) {
		var conn net.Conn
		if conn, err = dialer.DialContext(ctx, "tcp", (*instances)[(first+try)%count]); err == nil {
			return accepted, conn.(*tls.Conn), nil
		}
	}
	return nil, nil, fmt.Errorf("cannot reach %s: %w", u.service, err)
}
