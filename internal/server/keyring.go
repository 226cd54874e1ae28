package server

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/store"
)

func keyProviders(blocks []config.Keyring) (providers []keyring.Provider, _ error) {
	for _, block := range blocks {
		provider := keyring.Provider{Name: block.ID(), Active: block.Active, Wrapper: keyring.Plain{}}
		if block.Kind == config.KeyringTransit {
			transit, err := keyring.NewTransit(block)
			if err != nil {
				return nil, fmt.Errorf("keyring %q: %w", block.ID(), err)
			}
			provider.Wrapper = transit
		}
		providers = append(providers, provider)
	}
	return providers, nil
}

// keepKeys is the leader's work on the keyring.
func (s *Server) keepKeys(cfg config.Server) cluster.Controller {
	schedule := keyring.Schedule{Rotation: cfg.RootKeyRotationThreshold, GCThreshold: cfg.RootKeyGCThreshold, GCInterval: cfg.RootKeyGCInterval}
	return func(ctx context.Context, log store.Writer) error { return s.Keys.Keep(ctx, log, schedule) }
}

// unwrapKeys starts every server's work on it.
func (s *Server) unwrapKeys(ctx context.Context, providers []keyring.Provider, logger *slog.Logger) {
	s.running.Go(func() { s.Keys.Run(ctx) })
	for _, provider := range providers {
		if transit, ok := provider.Wrapper.(*keyring.Transit); ok {
			s.running.Go(func() { transit.Renew(ctx, logger) })
		}
	}
}
