package agent

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/model"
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

// prepareTLS reads the user's certificates anew.
func (a *Agent) prepareTLS(settings *config.TLS) (change, error) {
	// The addresses were judged safe by these.
	if old := &a.config.TLS; settings.HTTP != old.HTTP || settings.RPC != old.RPC || settings.VerifyHTTPSClient != old.VerifyHTTPSClient {
		return nil, errors.New("a change of tls.http, tls.rpc or tls.verify_https_client takes a restart")
	}
	if a.own == nil {
		return func() {}, nil
	}
	trust, err := a.readCertificates(settings)
	return func() {
		a.own.Replace(trust)
		a.tls.Store(settings)
		a.logger.Info("reloaded the certificates", "expires", trust.Certificate.Leaf.NotAfter)
	}, err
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
		enrollment.NodeID, enrollment.NodeSecret, err = node.Identify(cfg.Client.StateDir)
	} else if cfg.Server.Encrypt != "" {
		enrollment.GossipKey, err = model.DecodeGossipKey(cfg.Server.Encrypt)
	}
	if err != nil {
		return err
	}
	_, err = os.Stat(enrollment.Path)
	a.founding = cfg.TLS.Founds && errors.Is(err, fs.ErrNotExist)
	if a.keeper, err = pki.Open(ctx, enrollment); err != nil {
		return err
	}
	a.credentials = a.keeper.Credentials
	if key, peers := a.keeper.Gossip(); cfg.Server.Enabled {
		cfg.Server.Encrypt = cmp.Or(cfg.Server.Encrypt, model.Secret(base64.StdEncoding.EncodeToString(key)))
		if cfg.TLS.Founds && len(peers) == 0 {
			cfg.Server.BootstrapExpect = 1
		}
	}
	cfg.Client.Servers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(cfg.Client.Servers, a.keeper.Servers()))))
	return nil
}

// stayEnrolled renews the certificate, and has a new server meet those that it was told of.
func (a *Agent) stayEnrolled() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	a.undo = append(a.undo, func() error { stop(); running.Wait(); return nil })
	running.Go(func() { a.keeper.Run(ctx, func() []string { return a.node.Link().Servers() }) })
	// Once it has peers, gossip remembers them, and the first ones may be long gone.
	if _, peers := a.keeper.Gossip(); len(peers) > 0 && len(a.server.Peers()) <= 1 {
		running.Go(func() { _ = a.server.Gossip.KeepJoining(ctx, peers, a.config.Server.RetryInterval, 0) }) // with no limit it cannot fail
	}
}

// rememberServers lets a joined node, whose configuration names no server, outlast those in its token.
func (a *Agent) rememberServers(servers []string) {
	if a.keeper == nil || a.config.Server.Enabled {
		return
	}
	if err := a.keeper.SetServers(servers); err != nil {
		a.logger.Warn("cannot record the servers' addresses", "error", err)
	}
}
