package pki

import (
	"context"
	"math/rand/v2"
	"net"
	"time"

	"github.com/muster/muster/internal/retry"
	"github.com/muster/muster/internal/transport"
)

// renewals is how often a certificate is renewed in one lifetime. The rest of it is how long a node may be away.
const renewals = 30

// Run renews the agent's certificate until the context ends. A node asks the servers that it then knows.
func (k *Keeper) Run(ctx context.Context, servers func() []string) {
	issued, period := k.schedule()
	for pause := min(period, time.Until(issued.Add(period))); retry.Sleep(ctx, pause); {
		if err := k.renew(ctx, servers); err == nil {
			k.config.Logger.Info("renewed the certificate", "expires", k.leaf.NotAfter)
			_, period = k.schedule()
			pause = period
		} else if ctx.Err() != nil {
			return
		} else {
			k.config.Logger.Warn("cannot renew the certificate", "expires", k.leaf.NotAfter, "error", err)
			pause = min(period, time.Minute)
		}
		pause -= rand.N(pause / 8) // so that a fleet does not ask in step
	}
}

func (k *Keeper) schedule() (issued time.Time, period time.Duration) {
	issued = k.leaf.NotBefore.Add(clockSkew)
	return issued, max(time.Second, k.leaf.NotAfter.Sub(issued)/renewals)
}

func (k *Keeper) renew(ctx context.Context, servers func() []string) (err error) {
	var own keyPair
	if k.config.Server {
		own, err = k.signOwn()
	} else {
		own, err = k.haveSigned(ctx, servers())
	}
	if err != nil {
		return err
	}
	trust, err := k.held().trust(own)
	if err == nil {
		k.leaf = trust.Certificate.Leaf
		k.Credentials.Replace(trust)
	}
	return err
}

func (k *Keeper) signOwn() (own keyPair, err error) {
	key, der, err := newKey()
	if err != nil {
		return own, err
	}
	own.Key = der
	own.Cert, err = k.held().CA.sign(transport.Peer{Role: transport.Server, Region: k.config.Region}, key.Public(), k.config.Lifetime)
	return own, err
}

func (k *Keeper) haveSigned(ctx context.Context, servers []string) (own keyPair, err error) {
	var petition Petition
	if petition.CSR, own.Key, err = newRequest(); err != nil {
		return own, err
	}
	grant, err := petition.askAny(ctx, servers, func(ctx context.Context, address string) (net.Conn, error) {
		return k.Credentials.Dial(ctx, address, transport.Enroll)
	}, RenewPath)
	if err != nil {
		return own, err
	}
	own.Cert = grant.Cert
	return own, k.amend(func(id *identity) { id.Cert, id.Key = own.Cert, own.Key })
}
