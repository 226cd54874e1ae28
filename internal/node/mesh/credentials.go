package mesh

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	consul "github.com/hashicorp/consul/api"

	"github.com/muster/muster/internal/connect"
)

// roots are whom the mesh trusts.
type roots struct {
	pool   *x509.CertPool
	domain string
}

func followRoots(f *follower) *fact[roots] {
	return follow(f, "the mesh's roots", "/v1/agent/connect/ca/roots", nil, func(list consul.CARootList, _ answer) (roots, error) {
		trusted := roots{x509.NewCertPool(), strings.ToLower(list.TrustDomain)}
		for _, root := range list.Roots {
			trusted.pool.AppendCertsFromPEM([]byte(root.RootCertPEM))
		}
		if len(list.Roots) == 0 {
			return trusted, errors.New("the cluster has no CA")
		}
		return trusted, nil
	})
}

// followLeaf gets each renewal, since the agent's answer changes when the leaf is due or the root is new.
func followLeaf(f *follower, service string) *fact[tls.Certificate] {
	return follow(f, "the certificate of "+service, "/v1/agent/connect/ca/leaf/"+service, nil, func(leaf consul.LeafCert, _ answer) (tls.Certificate, error) {
		return tls.X509KeyPair([]byte(leaf.CertPEM), []byte(leaf.PrivateKeyPEM))
	})
}

// credentials are how a sidecar proves its service, and knows another's.
type credentials struct {
	roots *fact[roots]
	leaf  *fact[tls.Certificate]
}

// secure returns the settings for either end of one connection, whose peer has to pass a test.
func (c credentials) secure(ctx context.Context, usage x509.ExtKeyUsage, admit func(peer connect.ServiceID) error) (*tls.Config, error) {
	trusted, err := c.roots.get(ctx)
	if err != nil {
		return nil, err
	}
	leaf, err := c.leaf.get(ctx)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true, ClientAuth: tls.RequireAnyClientCert,
		Certificates: []tls.Certificate{*leaf},
		// A peer may name only the roots that it knows, and a leaf under a newer one is still good for it.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return leaf, nil },
		InsecureSkipVerify:   true, // a leaf names a service and no host, so the check is ours
		VerifyConnection: func(state tls.ConnectionState) error {
			peer, err := trusted.identify(state.PeerCertificates, usage)
			if err != nil {
				return err
			}
			return admit(peer)
		},
	}, nil
}

func (r *roots) identify(chain []*x509.Certificate, usage x509.ExtKeyUsage) (peer connect.ServiceID, err error) {
	if len(chain) == 0 || len(chain[0].URIs) != 1 {
		return peer, errors.New("the peer's certificate does not name one service")
	}
	options := x509.VerifyOptions{Roots: r.pool, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return peer, err
	}
	if peer, err = connect.ParseServiceID(chain[0].URIs[0].String()); err == nil && peer.TrustDomain != r.domain {
		err = fmt.Errorf("the peer is of the trust domain %q", peer.TrustDomain)
	}
	return peer, err
}
