package pki

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/transport"
)

// The paths of the transport.Enroll protocol.
const (
	JoinPath  = "/v1/enroll/join"
	RenewPath = "/v1/enroll/renew"
)

// MaxMessage bounds a Petition and a Grant.
const MaxMessage = 64 << 10

// A Petition asks a server for a place in the cluster, or with a CSR alone for a new certificate.
type Petition struct {
	Role model.JoinRole `json:",omitempty"`
	// TokenSecret and NodeSecret are bytes because a model.Secret cannot be sent.
	TokenSecret []byte   `json:",omitempty"`
	NodeSecret  []byte   `json:",omitempty"`
	NodeID      model.ID `json:",omitzero"`
	CSR         []byte   `json:",omitempty"`
}

// A Grant answers a Petition.
type Grant struct {
	CA keyPair // with its key for a server alone

	// For a node.
	Cert    []byte   `json:",omitempty"`
	Servers []string `json:",omitempty"` // RPC addresses

	// For a server.
	GossipKey   []byte   `json:",omitempty"`
	GossipPeers []string `json:",omitempty"`
}

// GrantNode certifies a node's key. The caller has checked that the petitioner is that node.
func (k *Keeper) GrantNode(id string, csr []byte, servers []string) (*Grant, error) {
	public, err := requestedKey(csr)
	if err != nil {
		return nil, err
	}
	ca := k.held().CA
	cert, err := ca.sign(transport.Peer{Role: transport.Node, Region: k.config.Region, NodeID: id}, public, k.config.Lifetime)
	return &Grant{CA: keyPair{Cert: ca.Cert}, Cert: cert, Servers: servers}, err
}

// GrantServer hands over all that a server needs. The caller has checked the petitioner's token.
func (k *Keeper) GrantServer(gossipKey []byte, gossipPeers []string) *Grant {
	return &Grant{CA: k.held().CA, GossipKey: gossipKey, GossipPeers: gossipPeers}
}

// errRefused marks an answer that asking again will not change.
var errRefused = errors.New("the server refused")

type dialFunc func(ctx context.Context, address string) (net.Conn, error)

// askAny tries the servers until one grants or refuses. One that is not trusted
// counts as a refusal only if all are, since an address may have been reused.
func (p *Petition) askAny(ctx context.Context, servers []string, dial dialFunc, path string) (*Grant, error) {
	failure := errors.New("no server is known")
	for tried, i := range rand.Perm(len(servers)) {
		grant, err := p.ask(ctx, servers[i], dial, path)
		if err == nil {
			return grant, nil
		}
		if err = fmt.Errorf("%s: %w", servers[i], err); errors.Is(err, errRefused) {
			return nil, err
		}
		if tried == 0 || !errors.Is(err, transport.ErrUntrusted) {
			failure = err
		}
	}
	return nil, failure
}

func (p *Petition) ask(ctx context.Context, server string, dial dialFunc, path string) (*Grant, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://server"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	over := http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return dial(ctx, server) }}
	response, err := over.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch body, err = io.ReadAll(io.LimitReader(response.Body, MaxMessage)); {
	case err != nil:
		return nil, err
	case response.StatusCode >= http.StatusInternalServerError:
		return nil, errors.New(string(body))
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%w: %s", errRefused, body)
	}
	grant := new(Grant)
	return grant, json.Unmarshal(body, grant)
}
