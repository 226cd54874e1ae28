package pki

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/transport"
)

// Config describes an agent that has its certificate from the cluster.
type Config struct {
	Path   string // of its identity
	Region string
	Server bool
	// NodeID and NodeSecret are those of an agent that is not a server.
	NodeID     model.ID
	NodeSecret model.Secret
	// Invitation is used if there is no identity that will do. Without either, a server makes a new CA.
	Invitation *model.Invitation
	GossipKey  []byte        // for a new CA's cluster; without it one is made
	Lifetime   time.Duration // of the certificates that a server signs
	Logger     *slog.Logger
}

// A Keeper holds an agent's identity, and keeps its certificate fresh.
type Keeper struct {
	Credentials *transport.Credentials

	config Config
	leaf   *x509.Certificate // Run's own

	mu       sync.Mutex
	identity identity
}

// Open reads the agent's identity, or gets it one. It waits for a server as long as the context lasts.
func Open(ctx context.Context, config Config) (*Keeper, error) {
	k := &Keeper{config: config}
	id, err := readIdentity(config.Path)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && config.Invitation != nil:
		id, err = k.join(ctx)
	case absent && config.Server:
		id, err = k.found()
	case err != nil:
	case config.Invitation != nil && config.Invitation.CAPin != sha256.Sum256(id.CA.Cert):
		err = fmt.Errorf("the join token is of another cluster than %s; to move this machine, give it an empty data_dir", config.Path)
	default:
		if err = k.fits(id); err != nil && config.Invitation != nil {
			id, err = k.join(ctx)
		} else if err != nil {
			err = fmt.Errorf("%s: %w; if that is meant, pass a new -join-token", config.Path, err)
		}
	}
	if err != nil {
		return nil, err
	}
	k.identity = id
	own := keyPair{id.Cert, id.Key}
	if id.isServer() {
		if own, err = k.signOwn(); err != nil {
			return nil, err
		}
	}
	trust, err := id.trust(own)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.Path, err)
	}
	k.leaf, k.Credentials = trust.Certificate.Leaf, transport.NewCredentials(config.Region, trust, config.Logger)
	return k, nil
}

// fits says why an identity will not do for the agent as it is now configured.
func (k *Keeper) fits(id identity) error {
	switch {
	case k.config.Server && !id.isServer():
		return errors.New("this machine joined as a node, and cannot be a server")
	case id.isServer() && !k.config.Server:
		return errors.New("this machine joined as a server, and is not started as one")
	case id.Region != k.config.Region:
		return fmt.Errorf("this machine joined region %q, and is started in %q", id.Region, k.config.Region)
	case id.isServer():
		return nil
	}
	cert, err := x509.ParseCertificate(id.Cert)
	if err != nil {
		return err
	}
	switch holder := transport.Identify(cert, k.config.Region); {
	case holder.NodeID != k.config.NodeID.String():
		return fmt.Errorf("the certificate is for node %s, and this is node %s", holder.NodeID, k.config.NodeID)
	case time.Now().After(cert.NotAfter):
		return fmt.Errorf("the certificate expired at %s", cert.NotAfter.Format(time.RFC3339))
	}
	return nil
}

func (k *Keeper) found() (id identity, err error) {
	id.Region = k.config.Region
	if id.CA, err = newCA(); err != nil {
		return id, err
	}
	if id.GossipKey = k.config.GossipKey; id.GossipKey == nil {
		id.GossipKey = make([]byte, 32)
		_, _ = rand.Read(id.GossipKey) // documented never to fail
	}
	k.config.Logger.Info("made a CA for a new cluster", "file", k.config.Path)
	return id, id.write(k.config.Path)
}

func (k *Keeper) join(ctx context.Context) (id identity, err error) {
	invitation := k.config.Invitation
	petition := Petition{Role: invitation.Role, TokenSecret: []byte(invitation.Secret)}
	if !k.config.Server {
		petition.NodeID, petition.NodeSecret = k.config.NodeID, []byte(k.config.NodeSecret)
		if petition.CSR, id.Key, err = newRequest(); err != nil {
			return id, err
		}
	}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return transport.DialPinned(ctx, invitation.Region, address, invitation.CAPin)
	}
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		grant, err := petition.askAny(ctx, invitation.Servers, dial, JoinPath)
		switch {
		case err == nil:
			id.Region, id.Grant = k.config.Region, *grant
			k.config.Logger.Info("joined the cluster", "as", invitation.Role)
			return id, id.write(k.config.Path)
		case errors.Is(err, errRefused), errors.Is(err, transport.ErrUntrusted), ctx.Err() != nil:
			return id, fmt.Errorf("cannot join: %w", err)
		}
		k.config.Logger.Warn("cannot join yet", "error", err)
		retry.Sleep(ctx, pause)
	}
}

func (k *Keeper) held() identity {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.identity
}

// Pin is the sum by which a join token names the CA.
func (k *Keeper) Pin() [sha256.Size]byte { return sha256.Sum256(k.held().CA.Cert) }

// Servers are the RPC addresses that a node last knew.
func (k *Keeper) Servers() []string { return k.held().Servers }

// SetServers records the addresses for the node's next start.
func (k *Keeper) SetServers(servers []string) error {
	if servers = slices.Sorted(slices.Values(servers)); slices.Equal(servers, k.Servers()) {
		return nil
	}
	return k.amend(func(id *identity) { id.Servers = servers })
}

func (k *Keeper) amend(change func(*identity)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	next := k.identity
	change(&next)
	err := next.write(k.config.Path)
	if err == nil {
		k.identity = next
	}
	return err
}

// Gossip is a server's first gossip key, and the servers that it was told to join. The first server was told none.
func (k *Keeper) Gossip() (key []byte, peers []string) {
	id := k.held()
	return id.GossipKey, id.GossipPeers
}
