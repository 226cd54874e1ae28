package connect

import (
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/muster/muster/internal/model"
)

// A Leaf is a service's certificate, with the key that this agent made for it.
type Leaf struct {
	Service                 string
	URI                     string
	SerialNumber            string
	Chain                   string
	Key                     model.Secret
	RootID                  string
	ValidAfter, ValidBefore time.Time
	// RenewAt is drawn at random, so that agents do not all come back at once.
	RenewAt time.Time
	// Index rises with each new leaf. It comes from the clock, so it rises across the agent's restarts too.
	Index uint64
}

// maxLeaves bounds the memory that callers can take up by asking for ever more names.
const maxLeaves = 10_000

// Leaves keeps one leaf for each service that has been asked for, in memory only. The zero value is ready.
type Leaves struct {
	mu      sync.Mutex
	leaves  map[string]*Leaf
	signing singleflight.Group
}

// Cached returns the service's leaf if there is one that has not expired.
func (l *Leaves) Cached(service string) *Leaf {
	l.mu.Lock()
	defer l.mu.Unlock()
	if leaf := l.leaves[service]; leaf != nil && time.Now().Before(leaf.ValidBefore) {
		return leaf
	}
	return nil
}

// Get returns a leaf that is under the active root and not due for renewal, having one signed if
// need be. If that fails, the error comes with the old leaf, for as long as that is valid.
func (l *Leaves) Get(service, activeRootID string, sign func(Request) (Signed, error)) (*Leaf, error) {
	_, err, _ := l.signing.Do(service, func() (any, error) {
		if leaf := l.Cached(service); leaf != nil && leaf.RootID == activeRootID && time.Now().Before(leaf.RenewAt) {
			return nil, nil
		}
		leaf, err := newLeaf(service, sign)
		if err == nil {
			l.keep(leaf)
		}
		return nil, err
	})
	leaf := l.Cached(service)
	if leaf == nil && err == nil {
		err = model.Unavailablef("the new certificate has already expired by this agent's clock")
	}
	return leaf, err
}

func (l *Leaves) keep(leaf *Leaf) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	leaf.Index = uint64(now.UnixMilli())
	if old := l.leaves[leaf.Service]; old != nil {
		leaf.Index = max(leaf.Index, old.Index+1)
	}
	if l.leaves == nil {
		l.leaves = map[string]*Leaf{}
	}
	maps.DeleteFunc(l.leaves, func(_ string, old *Leaf) bool { return now.After(old.ValidBefore) || len(l.leaves) >= maxLeaves })
	l.leaves[leaf.Service] = leaf
}

func newLeaf(service string, sign func(Request) (Signed, error)) (*Leaf, error) {
	request, key, err := newRequest(service, ecKey, 256)
	if err != nil {
		return nil, err
	}
	signed, err := sign(request)
	if err != nil {
		return nil, err
	}
	cert, err := parseCert(signed.Chain)
	if err != nil {
		return nil, err
	}
	if len(cert.URIs) != 1 {
		return nil, model.Unavailablef("the new certificate does not name one service")
	}
	return &Leaf{
		Service: service, URI: cert.URIs[0].String(), SerialNumber: hexPairs(cert.SerialNumber.Bytes()),
		Chain: signed.Chain, Key: key, RootID: signed.RootID, ValidAfter: cert.NotBefore, ValidBefore: cert.NotAfter,
		RenewAt: partWay(cert.NotBefore, cert.NotAfter, 0.6+0.3*rand.Float64()),
	}, nil
}
