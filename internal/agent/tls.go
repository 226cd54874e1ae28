package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/pki"
	"github.com/muster/muster/internal/transport"
)

// secure gives the agent its credentials, if it is to have any.
func (a *Agent) secure(ctx context.Context) error {
	cfg := a.config
	if cfg.TLS.HTTP || cfg.TLS.RPC {
		trust, err := a.readCertificates(&cfg.TLS)
		if err != nil {
			return err
		}
		if a.own = transport.NewCredentials(cfg.Region, trust, a.logger); cfg.TLS.RPC {
			a.credentials = a.own
		}
	}
	a.tls.Store(&cfg.TLS)
	if cfg.TLS.Auto {
		return a.enroll(ctx)
	}
	return nil
}

func (a *Agent) readCertificates(settings *config.TLS) (transport.Trust, error) {
	trust, err := pki.FromFiles(settings)
	if err != nil || !settings.RPC {
		return trust, err
	}
	role := transport.Node
	if a.config.Server.Enabled {
		role = transport.Server
	}
	if err := pki.CheckRole(&trust, role, a.config.Region); err != nil {
		return trust, fmt.Errorf("%s: %w", settings.CertFile, err)
	}
	return trust, nil
}

// reloadTLS takes up the user's certificates anew. If anything is wrong with them, the old ones stay.
func (a *Agent) reloadTLS(settings *config.TLS) error {
	// The addresses were judged safe by these.
	if old := &a.config.TLS; settings.HTTP != old.HTTP || settings.RPC != old.RPC || settings.VerifyHTTPSClient != old.VerifyHTTPSClient {
		return errors.New("a change of tls.http, tls.rpc or tls.verify_https_client takes a restart")
	}
	if a.own == nil {
		return nil
	}
	trust, err := a.readCertificates(settings)
	if err != nil {
		return err
	}
	a.own.Replace(trust)
	a.tls.Store(settings)
	a.logger.Info("reloaded the certificates", "expires", trust.Certificate.Leaf.NotAfter)
	return nil
}

// enroll has the cluster's own CA stand behind the agent, and tells the configuration what that brings.
func (a *Agent) enroll(ctx context.Context) (err error) {
	cfg := a.config
	enrollment := pki.Config{
		Path: cfg.IdentityFile(), Region: cfg.Region, Server: cfg.Server.Enabled,
		Invitation: cfg.TLS.Invitation, Lifetime: cfg.TLS.AutoCertTTL, Logger: a.logger,
	}
	if err := os.MkdirAll(filepath.Dir(enrollment.Path), 0o700); err != nil {
		return err
	}
	if !cfg.Server.Enabled {
		if enrollment.NodeID, enrollment.NodeSecret, err = node.Identify(cfg.Client.StateDir); err != nil {
			return err
		}
	}
	if a.keeper, err = pki.Open(ctx, enrollment); err != nil {
		return err
	}
	a.credentials = a.keeper.Credentials
	cfg.Client.Servers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(cfg.Client.Servers, a.keeper.Servers()))))
	return nil
}

// keepRenewing starts the renewal of a certificate that the cluster has issued.
func (a *Agent) keepRenewing() {
	ctx, stop := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() { a.keeper.Run(ctx, func() []string { return a.node.Link().Servers() }) })
	a.undo = append(a.undo, func() error { stop(); renewing.Wait(); return nil })
}
