package server

import (
	"context"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/events"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
)

func (s *Server) startEvents(ctx context.Context, feed *table.Feed, cfg config.Server) {
	if cfg.EnableEventBroker {
		s.Events = events.NewBroker(cfg.EventBufferSize)
		s.running.Go(func() { s.Events.Run(ctx, feed) })
	}
}

// announce tells every server's event stream that this one leads.
func (s *Server) announce(cfg *config.Agent) cluster.Controller {
	return func(ctx context.Context, log store.Writer) error {
		_, err := log.Write(ctx, &store.AnnounceLeader{Name: cfg.Name, ID: s.ID(), Address: cfg.Advertise.RPC})
		return err
	}
}
