package server

import (
	"context"

	"github.com/muster/muster/internal/config"
	"github.com/muster/muster/internal/store"
)

// guardServiceNames records whether ACLs are on, since a command may know nothing of the configuration.
func (s *Server) guardServiceNames(ctx context.Context, log store.Writer, cfg *config.Agent) error {
	guarded := cfg.ACL.Enabled || cfg.Discovery.ACL.Enabled
	if store.ServiceNamesAreExclusive(s.Store.Snapshot()) == guarded {
		return nil
	}
	_, err := log.Write(ctx, &store.SetServicePolicy{Exclusive: guarded})
	return err
}
